"""Putting the report together."""

import math
import re
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup, escape

from penchant.data.interactions import log_of
from penchant.evaluation.comparison.advice import Advice
from penchant.evaluation.comparison.evidence import Evidence
from penchant.evaluation.comparison.standings import Comparison
from penchant.evaluation.report import series
from penchant.evaluation.report.drawing import image_address, pens_for
from penchant.evaluation.report.samples import samples
from penchant.files import replacing
from penchant.metrics.names import LOWER_IS_BETTER, RATING_METRICS
from penchant.version import __version__


def write_report(
    evidence: Evidence, advice: list[Advice], path: Path, source: str, threads: int | None
) -> None:
    """`source` names the data."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["count"] = "{:,}".format
    environment.filters["percent"] = "{:.0%}".format
    environment.filters["score"] = lambda value: "" if math.isnan(value) else f"{value:.4f}"
    environment.filters["with_flags"] = _with_flags
    template = environment.from_string(
        files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    )
    content = _content(evidence, advice, threads)
    page = template.render(source=source, version=__version__, **content)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _with_flags(text: str) -> Markup:
    """Flags as code, which keeps a line from breaking at their hyphens."""
    return Markup(re.sub(r"(?<!\S)--?[a-z][a-z-]*", r"<code>\g<0></code>", str(escape(text))))


def _content(evidence: Evidence, advice: list[Advice], threads: int | None) -> dict[str, Any]:
    comparison = evidence.latest
    pens = pens_for(comparison.in_order_given)
    train, test = log_of(comparison.cut.train), log_of(comparison.cut.test)
    by_metric = dict(zip(comparison.headlines, advice, strict=True))
    for_lists = [each for metric, each in by_metric.items() if metric not in RATING_METRICS]
    best_model = (for_lists or advice)[0].best_model
    test_items = train.items.rows(test.items.values)[test.item_rows]
    return {
        "evidence": evidence,
        "comparison": comparison,
        "advice": by_metric,
        "train": train,
        "test": test,
        "parts": [_part(comparison, *each, threads) for each in comparison.tables.items()],
        "popular_in_test": np.isin(test_items, comparison.popular_items).mean(),
        "pens": pens,
        "image": lambda chart: image_address(chart, pens),
        "best_model": best_model,
        "samples": samples(comparison, best_model),
        "recipes": {
            each.contender.name: (type(each.model.recipe).__name__, asdict(each.model.recipe))
            for each in comparison.in_order_given
            if each.model
        },
    }


def _part(
    comparison: Comparison, metric: str, others: list[str], threads: int | None
) -> dict[str, Any]:
    """The table on lists or on ratings, with charts if a model was meant for that."""
    results = [each for each in comparison.ranked(metric) if comparison.competes(each, metric)]
    rows, charted = list(map(comparison.row, results)), metric in comparison.headlines
    replayed = charted and comparison.cut.kind == "replay"
    groups = (series.by_activity, series.by_popularity) if charted else ()
    return {
        "metric": metric,
        "others": others,
        "for_lists": metric not in RATING_METRICS,
        "rows": list(zip(results, rows, _bars(rows, metric), strict=True)),
        "contenders": list(dict.fromkeys(each.contender for each in results)),
        "leaders": {
            each: (min if each in LOWER_IS_BETTER else max)(row[each] for row in rows)
            for each in (metric, *others)
        },
        "replay": [series.along_replay(comparison, metric)] if replayed else [],
        "groups": [chart(comparison, metric) for chart in groups],
        "curves": series.learning_curves(comparison, metric, threads) if charted else [],
    }


def _bars(rows: list[dict[str, Any]], metric: str) -> list[dict[str, float]]:
    """Each row's interval and mean, in percent of the width of a shared scale."""
    ends = np.array([[row[f"{metric}_low"], row[metric], row[f"{metric}_high"]] for row in rows])
    low, high = np.nanmin(ends) if metric in RATING_METRICS else 0, np.nanmax(ends)
    return [
        {"left": left, "mean": mean, "width": right - left}
        for left, mean, right in (100 * (ends - low) / (high - low or 1)).round(1)
    ]
