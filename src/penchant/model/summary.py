"""What a model file says about itself, read without loading the model or Numba."""

import os
from dataclasses import dataclass

import numpy as np

from penchant.model.archive import open_archive
from penchant.model.recipe import Recipe
from penchant.model.registry import recipe_from_json


@dataclass(frozen=True)
class Summary:
    format_version: int
    written_by: str
    recipe: Recipe
    counts: dict[str, int]  # users, items, pairs, labels and hidden
    losses: tuple[float, ...]
    trained_until: np.datetime64 | None


def read_summary(path: str | os.PathLike[str]) -> Summary:
    with open_archive(path) as members:
        members.check_integrity()
        header = members.header
        newest = header["trained_until"]
        return Summary(
            header["version"],
            str(header["written_by"]),
            recipe_from_json(header["recipe"]),
            {
                name: int(header["counts"][name])
                for name in ("users", "items", "pairs", "labels", "hidden")
            },
            tuple(map(float, header["losses"])),
            None if newest is None else np.datetime64(int(newest), "us"),
        )
