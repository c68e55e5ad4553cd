"""`penchant evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from penchant.cli.comparison_summary import note_advice, note_counts, print_tables
from penchant.cli.data_options import DataFiles, EventOptions, SideTables
from penchant.cli.lineup import Lineup
from penchant.cli.next_commands import NextCommands
from penchant.cli.output import Output, check_destination, output_option
from penchant.cli.recipe_options import Threads
from penchant.cli.scoring_options import ScoringOptions, describe_cut
from penchant.cli.split_options import SplitOptions
from penchant.cli.terminal import note, printable
from penchant.errors import DataError, SettingsError
from penchant.extras import require_extra
from penchant.model.recipe import Recipe, predicts_ratings

if TYPE_CHECKING:
    from penchant.data.interactions import Interactions
    from penchant.evaluation.comparison.contenders import Contender
    from penchant.evaluation.comparison.standings import Comparison
    from penchant.evaluation.protocols import Cut
    from penchant.metrics.criteria import Criteria


def evaluate(
    files: DataFiles,
    events: EventOptions,
    tables: SideTables,
    lineup: Lineup,
    splitting: SplitOptions,
    scoring: ScoringOptions,
    output: Output,
    report: Annotated[
        Path | None, output_option("--report", "FILE", "Also write an HTML report.")
    ] = None,
    threads: Threads = None,
) -> None:
    """Compare models and baselines on held-out events."""
    inputs = [*files, *tables.files, *(lineup.recipe_files or []), *(lineup.lists or [])]
    output.keep(*inputs)
    if report is not None:
        require_extra("report", "jinja2", "matplotlib")
        check_destination(report, sources=inputs)
        if output.output is not None and output.output.resolve() == report.resolve():
            raise SettingsError("--report and -o name the same file. Choose two names.")

    from penchant.data.interactions import log_of
    from penchant.data.ratings import looks_like_ratings
    from penchant.evaluation.comparison.advice import advice_on
    from penchant.evaluation.comparison.evidence import Evidence, Window
    from penchant.evaluation.protocols import earlier_cuts
    from penchant.evaluation.scoring import visit_minutes

    criteria = scoring.criteria()
    _check_options(lineup, tables, splitting, scoring)
    data = tables.added_to(events.read(files), events, to_split=True)
    recipes = lineup.recipes(tables, rated=looks_like_ratings(log_of(data)))
    _check_data(data, recipes, lineup.baselines or [])
    others = lineup.other_systems(data, events, tables)
    criteria = replace(criteria, visit_minutes=visit_minutes(splitting.moment, recipes.values()))
    metric, seed = _metric(scoring, recipes, splitting, lineup), lineup.settings.seed or 0
    parts = splitting.latest_cut(data, seed, ratings=all(map(predicts_ratings, recipes.values())))

    def compared(lineup: Lineup, parts: "Cut") -> "Comparison":
        describe_cut(parts)
        contenders = others + lineup.contenders(recipes, parts, criteria, seed, threads)
        return _compare(contenders, parts, criteria, metric, seed, threads)

    latest = compared(lineup, parts)
    earlier: list[Window] = []
    rows, cautions = latest.rows(), latest.cautions
    for older in earlier_cuts(parts, splitting.windows - 1):
        note(f"Window {len(earlier) + 2} of {splitting.windows}.")
        comparison = compared(lineup.as_in(latest), older)
        earlier.append(Window.of(comparison))
        cautions += [each for each in comparison.cautions if each not in cautions]
        rows += [row | {"window": len(earlier) + 1} for row in comparison.rows()]
    if earlier:
        rows = [{"window": 1} | row for row in rows]

    evidence = Evidence(latest, earlier)
    recipe_files = lineup.recipe_files or []
    commands = NextCommands(files, events, tables, lineup.settings, recipe_files, scoring)
    advice = advice_on(evidence, commands)
    note_advice(advice, cautions)
    if output.is_table:
        print_tables(evidence, output)
    else:
        output.write_rows(rows)
    if report is not None:
        from penchant.evaluation.report.page import write_report

        note("\nDrawing the report.")
        write_report(evidence, advice, report, ", ".join(file.name for file in files), threads)
        note(f"Saved {report}.")


def _check_options(
    lineup: Lineup, tables: SideTables, splitting: SplitOptions, scoring: ScoringOptions
) -> None:
    """Refuse what can be refused before any data is read."""
    from penchant.evaluation.comparison.contenders import check_baselines
    from penchant.evaluation.split import moment_of

    check_baselines(lineup.baselines or [])
    _metric(scoring, lineup.recipes(tables, rated=True), splitting, lineup)
    if splitting.split_at is not None:
        moment_of(splitting.split_at, dated=False)
    for file in lineup.lists or []:
        splitting.check_suits_lists()
        file.expanduser().stat()


def _check_data(data: "Interactions", recipes: dict[str, Recipe], baselines: list[str]) -> None:
    from penchant.data.interactions import log_of
    from penchant.evaluation.baselines.popularity import TRENDING_NEEDS_TIMES
    from penchant.training.training_set import check_columns

    log = log_of(data)
    for recipe in recipes.values():
        check_columns(recipe, values=log.values is not None, times=log.times is not None)
    if "biases" in baselines and log.values is None:
        raise DataError(
            "--baseline biases predicts ratings, and the data has no value column. "
            "Name it with --value, or use --baseline popular."
        )
    if "trending" in baselines and log.times is None:
        raise DataError(TRENDING_NEEDS_TIMES)


def _metric(
    scoring: ScoringOptions, recipes: dict[str, Recipe], splitting: SplitOptions, lineup: Lineup
) -> str:
    from penchant.metrics.names import LIST_METRICS, RATING_METRICS, checked_metric

    rates = list(map(predicts_ratings, recipes.values()))
    if scoring.metric == "percentile_rank" and splitting.split == "replay":
        raise SettingsError("--split replay compares lists. Choose a metric such as hit_rate.")
    if scoring.metric in RATING_METRICS and splitting.moment == "within":
        raise SettingsError("--moment within compares lists. Choose a metric such as ndcg.")
    usual = "rmse" if all(rates) and splitting.moment == "next" and not lineup.lists else "ndcg"
    metric = checked_metric(usual if scoring.metric is None else scoring.metric, ratings=any(rates))
    if lineup.lists and metric not in LIST_METRICS:
        raise SettingsError(f"The lists of --lists have no {metric}. Choose a metric such as ndcg.")
    return metric


def _compare(
    contenders: list["Contender"],
    parts: "Cut",
    criteria: "Criteria",
    metric: str,
    seed: int,
    threads: int | None,
) -> "Comparison":
    from penchant.evaluation.comparison.results import results_of
    from penchant.evaluation.comparison.standings import Comparison

    def announce(contender: "Contender") -> None:
        remark = contender.remark and f" ({contender.remark})"
        place = f"[{contenders.index(contender) + 1}/{len(contenders)}]"
        note(printable(f"{place} {contender.name}{remark}: {contender.summary}"))

    found = list(results_of(contenders, parts, criteria, threads, on_start=announce))
    comparison = Comparison(found, parts, criteria, metric, seed)
    note_counts(comparison)
    return comparison
