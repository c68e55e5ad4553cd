"""Each user's events in order, as the kernels of a blend read them."""

from typing import NamedTuple

import numpy as np


class TimelineEvents(NamedTuple):
    """Columns of events. A user's are consecutive, and oldest first."""

    items: np.ndarray  # int32 rows
    values: np.ndarray  # float32
    amounts: np.ndarray  # float32: 1 for a typical event, and negative for a dislike
    times: np.ndarray  # int64. Events of equal time have no order.
    phases: np.ndarray  # float32: when it happened, on the trend's clock
