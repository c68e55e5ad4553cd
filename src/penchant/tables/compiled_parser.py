"""The compiled parser, for a large delimited file with one well-formed row on each line.

It gives the cells that DuckDB would, two to three times sooner, and gives up at the first doubt.
"""

import codecs
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from penchant.kernels import text as kernels
from penchant.limits import MAX_LINE_LENGTH
from penchant.parallel import Workers, spans
from penchant.tables.cell_builder import CellBatch, CellBuilder, narrowest
from penchant.tables.cells import Cells
from penchant.tables.selections import tidied
from penchant.tables.table import Wanted
from penchant.tables.text_codes import SPARE_BYTES
from penchant.tables.threads import reading_thread_count
from penchant.tables.times import UNITS

_BLOCK_BYTES = 2**19
_BLOCKS_A_THREAD = 8
# Python converts each distinct number or time that the kernels leave. Past this, DuckDB is quicker.
_MOST_LEFT = 2**16


class _IrregularError(Exception):
    pass


def scan_regular(
    path: Path,
    delimiter: str,
    skip: int,
    width: int,
    wanted: Sequence[Wanted],
    samples: Sequence[Sequence[str]],
) -> list[Cells] | None:
    """The wanted columns of a UTF-8 file after `skip` lines, or None if it is not regular."""
    splitter = _Splitter(path, delimiter, width, wanted, samples)
    builders = [CellBuilder() for _ in wanted]
    for builder in builders:
        builder.text_codes.compile()

    def add_batches(column: tuple[Wanted, CellBuilder, list[CellBatch]]) -> None:
        each, builder, batches = column
        for batch in batches:
            builder.add(batch)
        if each.kind in ("number", "time") and len(builder.text_codes) > _MOST_LEFT:
            raise _IrregularError

    try:
        blocks = _blocks(path, skip)
        with Workers(reading_thread_count()) as workers:
            for start, stop in spans(len(blocks), _BLOCKS_A_THREAD * workers.count):
                wave = [each for each in workers.map(splitter.split, blocks[start:stop]) if each]
                columns = [[batches[at] for batches in wave] for at in range(len(wanted))]
                workers.map(add_batches, list(zip(wanted, builders, columns, strict=True)))
    except _IrregularError:
        return None
    return [builders.pop(0).cells(tidied) for _ in wanted]


def _blocks(path: Path, skip: int) -> list[tuple[int, int]]:
    """Cut the file into byte ranges of whole lines."""
    size, blocks = os.path.getsize(path), []
    with open(path, "rb") as file:
        if file.read(3) != codecs.BOM_UTF8:
            file.seek(0)
        for _ in range(skip):
            if re.search(b"\r(?!\n)", line := file.readline(MAX_LINE_LENGTH)) or line[-1:] != b"\n":
                raise _IrregularError
        while (start := file.tell()) < size:
            file.seek(min(start + _BLOCK_BYTES, size))
            if len(file.readline(MAX_LINE_LENGTH)) == MAX_LINE_LENGTH:
                raise _IrregularError
            blocks.append((start, file.tell()))
    return blocks


class _Splitter:
    def __init__(
        self,
        path: Path,
        delimiter: str,
        width: int,
        wanted: Sequence[Wanted],
        samples: Sequence[Sequence[str]],
    ) -> None:
        self._path, self._delimiter, self._wanted = path, delimiter.encode(), wanted
        self._converters = list(map(_converter, wanted, samples))
        positions = sorted({each.position for each in wanted})
        self._slots = np.zeros(width, np.int32)  # slot 0 takes the columns that are not wanted
        self._slots[positions] = np.arange(1, len(positions) + 1)

    def split(self, block: tuple[int, int]) -> list[CellBatch]:
        size = block[1] - block[0] + 1
        text = np.empty(size + SPARE_BYTES, np.uint8)
        text[size - 1 :] = ord("\n")
        with open(self._path, "rb") as file:
            file.seek(block[0])
            if file.readinto(text[: size - 1].data) != size - 1:
                raise _IrregularError
        if text.max() > 127:
            try:
                str(text.data, "utf-8")
            except UnicodeDecodeError:
                raise _IrregularError from None
        shape = (self._slots.max() + 1, np.count_nonzero(text == ord("\n")))
        starts, lengths = np.empty((2, *shape), np.int32)
        mark, gap = self._delimiter[0], len(self._delimiter)
        rows = kernels.split_rows(
            text, size, mark, gap, MAX_LINE_LENGTH, self._slots, starts, lengths
        )
        if rows == kernels.IRREGULAR:
            raise _IrregularError
        slots = [self._slots[each.position] for each in self._wanted] if rows else []
        return [
            _batch(converter, text, starts[slot, :rows], lengths[slot, :rows])
            for slot, converter in zip(slots, self._converters, strict=False)
        ]


def _converter(wanted: Wanted, sample: Sequence[str]) -> Any:
    """Pick the kernel for the form that the sample has. It changes the speed, never the result."""
    if wanted.kind == "number":
        return kernels.plain_decimals
    if wanted.kind == "text" or (
        wanted.kind == "time" and wanted.time_format not in (None, *UNITS)
    ):
        return None
    if any(map(str.isdecimal, sample)):
        return kernels.plain_integers
    return kernels.iso_times if wanted.kind == "time" and not wanted.time_format else None


def _batch(converter: Any, text: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> CellBatch:
    rows = len(starts)
    if converter is None:
        return CellBatch(rows, None, None, (text, starts, lengths))
    values = np.empty(rows, np.float64 if converter is kernels.plain_decimals else np.int64)
    left = np.empty(rows, bool)
    converter(text, starts, lengths, values, left)
    typed = values.view("M8[us]") if converter is kernels.iso_times else narrowest(values, True)
    if not left.any():
        return CellBatch(rows, typed, None, None)
    return CellBatch(rows, None if left.all() else typed, left, (text, starts[left], lengths[left]))
