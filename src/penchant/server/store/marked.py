"""Model files that carry their own mark, and the scratch files in which they travel."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from penchant.errors import ModelFileError
from penchant.model.frozen import Model, load, state_of
from penchant.server.errors import StateError, StorageError
from penchant.server.store.marks import Mark

_MARK = "server.mark"


def save_marked(model: Model, mark: Mark, log: str, file: Path) -> None:
    """`log` tells the log that the mark is in from every other."""
    text = json.dumps({"log": log, **asdict(mark)})
    state = state_of(model)
    carried = {**state.carried, _MARK: np.frombuffer(text.encode(), np.uint8)}
    Model(replace(state, carried=carried)).save(file)


def load_marked(file: Path, log: str) -> tuple[Model, Mark]:
    """A `StateError` says only what is wrong with the file, for the store to add a remedy."""
    try:
        model = load(file)
    except ModelFileError as error:
        raise StateError(f"cannot be read ({error.__cause__ or error})") from error
    try:
        facts = json.loads(state_of(model).carried[_MARK].tobytes())
        its_log, mark = facts.pop("log"), Mark.from_json(facts)
    except (KeyError, TypeError, ValueError):
        raise StateError("was not written by a server") from None
    if its_log != log:
        raise StateError("belongs to another state folder")
    return model, mark


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    try:
        handle, name = tempfile.mkstemp(".tmp", ".penchant-", folder)
        try:
            os.close(handle)
            yield Path(name)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(
            f"A model cannot be written to {folder}: {error.strerror}. Check the free space."
        ) from error


def clear_scratch(folder: Path) -> None:
    """A crash leaves scratch files and drafts behind, with ids in them."""
    for file in folder.glob(".penchant-*.tmp"):
        file.unlink()
