"""Theorem 1, checked on made-up data against every mask and against the real layer."""

import numpy as np

from .. import theory
from ..description import RunSpec
from ..report.csv_text import as_csv
from ..training import Sweeper
from .experiment import Files, Scope

TAU = 0.5
CS = (0, 0.03, 0.1, 0.3)
WEIGHT_SIZES = np.geomspace(0.01, 1, 13).tolist()
PATH_CS = np.geomspace(0.003, 3, 60).tolist()


class Theorem:
    accepts = ()

    def planned(self, scope: Scope, sweeper: Sweeper) -> list[RunSpec]:
        return []

    def run(self, scope: Scope, sweeper: Sweeper) -> Files:
        from ..report.theory_figures import approximation_png, paths_png  # Slow to import.

        random = np.random.RandomState(0)
        x, direction = random.standard_normal((50, 10)), random.standard_normal(10) / np.sqrt(10)
        rows, errors = [], {}
        for family in theory.FAMILIES:
            by_c = errors[family] = {float(c): list[float]() for c in CS}
            for c in by_c:
                for size in WEIGHT_SIZES:
                    problem = (size * direction, x, TAU, c, family)
                    approximate, exact = theory.penalty(*problem), theory.exact_penalty(*problem)
                    by_c[c].append(round(100 * (approximate / exact - 1), 6))
                    rows.append(
                        (
                            family,
                            c,
                            size,
                            approximate,
                            exact,
                            *theory.sampled_penalty(*problem, samples=2_000),
                        )
                    )
        header = (
            "family",
            "c",
            "weight_size",
            "equation_4",
            "all_masks",
            "sampled",
            "standard_error",
        )
        return {
            "theory.csv": as_csv(header, rows),
            "theory-approximation.png": approximation_png(WEIGHT_SIZES, errors),
            "theory-paths.png": paths_png(PATH_CS, coefficient_paths(random)),
        }


def coefficient_paths(random: np.random.RandomState) -> dict[str, theory.Array]:
    """The elastic net gets the strengths that Shakeout gives a feature of average scale."""
    from sklearn.linear_model import ElasticNet

    x = random.standard_normal((200, 6)) * [2, 0.5, 1, 2, 0.5, 1]
    y = x @ [1, 2, -1.5, -0.3, 0.6, 0] + random.standard_normal(200)
    ridge = TAU / (1 - TAU) * np.mean(x**2)
    nets = (
        ElasticNet(ridge * (1 + c), l1_ratio=c / (1 + c), fit_intercept=False, tol=1e-10)
        for c in PATH_CS
    )
    return {
        "Shakeout (τ = 0.5)": np.array([theory.fit_linear(x, y, TAU, c) for c in PATH_CS]),
        "Elastic net": np.array([net.fit(x, y).coef_ for net in nets]),
    }
