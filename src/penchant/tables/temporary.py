"""A temporary folder that is made only if a job turns out to need one."""

import tempfile
from contextlib import ExitStack
from itertools import count
from pathlib import Path


class TemporaryFolder(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._folder: Path | None = None
        self._numbers = count()

    def new_path(self) -> Path:
        if self._folder is None:
            self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="penchant-")))
        return self._folder / f"{next(self._numbers)}.tmp"
