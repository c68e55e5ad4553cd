"""Charts as SVG. No text from the data or the command line is drawn: the page holds the legends."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from penchant.evaluation.comparison.results import Result
from penchant.evaluation.report.series import Chart

_MODEL_COLOURS = ("#0b62c4", "#e0660f", "#0e8f63", "#b3379b", "#c42b3a", "#5b3fd1", "#0a9db5")
_BASELINE_COLOURS = ("#8b949e", "#b08d57", "#3d444d", "#7fa6a0", "#a98bb8", "#c9a3a0", "#96a35c")
_LISTS_COLOURS = ("#000000", "#7a4a12")
_TICK_ROOM = 54  # characters across a chart
_LOOK = {
    "svg.hashsalt": "penchant",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b6bec8",
    "axes.labelcolor": "#4a5360",
    "xtick.color": "#4a5360",
    "ytick.color": "#4a5360",
    "grid.color": "#e8ebef",
}


class Pen(NamedTuple):
    colour: str
    style: str  # a name that both CSS and Matplotlib know


def pens_for(results: list[Result]) -> dict[Result, Pen]:
    """A model has one colour, online or frozen."""
    contenders = list(dict.fromkeys(each.contender for each in results))
    replayed = any(each.online for each in results)
    pens = {}
    for result in results:
        is_model = result.model is not None
        peers = [each for each in contenders if (each.recipe is not None) == is_model]
        colours = _MODEL_COLOURS if is_model else _BASELINE_COLOURS
        if result.contender.lists:
            pens[result] = Pen(_LISTS_COLOURS[peers.index(result.contender) % 2], "solid")
            continue
        style = "dotted" if replayed and not result.online else "solid"
        colour = colours[peers.index(result.contender) % len(colours)]
        pens[result] = Pen(colour, style if is_model or result.online else "dashed")
    return pens


def _fitting(ticks: Sequence[str]) -> Sequence[str]:
    """Ranges take two lines where neighbours would touch."""
    if max(map(len, ticks)) * len(ticks) <= _TICK_ROOM:
        return ticks
    return [tick.replace("\u2013", "\u2013\n") for tick in ticks]


def image_address(chart: Chart, pens: Mapping[Result, Pen]) -> str:
    with matplotlib.rc_context(_LOOK):  # type: ignore[arg-type]
        figure = Figure(figsize=(5, 3), layout="constrained")
        axes = figure.subplots()
        for result, (xs, ys) in chart.lines.items():
            colour, style = pens[result]
            width, layer = (2, 3) if result.model else (1.3, 2)
            marker = "o" if len(xs) <= 10 else ""
            axes.plot(xs, ys, color=colour, ls=style, lw=width, marker=marker, ms=3, zorder=layer)
        if chart.level is not None:
            colour, style = pens[chart.level[0]]
            axes.axhline(chart.level[1], color=colour, ls=style, lw=1.3)
        if chart.ticks:
            axes.set_xticks(range(len(chart.ticks)), _fitting(chart.ticks))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
        axes.grid(axis="y")
        drawn = io.BytesIO()
        figure.savefig(drawn, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()
