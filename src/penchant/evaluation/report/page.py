"""Putting the report together."""

import math
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from penchant.data.interactions import log_of
from penchant.evaluation.comparison.results import POPULAR_SHARE, Comparison
from penchant.evaluation.report import series
from penchant.evaluation.report.drawing import image_address, pens_for
from penchant.evaluation.report.samples import samples
from penchant.files import replacing
from penchant.metrics.names import RATING_METRICS
from penchant.version import __version__

_TABLE_METRICS = ("ndcg", "hit_rate", "recall", "rmse")


def write_report(comparison: Comparison, path: Path, source: str, threads: int | None) -> None:
    """`source` names the data."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["count"] = "{:,}".format
    environment.filters["percent"] = "{:.0%}".format
    environment.filters["score"] = lambda value: "" if math.isnan(value) else f"{value:.4f}"
    template = environment.from_string(
        files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    )
    page = template.render(source=source, version=__version__, **_content(comparison, threads))
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _content(comparison: Comparison, threads: int | None) -> dict[str, Any]:
    pens, headlines = pens_for(comparison.in_order_given), comparison.headlines
    train, test = log_of(comparison.cut.train), log_of(comparison.cut.test)
    rows, metric = comparison.rows(), comparison.metric
    others = [each for each in _TABLE_METRICS if each != metric and each in comparison.metrics]
    if "hit_rate" in others and all(row["hit_rate"] == row["recall"] for row in rows):
        others.remove("hit_rate")  # each list had one relevant item
    best_model = next(each for each in comparison.results if each.model)
    replayed = comparison.cut.kind == "replay"
    test_items = train.items.rows(test.items.values)[test.item_rows]
    return {
        "comparison": comparison,
        "train": train,
        "test": test,
        "rows": list(zip(comparison.results, rows, _bars(rows, metric), strict=True)),
        "others": others,
        "leaders": {each: comparison.ranked(each)[0].score(each) for each in (metric, *others)},
        "popular_share": POPULAR_SHARE,
        "popular_in_test": np.isin(test_items, comparison.popular_items).mean(),
        "pens": pens,
        "image": lambda chart: image_address(chart, pens),
        "replay": [series.along_replay(comparison, each) for each in headlines if replayed],
        "curves": series.learning_curves(comparison, threads),
        "groups": [
            chart(comparison, each)
            for each in headlines
            for chart in (series.by_activity, series.by_popularity)
        ],
        "best_model": best_model,
        "samples": samples(comparison, best_model),
        "recipes": {
            each.contender.name: (type(each.model.recipe).__name__, asdict(each.model.recipe))
            for each in comparison.in_order_given
            if each.model
        },
    }


def _bars(rows: list[dict[str, Any]], metric: str) -> list[dict[str, float] | None]:
    """Each row's interval and mean, in percent of the width of a shared scale."""
    ends = np.array([[row[f"{metric}_low"], row[metric], row[f"{metric}_high"]] for row in rows])
    low, high = np.nanmin(ends) if metric in RATING_METRICS else 0, np.nanmax(ends)
    return [
        None if np.isnan(mean) else {"left": left, "mean": mean, "width": right - left}
        for left, mean, right in (100 * (ends - low) / (high - low or 1)).round(1)
    ]
