"""A comparison's figures: its results, and the validation errors behind its choices."""

import statistics
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from ..description import Regulariser, RunSpec
from ..record import RunRecord
from .style import COLOURS, new_figure, png


def title_of(spec: RunSpec) -> str:
    return f"{spec.net.name} trained on {spec.size:,} examples of {spec.data.name}"


def by_regulariser(records: Sequence[RunRecord]) -> dict[Regulariser, list[RunRecord]]:
    groups: dict[Regulariser, list[RunRecord]] = {}
    for record in records:
        groups.setdefault(record.spec.regulariser, []).append(record)
    return groups


def comparison_png(records: Sequence[RunRecord]) -> bytes:
    spec = records[0].spec
    is_autoencoder = spec.net.name == "autoencoder"
    unit = "100 × squared error per pixel" if is_autoencoder else "error (%)"
    groups = by_regulariser(records)
    figure = new_figure(title_of(spec), 12, 3.9 if len(groups) <= 4 else 5)
    errors, curves, weights = figure.subplots(1, 3, width_ratios=(2.3, 3, 3))
    for place, (regulariser, group) in enumerate(groups.items()):
        finished = [record for record in group if record.divergence is None]
        lost = f" ({len(group) - len(finished)} diverged)" if finished != group else ""
        colour = COLOURS[regulariser.method]
        curves.plot([], [], color=colour, label=f"{regulariser}{lost}")
        if finished:
            draw_errors(errors, place, finished, colour)
            draw_curve(curves, finished, colour)
            draw_weights(weights, finished, colour)

    errors.set_xticks(range(len(groups)), [each.method for each in groups])
    if len(groups) > 3:
        for label in errors.get_xticklabels():
            label.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")
    errors.set(title="Test: each run, and the mean", ylabel=unit, xlim=(-0.5, len(groups) - 0.5))
    curves.set(title="Validation, mean of the runs", xlabel="iteration", ylabel=unit)
    layer = "First" if is_autoencoder else "Last"
    weights.set(title=f"{layer} layer's weights", xlabel="weight", ylabel="density")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return png(figure)


def tuning_png(trials: Sequence[RunRecord], chosen: Sequence[Regulariser]) -> bytes:
    """Dropout is the column c = 0."""
    groups = {
        k: v for k, v in by_regulariser(trials).items() if k.method in ("dropout", "shakeout")
    }
    taus, cs = sorted({each.tau for each in groups}), sorted({each.c for each in groups})
    errors = np.full((len(taus), len(cs)), np.nan)
    figure = new_figure(
        f"Validation error (%), the chosen boxed\n{title_of(trials[0].spec)}", 6.5, 4.6
    )
    axes = figure.subplots()
    for regulariser, group in groups.items():
        row, column = taus.index(regulariser.tau), cs.index(regulariser.c)
        found = [np.nan if r.validation_error is None else r.validation_error for r in group]
        error = errors[row, column] = np.mean(found)
        box = {"boxstyle": "round", "fill": False} if regulariser in chosen else None
        text = "diverged" if np.isnan(error) else f"{error:.1f}"
        axes.text(column, row, text, ha="center", va="center", bbox=box)
    # Settings that do not learn must not flatten the others' colours.
    low, high = np.nanquantile(errors, [0, 2 / 3])
    axes.imshow(
        errors, cmap="Blues", origin="lower", aspect="auto", vmin=low, vmax=high + 1e-9, alpha=0.55
    )
    axes.set_xticks(range(len(cs)), [f"{c:g}" if c else "0 (Dropout)" for c in cs])
    axes.set_yticks(range(len(taus)), [f"{tau:g}" for tau in taus])
    axes.set(xlabel="c", ylabel="τ")
    return png(figure)


def draw_errors(axes: Axes, place: int, records: Sequence[RunRecord], colour: str) -> None:
    errors = [record.test_error for record in records if record.test_error is not None]
    spread = np.linspace(-0.2, 0.2, len(errors) + 2)[1:-1]
    axes.plot(place + spread, errors, "o", color=colour, alpha=0.7)
    axes.hlines(statistics.fmean(errors), place - 0.3, place + 0.3, color=colour, linewidth=2)


def draw_curve(axes: Axes, records: Sequence[RunRecord], colour: str) -> None:
    errors = [[point.validation_error for point in record.curve] for record in records]
    iterations = [point.iteration for point in records[0].curve]
    axes.plot(iterations, np.mean(errors, axis=0), color=colour)


def draw_weights(axes: Axes, records: Sequence[RunRecord], colour: str) -> None:
    histograms = [record.weight_histogram for record in records if record.weight_histogram]
    grid = np.linspace(-1, 1, 401) * max(histogram.limit for histogram in histograms)
    densities = []
    for histogram in histograms:
        edges = np.linspace(-histogram.limit, histogram.limit, len(histogram.density) + 1)
        densities.append(np.interp(grid, (edges[1:] + edges[:-1]) / 2, histogram.density, 0, 0))
    mean = np.mean(densities, axis=0)
    axes.semilogy(grid, np.where(mean > 0, mean, np.nan), color=colour)
