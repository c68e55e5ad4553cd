"""Refusing bad rows with a full account of the first, or skipping and counting them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from penchant.errors import DataError
from penchant.tables.cells import Cells, Fault, faults_where, quoted
from penchant.tables.table import Table


class AmbiguousError(DataError):
    """A column has two readings, and nothing in it says which is meant."""


@dataclass(frozen=True)
class _Finding:
    fault: Fault
    subject: str
    where: str  # the column, if the fault is of one cell
    first_cell: str


class BadRows:
    """The faults found in one table. A row counts under the first that is added for it."""

    def __init__(self, table: Table, count: int, broken: list[Fault]) -> None:
        self._table, self._count = table, count
        self._findings = [_Finding(fault, "row", "", "") for fault in broken]

    def __bool__(self) -> bool:
        return bool(self._findings)

    def add(self, subject: str, position: int, cells: Cells, faults: list[Fault]) -> None:
        for fault in faults:
            where = f", {self._table.describe(position)}"
            self._findings.append(
                _Finding(fault, subject, where, quoted(cells[int(fault.rows[0])]))
            )

    def refuse(self, skippable: bool) -> None:
        """Raise for the first bad row, if there is one."""
        self._refuse_ambiguity()
        if not self._findings:
            return
        first = min(self._findings, key=lambda finding: finding.fault.rows[0])
        message = self._account(first)
        bad = sum(self._tally()[1].values())
        # Where so many rows are bad, the columns are more likely misread than the rows.
        too_many = bad * (5 if first.subject == "row" else 2) > self._count
        if skippable and bad < self._count and not (too_many and bad > 2):
            message += ', or skip bad rows with on_bad_rows="skip" (--skip-bad-rows)'
        message += f". {bad:,} of {self._count:,} rows are bad." if bad > 1 else "."
        if (
            skippable
            and first.subject in ("value", "time")
            and len(first.fault.rows) == self._count
        ):
            role = first.subject
            message += f" To leave the column out, use {role}=False (--no-{role})."
        raise DataError(message)

    def skip(self) -> tuple[np.ndarray | None, dict[str, int]]:
        """The mask of good rows, or None for all, and the count of the others by cause."""
        self._refuse_ambiguity()
        return self._tally() if self._findings else (None, {})

    def _tally(self) -> tuple[np.ndarray, dict[str, int]]:
        keep = np.ones(self._count, bool)
        counts: Counter[str] = Counter()
        for finding in self._findings:
            if fresh := np.count_nonzero(keep[finding.fault.rows]):
                counts[f"{finding.subject} {finding.fault.cause}"] += int(fresh)
            keep[finding.fault.rows] = False
        return keep, dict(counts)

    def _refuse_ambiguity(self) -> None:
        for finding in self._findings:
            if finding.fault.ambiguous:
                raise AmbiguousError(self._account(finding) + ".")

    def _account(self, finding: _Finding) -> str:
        fault, table = finding.fault, self._table
        return (
            f"{table.name}, {table.place(int(fault.rows[0]))}{finding.where}: "
            f"the {finding.subject}{finding.first_cell} {fault.cause}. {fault.remedy}"
        )


def repeated_headers(
    table: Table, positions: Sequence[int], scanned: Sequence[Cells]
) -> list[Fault]:
    """Find rows that repeat the header, as in files joined end to end. They would pass as ids."""
    if not table.from_text or not table.headed:
        return []
    cases = (str, str.lower, str.upper, str.title)
    names = {case(name) for name in table.columns for case in cases}
    again = in_place = np.ones(1, bool)
    for position, cells in zip(positions, scanned, strict=True):
        found = [
            cell.lower() if type(cell) is str and cell in names else "" for cell in cells.others
        ]
        if not any(found):
            return []
        own = table.columns[position].lower()
        none = None if cells.typed is None else np.zeros(cells.count, bool)
        again = again & cells.by_row(none, np.array(list(map(bool, found))))
        in_place = in_place & cells.by_row(none, np.array([each == own for each in found]))
    # Skipping such a header would leave the rows beneath it misread.
    moved = ("starts a table with its columns in another order", "Save each table as a file", True)
    return faults_where(again & in_place, "repeats the header", "Remove the row") + faults_where(
        again & ~in_place, *moved
    )
