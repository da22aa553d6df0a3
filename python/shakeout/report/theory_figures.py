"""Theorem 1: how good its approximation is, and the paths that its penalty gives."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from .style import new_figure, png


def approximation_png(
    scales: Sequence[float], errors: Mapping[str, Mapping[float, Sequence[float]]]
) -> bytes:
    """Relative errors in percent, for each family and each c."""
    figure = new_figure("Equation 4 with its constant term, against all masks (τ = 0.5)", 11, 3.6)
    grid = figure.subplots(1, len(errors), sharey=True)
    for axes, (family, by_c) in zip(grid, errors.items(), strict=True):
        for c, values in by_c.items():
            axes.semilogx(scales, values, label=f"c = {c:g}")
        axes.set(title=family, xlabel="size of the weights")
    grid[0].set_ylabel("error of the penalty (%)")
    grid[0].legend(frameon=False)
    return png(figure)


def paths_png(cs: Sequence[float], paths: Mapping[str, NDArray[np.float64]]) -> bytes:
    figure = new_figure("Coefficients of a linear regression whose features differ in scale", 10)
    grid = figure.subplots(1, len(paths), sharey=True)
    for axes, (name, path) in zip(grid, paths.items(), strict=True):
        axes.semilogx(cs, path)
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set(title=name, xlabel="c")
    grid[0].set_ylabel("coefficient")
    return png(figure)
