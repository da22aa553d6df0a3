"""The comparison's figure: errors, learning curves and weight distributions."""

import io
import statistics
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..record import RunRecord
from .summary import by_noise, finished_errors

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = {"bp": "#666666", "dropout": "#0072B2", "shakeout": "#D55E00"}
NAMES = {"bp": "BP", "dropout": "Dropout", "shakeout": "Shakeout"}


def comparison_png(records: Sequence[RunRecord]) -> bytes:
    spec = records[0].spec
    unit = "100 × squared error per pixel" if spec.net == "autoencoder" else "error (%)"
    figure = Figure(figsize=(12, 3.9), layout="constrained")
    figure.suptitle(f"{spec.net} trained on {spec.size:,} examples of {spec.data}")
    errors, curves, weights = figure.subplots(1, 3, width_ratios=(2, 3, 3))
    groups = by_noise(records)
    for place, (noise, group) in enumerate(groups.items()):
        finished = [record for record in group if record.divergence is None]
        lost = f" ({len(group) - len(finished)} diverged)" if finished != group else ""
        colour = COLOURS[noise.method]
        curves.plot([], [], color=colour, label=f"{noise}{lost}")
        if finished:
            draw_errors(errors, place, finished, colour)
            draw_curve(curves, finished, colour)
            draw_weights(weights, finished, colour)

    errors.set_xticks(range(len(groups)), [NAMES[noise.method] for noise in groups])
    errors.set(title="Test: each run, and the mean", ylabel=unit, xlim=(-0.5, len(groups) - 0.5))
    curves.set(title="Validation, mean of the runs", xlabel="iteration", ylabel=unit)
    curves.legend(frameon=False)
    weights.set(title="Weights that the noise acts on", xlabel="weight", ylabel="density")
    for axes in (errors, curves, weights):
        axes.spines[["top", "right"]].set_visible(False)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=120)
    return png.getvalue()


def draw_errors(axes: Axes, place: int, records: Sequence[RunRecord], colour: str) -> None:
    errors = finished_errors(records)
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
