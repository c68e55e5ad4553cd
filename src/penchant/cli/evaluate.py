"""`penchant evaluate`."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from penchant.cli.data_options import DataFiles, EventOptions, SideTables
from penchant.cli.output import Output, check_destination, output_option
from penchant.cli.parsing import options_under
from penchant.cli.recipe_options import Settings, Threads, chosen_recipes
from penchant.cli.scoring_options import ScoringOptions, describe_cut, scoring_option
from penchant.cli.terminal import counted, note
from penchant.errors import DataError, SettingsError
from penchant.extras import require_extra
from penchant.model.recipe import Recipe, predicts_ratings

if TYPE_CHECKING:
    from penchant.evaluation.comparison.contenders import Contender
    from penchant.evaluation.comparison.results import Comparison
    from penchant.evaluation.protocols import Cut
    from penchant.metrics.criteria import Criteria

_USUAL_MODELS, _RATING_MODELS = ["blend", "eals", "ials"], ["als", "svdpp"]
_choosing = options_under("Models")


@dataclass(frozen=True, kw_only=True)
class Lineup:
    """What to compare."""

    models: Annotated[
        list[str] | None,
        _choosing(
            "--model",
            "NAME",
            "blend, eals, ials, als, sgd, svdpp or timesvdpp; repeat for more. Default: blend, "
            "eals and ials, and als and svdpp too if the values look like ratings.",
        ),
    ] = None
    recipe_files: Annotated[
        list[Path] | None,
        _choosing("--recipe", "FILE", "Settings as JSON, such as `penchant tune` writes."),
    ] = None
    baselines: Annotated[
        list[str] | None,
        _choosing(
            "--baseline",
            "NAME",
            "popular, trending, buy_again, biases, item_neighbours, user_neighbours or bpr; "
            "repeat for more. Default: those that suit the models and the data.",
        ),
    ] = None
    no_baselines: Annotated[bool, _choosing("--no-baselines", None, "Only the models.")] = False
    settings: Settings

    def __post_init__(self) -> None:
        if self.baselines and self.no_baselines:
            raise SettingsError("--baseline and --no-baselines contradict each other. Give one.")

    def recipes(self, tables: SideTables, *, rated: bool) -> dict[str, Recipe]:
        usual = [] if self.recipe_files else _USUAL_MODELS + _RATING_MODELS * rated
        return chosen_recipes(self.models or usual, self.recipe_files or [], self.settings, tables)

    def contenders(
        self,
        recipes: dict[str, Recipe],
        parts: "Cut",
        criteria: "Criteria",
        seed: int,
        threads: int | None,
    ) -> list["Contender"]:
        from penchant.evaluation.comparison import contenders

        models, names = contenders.model_contenders(recipes, threads), self.baselines or []
        if not names and not self.no_baselines:
            fitting = contenders.fitting_baselines(models, parts.train, criteria)
            names = [name for name, quick in fitting.items() if quick]
            if slow := [name for name in fitting if name not in names]:
                note(f"Too slow on this much data, unless named by --baseline: {', '.join(slow)}.")
        return models + contenders.baseline_contenders(
            names, models, parts, criteria, seed, threads
        )


@dataclass(frozen=True)
class SplitOptions:
    split: Annotated[
        Literal["last", "time", "random", "replay"] | None,
        scoring_option("--split", None, "How to hold out events. Default: to suit the data."),
    ] = None
    test_share: Annotated[
        float | None,
        scoring_option("--test-share", "X", "The share to hold out. Default: 0.1; 0.2 at random."),
    ] = None
    moment: Annotated[
        Literal["next", "within"],
        scoring_option(
            "--moment", None, "Predict each user's next visit, or events within a visit."
        ),
    ] = "next"

    def __post_init__(self) -> None:
        if self.moment == "within" and self.split == "replay":
            raise SettingsError(
                "--split replay ranks every event at its own moment. "
                "Leave out --moment within, or use --split time."
            )
        if self.test_share is None:
            return
        if self.split in (None, "last"):
            raise SettingsError("--test-share needs --split time, random or replay. Add one.")
        if not 0 < self.test_share < 1:
            raise SettingsError(f"--test-share must lie between 0 and 1; got {self.test_share}.")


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
    inputs = [*files, *tables.files, *(lineup.recipe_files or [])]
    output.keep(*inputs)
    if report is not None:
        require_extra("report", "jinja2", "matplotlib")
        check_destination(report, sources=inputs)
        if output.output is not None and output.output.resolve() == report.resolve():
            raise SettingsError("--report and -o name the same file. Choose two names.")

    from penchant.data.interactions import log_of
    from penchant.data.ratings import looks_like_ratings
    from penchant.evaluation.baselines.popularity import TRENDING_NEEDS_TIMES
    from penchant.evaluation.comparison.contenders import check_baselines
    from penchant.evaluation.protocols import cut
    from penchant.evaluation.scoring import visit_minutes
    from penchant.training.training_set import check_columns

    check_baselines(lineup.baselines or [])
    criteria = scoring.criteria()
    _metric(scoring, lineup.recipes(tables, rated=True), splitting)  # before any data is read
    data = tables.added_to(events.read(files), events, to_split=True)
    log = log_of(data)
    recipes = lineup.recipes(tables, rated=looks_like_ratings(log))
    for recipe in recipes.values():
        check_columns(recipe, values=log.values is not None, times=log.times is not None)
    if "biases" in (lineup.baselines or []) and log.values is None:
        raise DataError(
            "--baseline biases predicts ratings, and the data has no value column. "
            "Name it with --value, or use --baseline popular."
        )
    if "trending" in (lineup.baselines or []) and log.times is None:
        raise DataError(TRENDING_NEEDS_TIMES)
    criteria = replace(criteria, visit_minutes=visit_minutes(splitting.moment, recipes.values()))
    metric, seed = _metric(scoring, recipes, splitting), lineup.settings.seed or 0
    ratings, visits = all(map(predicts_ratings, recipes.values())), splitting.moment == "within"
    share = splitting.test_share
    parts = cut(data, splitting.split, share=share, seed=seed, ratings=ratings, visits=visits)
    describe_cut(parts)
    if lineup.recipe_files:
        note(
            "A recipe that was tuned on this data was chosen on these held-out events, so its "
            "score will flatter it. For a fair test, tune on the older events alone."
        )

    contenders = lineup.contenders(recipes, parts, criteria, seed, threads)
    comparison = _compare(contenders, parts, criteria, metric, seed, threads)
    output.write_rows(_brief(comparison) if output.is_table else comparison.rows())
    for each in comparison.headlines:
        note("\n".join(comparison.verdict(each)))
    if report is not None:
        from penchant.evaluation.report.page import write_report

        note("Drawing the report.")
        write_report(comparison, report, ", ".join(file.name for file in files), threads)
        note(f"Saved {report}.")


def _metric(scoring: ScoringOptions, recipes: dict[str, Recipe], splitting: SplitOptions) -> str:
    from penchant.metrics.names import RATING_METRICS, checked_metric

    rates = list(map(predicts_ratings, recipes.values()))
    if scoring.metric == "percentile_rank" and splitting.split == "replay":
        raise SettingsError("--split replay compares lists. Choose a metric such as hit_rate.")
    if scoring.metric in RATING_METRICS and splitting.moment == "within":
        raise SettingsError("--moment within compares lists. Choose a metric such as ndcg.")
    usual = "rmse" if all(rates) and splitting.moment == "next" else "ndcg"
    return checked_metric(usual if scoring.metric is None else scoring.metric, ratings=any(rates))


def _compare(
    contenders: list["Contender"],
    parts: "Cut",
    criteria: "Criteria",
    metric: str,
    seed: int,
    threads: int | None,
) -> "Comparison":
    from penchant.evaluation.comparison.results import Comparison, results_of

    def announce(contender: "Contender") -> None:
        remark = contender.remark and f" ({contender.remark})"
        note(f"[{contenders.index(contender) + 1}/{len(contenders)}] {contender.name}{remark}")

    found = list(results_of(contenders, parts, criteria, threads, on_start=announce))
    comparison = Comparison(found, parts, criteria, metric, seed)
    for caution in comparison.cautions:
        note(caution)
    counts = comparison.results[0].outcome.counts
    repeats = counted(counts["repeats"], "event" if "events" in counts else "pair")
    events = f" {counted(counts['events'], 'event')}" if "events" in counts else ""
    note(
        f"Ranked{events} for {counted(counts['users'], 'user')}. Not in training: "
        f"{counted(counts['cold_users'], 'user')} and {counted(counts['cold_items'], 'item')}. "
        f"Left out as seen before: {repeats}."
    )
    return comparison


def _brief(comparison: "Comparison") -> list[dict[str, Any]]:
    """The columns that fit on a screen."""
    metric = comparison.metric
    others = [m for m in ("ndcg", "recall", "rmse") if m != metric and m in comparison.metrics]
    return [
        {
            "model": row["model"],
            comparison.title(metric): row[metric],
            "95% interval": None
            if math.isnan(row[metric])
            else f"{row[f'{metric}_low']:.4f}-{row[f'{metric}_high']:.4f}",
            **{comparison.title(other): row[other] for other in others},
            "coverage": f"{row['coverage']:8.0%}",
            "popular": f"{row['popular_share']:7.0%}",
            "fit": f"{row['fit_seconds']:5.2f} s",
        }
        for row in comparison.rows()
    ]
