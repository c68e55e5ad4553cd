"""What a snapshot carries beside the model, so that learning goes on as if it had never stopped."""

from collections.abc import Mapping

import numpy as np

from penchant.errors import ModelFileError


def carried_array(
    carried: Mapping[str, np.ndarray], name: str, dtype: type, size: int, low: float, high: float
) -> np.ndarray | None:
    """None where the model has never been online. The arrays may come from any file."""
    array = carried.get(name)
    if array is None:
        return None
    if (
        array.dtype != dtype
        or array.shape != (size,)
        or not ((low <= array) & (array <= high)).all()
    ):
        raise ModelFileError(
            f"The model's online state is damaged ({name} has the wrong type, size or range). "
            "Restore the file from a copy, or fit again."
        )
    return array
