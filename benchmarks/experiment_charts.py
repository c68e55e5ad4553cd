"""The charts of `benchmarks.experiments`: a column for each data set."""

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

_COLOURS = ("#0b62c4", "#e0660f", "#6b7480", "#0e8f63", "#a23bb0")
# In the order of the other charts, so that a method has one colour.
_METHODS = {
    "coordinate": "eALS (coordinate)",
    "exact": "ALS (exact)",
    "RCD": "RCD",
    "BPR": "BPR",
    "cg": "cg, the default",
}


def _grid(found: dict, rows: int):
    figure = Figure(figsize=(3.7 * len(found), 2.9 * rows), layout="constrained")
    panels = figure.subplots(rows, len(found), squeeze=False)
    for panel, name in zip(panels[0], found, strict=True):
        panel.set_title(name, fontsize=11)
    return figure, zip(panels.T, found.values(), strict=True)


def _draw(panel, curves: dict, x_label: str, y_label: str, *, log: bool = True) -> None:
    for (name, (xs, ys)), colour in zip(curves.items(), _COLOURS, strict=False):
        panel.plot(xs, ys, marker="o", markersize=3.5, color=colour, label=name)
    if log:
        panel.set_xscale("log")
        panel.xaxis.set_minor_locator(NullLocator())
    ticks = max((xs for xs, _ in curves.values()), key=len)
    panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    panel.tick_params(labelsize=8)
    panel.set_xlabel(x_label)
    panel.grid(axis="y", color="#e8ebef")
    panel.spines[["top", "right"]].set_visible(False)
    if panel.get_subplotspec().is_first_col():
        panel.set_ylabel(y_label)
        if len(curves) > 2:  # so many would cover the lines
            panel.figure.legend(frameon=False, loc="outside lower center", ncols=len(curves))
        else:
            panel.legend(frameon=False, fontsize=9)


def weights(found: dict) -> Figure:
    figure, columns = _grid(found, 2)
    for (upper, lower), each in columns:
        _draw(upper, each["missing_weight"], "missing_weight", "Recall@100")
        _draw(lower, each["popularity_exponent"], "popularity_exponent", "Recall@100", log=False)
    return figure


def epochs(found: dict) -> Figure:
    figure, columns = _grid(found, 1)
    for (panel,), each in columns:
        _draw(panel, each, "epoch", "Recall@100")
    return figure


def solvers(found: dict) -> Figure:
    figure, columns = _grid(found, 1)
    for (panel,), each in columns:
        curves = {label: each[name] for name, label in _METHODS.items()}
        _draw(panel, curves, "factors", "seconds an epoch")
        panel.set_yscale("log")
        panel.yaxis.set_major_formatter("{x:g}")
    return figure


def replay(found: dict) -> Figure:
    figure, columns = _grid(found, 2)
    for (upper, lower), each in columns:
        _draw(upper, each["new_event_weight"], "new_event_weight", "HR@100")
        starts = each["history"]["online"][0]
        evenly = {name: (range(len(starts)), ys) for name, (_, ys) in each["history"].items()}
        _draw(lower, evenly, "the user's earlier events, from", "HR@100", log=False)
        lower.set_xticklabels(starts)
    return figure


def rivals(found: dict) -> Figure:
    figure, columns = _grid(found, 1)
    for (panel,), each in columns:
        _draw(panel, each["online"], "events replayed", "HR@100 so far", log=False)
        panel.set_xticks([0, 10_000, 20_000, 30_000], ["0", "10,000", "20,000", "30,000"])
    return figure


CHARTS = {chart.__name__: chart for chart in (weights, epochs, solvers, replay, rivals)}
