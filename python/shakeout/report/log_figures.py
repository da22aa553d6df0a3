"""The figure of a training log: a panel for the loss, each other output, and the rate."""

import math
from collections import defaultdict
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .caffe_log import LOSS, RATE, History, Series
from .style import new_figure, png

MAX_PANELS, MAX_VALUES_OF_AN_OUTPUT, COLUMNS = 12, 20, 3
# Okabe and Ito's colours, for the training net and then each test net.
NET_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
RUN_STYLES = ("-", "--", ":", "-.")


def panels_of(history: History) -> dict[str, list[Series]]:
    """What is too much to draw is left to the CSV file."""
    series = history.series()
    too_wide = {each.name for each in series if each.position >= MAX_VALUES_OF_AN_OUTPUT}
    panels: dict[str, list[Series]] = defaultdict(list)
    for each in series:
        if each != RATE and each.name not in too_wide:
            panels[each.name if each.net else LOSS.name].append(each)
    shown = dict(list(panels.items())[: MAX_PANELS - 1])
    return shown | ({"learning rate": [RATE]} if RATE in series else {})


def draw_panel(axes: Axes, history: History, panel: list[Series], colours: dict[str, str]) -> None:
    curves: dict[tuple[Series, int], dict[int, float]] = defaultdict(dict)
    for row in history.rows:
        for series in panel:
            if series in row.values:
                curves[series, row.run][row.iteration] = row.values[series]
    labelled = {}
    for (series, run), curve in curves.items():
        label = series.net or ("train, smoothed" if series == LOSS else series.name)
        label += f", run {run}" if history.rows[-1].run > 1 else ""
        (labelled[label],) = axes.plot(
            list(curve),
            list(curve.values()),
            color=colours.get(series.net, "#000000" if series in (LOSS, RATE) else "#888888"),
            linestyle=RUN_STYLES[(run - 1) % len(RUN_STYLES)],
            linewidth=1,
            marker="." if len(curve) <= 50 else "",
            zorder=3 if series.net.startswith("test") else 2,
        )
    values = [value for curve in curves.values() for value in curve.values()]
    finite = [value for value in values if math.isfinite(value)]
    if finite and 0 < 30 * min(finite) < max(finite):
        axes.set_yscale("log")
    if len(finite) < len(values):
        first = min(i for curve in curves.values() for i in curve if not math.isfinite(curve[i]))
        labelled["first value not finite"] = axes.axvline(first, color="red", linewidth=0.8)
    if panel != [RATE]:
        axes.legend(list(labelled.values()), list(labelled), frameon=False)
    axes.set_xlabel("iteration")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def log_png(title: str, history: History) -> bytes:
    panels = panels_of(history)
    columns = 2 if len(panels) == 4 else max(min(len(panels), COLUMNS), 1)
    rows = max(math.ceil(len(panels) / columns), 1)
    figure = new_figure(title, 1 + 4 * columns, 0.5 + 3.2 * rows)
    nets = dict.fromkeys(["train", *(series.net for series in history.series() if series.net)])
    colours = dict(zip(nets, cycle(NET_COLOURS)))
    for place, (name, panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place, sharex=next(iter(figure.axes), None))
        axes.set_title(name, parse_math=False)
        draw_panel(axes, history, panel, colours)
    return png(figure)
