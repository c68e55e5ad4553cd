"""`penchant export`."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from typer import Argument

from penchant.cli.model_options import ModelFile, load_model
from penchant.cli.output import Output
from penchant.cli.terminal import Chunk

_CHUNK_CELLS = 2**20


def export(
    model_file: ModelFile,
    side: Annotated[
        Literal["items", "users"], Argument(metavar="items|users", help="Whose vectors to write.")
    ],
    output: Output,
) -> None:
    """Write the items' or the users' ids with their vectors.

    \b
      penchant export shop.penchant items -o items.parquet
    """
    output.keep(model_file)

    from penchant.parallel import spans

    model, state = load_model(model_file)
    items = side == "items"
    ids, factors = (
        (model.item_ids, model.item_factors) if items else (model.user_ids, model.user_factors)
    )

    def chunks() -> Iterator[Chunk]:
        for span in spans(len(ids), _CHUNK_CELLS // factors.shape[1]) or [(0, 0)]:
            rows = slice(*span)
            chunk = {side.removesuffix("s"): ids[rows]}
            if items and state.item_table.labels:
                chunk["label"] = np.array(state.item_table.labels_of(ids[rows]), object)
            yield chunk | {f"factor_{at}": each for at, each in enumerate(factors[rows].T.copy())}

    output.write(chunks())
