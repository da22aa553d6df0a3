"""The validation scores behind a comparison's choices."""

from collections.abc import Sequence

import numpy as np
from matplotlib.patches import Rectangle

from ..description import Regulariser
from ..record import RunRecord
from ..tasks import Metric
from .style import new_figure, png


def tuning_png(trials: Sequence[RunRecord], chosen: Sequence[Regulariser], metric: Metric) -> bytes:
    """Dropout is the column c = 0, and each input τ has a panel. Darker is better, and a cell that
    diverged is hatched."""
    groups: dict[Regulariser, list[RunRecord]] = {}
    for record in trials:
        if record.spec.regulariser.method in ("dropout", "shakeout"):
            groups.setdefault(record.spec.regulariser, []).append(record)
    inputs, taus, cs = (
        sorted({getattr(each, name) for each in groups}) for name in ("input_tau", "tau", "c")
    )
    heading = f"Validation {metric.heading}: darker is better, the chosen are boxed"
    if any(r.spec.schedule != trials[0].spec.schedule for r in trials):
        heading += "\n* at a lower learning rate, as it diverged"
    width = max(6.5, 0.8 + len(inputs) * (0.3 + 0.75 * len(cs)))
    figure = new_figure(heading, width, 2.2 + 0.45 * len(taus))
    panels = figure.subplots(1, len(inputs), squeeze=False, sharey=True)[0]
    scores = np.full((len(inputs), len(taus), len(cs)), np.nan)
    rate = max(record.spec.schedule.learning_rate for record in trials)
    for each, group in groups.items():
        panel, row, column = inputs.index(each.input_tau), taus.index(each.tau), cs.index(each.c)
        score = np.mean([record.validation_scores.get(metric.name, np.nan) for record in group])
        scores[panel, row, column] = -metric.sign * score
        is_slowed = any(record.spec.schedule.learning_rate < rate for record in group)
        text = metric.number(float(score)) + "*" * is_slowed
        box = {"boxstyle": "round", "fill": False} if each in chosen else None
        if np.isnan(score):
            text, box = "diverged", {"color": "white", "pad": 1}
            corner = column - 0.5, row - 0.5
            panels[panel].add_patch(
                Rectangle(corner, 1, 1, hatch="///", fill=False, color="#B03030")
            )
        panels[panel].text(column, row, text, ha="center", va="center", bbox=box, size=9)
    # Settings that do not learn must not flatten the others' colours.
    low, high = np.nanquantile(scores, [1 / 3, 1])
    low, high = low - 0.25 * ((high - low) or 1), high + 0.7 * ((high - low) or 1)
    for axes, input_tau, cells in zip(panels, inputs, scores, strict=True):
        shades = np.maximum(cells, low + 0.08 * (high - low))  # So that only the untried are white.
        axes.imshow(shades, cmap="Blues", origin="lower", aspect="auto", vmin=low, vmax=high)
        axes.set_xticks(range(len(cs)), [f"{c:g}" if c else "0\nDropout" for c in cs])
        axes.set_yticks(range(len(taus)), [f"{tau:g}" for tau in taus])
        axes.set(xlabel="c", title=f"input τ = {input_tau:g}" if any(inputs) else "")
    panels[0].set(ylabel="τ")
    return png(figure)
