"""A comparison on the terminal: the advice, and the tables behind it."""

import math
import shutil
import sys
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from penchant.cli.output import Output
from penchant.cli.terminal import counted, note, printable

if TYPE_CHECKING:
    from penchant.evaluation.comparison.advice import Advice
    from penchant.evaluation.comparison.evidence import Evidence
    from penchant.evaluation.comparison.results import Result
    from penchant.evaluation.comparison.standings import Comparison


def note_counts(comparison: "Comparison") -> None:
    counts = comparison.counts
    repeats = counted(counts["repeats"], "event" if "events" in counts else "pair")
    events = f" {counted(counts['events'], 'event')}" if "events" in counts else ""
    note(
        f"Ranked{events} for {counted(counts['users'], 'user')}. Not in training: "
        f"{counted(counts['cold_users'], 'user')} and {counted(counts['cold_items'], 'item')}. "
        f"Left out as seen before: {repeats}."
    )


def note_advice(advice: Sequence["Advice"], cautions: Sequence[str]) -> None:
    for each in advice:
        note("")
        _paragraph(f"{each.question}: {each.answer}")
        _paragraph(each.figure, "  ")
        _paragraph(f"How sure? {each.sureness}", "  ")
        for text, command in each.steps:
            _paragraph(text, "  ")
            if command:
                note(f"    {command}")  # on one line, to be copied
    for caution in cautions:
        note("")
        _paragraph(caution)


def print_tables(evidence: "Evidence", output: Output) -> None:
    """One table for lists and one for ratings, and then what their columns mean."""
    comparison = evidence.latest
    meanings: dict[str, str] = {}
    if len(evidence.windows) > 1:
        note("\nThe newest window comes first, and then each window and all of them pooled.")
    for metric, others in comparison.tables.items():
        rows = [
            _brief(comparison, result, metric, others)
            for result in comparison.ranked(metric)
            if comparison.competes(result, metric)
        ]
        _table(rows, output)
        meanings |= comparison.meanings([metric, *others])
    for metric in comparison.headlines if len(evidence.windows) > 1 else ():
        title = f"{comparison.title(metric)} from"
        rows = [
            {title: result.name}
            | {each.start: each.score(result, metric) for each in evidence.windows}
            | {"all": evidence.score(result, metric)}
            for result in evidence.ranked(metric)
            if comparison.competes(result, metric)
        ]
        _table(rows, output)
    note("")
    for column, words in meanings.items():
        _paragraph(f"{column}: {words}", hanging="  ")


def _table(rows: list[dict[str, Any]], output: Output) -> None:
    note("")
    output.write_rows(rows)
    sys.stdout.flush()


def _brief(
    comparison: "Comparison", result: "Result", metric: str, others: list[str]
) -> dict[str, Any]:
    """The columns that fit on a screen."""
    row = comparison.row(result)
    shares = {"coverage": "coverage", "popular": "popular_share"}
    return {
        "model": row["model"],
        comparison.title(metric): row[metric],
        "95% interval": f"{row[f'{metric}_low']:.4f}-{row[f'{metric}_high']:.4f}",
        **{comparison.title(other): row[other] for other in others},
        **{
            name: f"{row[key]:{len(name)}.0%}"
            for name, key in shares.items()
            if "hit_rate" in (metric, *others)
        },
        "fit": None if math.isnan(row["fit_seconds"]) else f"{row['fit_seconds']:5.2f} s",
    }


def _paragraph(text: str, indent: str = "", hanging: str = "") -> None:
    """Wrapped on a terminal, and on one line in a log."""
    width = min(shutil.get_terminal_size().columns, 100) if sys.stderr.isatty() else sys.maxsize
    wrapper = textwrap.TextWrapper(
        width, indent, indent + hanging, break_long_words=False, break_on_hyphens=False
    )
    note(wrapper.fill(printable(text)))
