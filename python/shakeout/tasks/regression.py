"""A number. The net learns it standardised, and its deploy form answers in the given units."""

from typing import Any

import numpy as np
from caffe import layers
from numpy.typing import NDArray

from .base import Answers, Measured, Metric, Task, by_name

MOST_STRATA = 20
SMALLEST_STRATUM = 10


def root_squares(answers: Answers, labels: NDArray[Any]) -> Measured:
    squares: Measured = np.square(answers[:, 0].astype(np.float64) - labels)
    root = float(np.sqrt(squares.mean()))
    return (squares / root + root) / 2 if root else squares


def centre_and_spread(labels: NDArray[Any]) -> tuple[float, float]:
    return float(labels.mean()), float(labels.std())


class Regression(Task):
    name = "regression"
    metrics = by_name(Metric("rmse", "RMSE", root_squares))

    def targets(self, labels: NDArray[Any]) -> NDArray[Any]:
        centre, spread = centre_and_spread(labels)
        standardised: NDArray[Any] = (labels - centre) / (spread or 1)
        return standardised

    def strata(self, labels: NDArray[Any]) -> NDArray[Any]:
        count = min(MOST_STRATA, max(1, len(labels) // SMALLEST_STRATUM))
        ranks = np.argsort(np.argsort(labels, kind="stable"))
        strata: NDArray[Any] = ranks * count // len(labels)
        return strata

    def output_count(self, shape: tuple[int, ...], classes: int) -> int:
        return 1

    def add_loss(self, spec: Any, output: Any, with_accuracy: bool) -> None:
        spec.loss = layers.EuclideanLoss(output, spec.label)

    def add_head(self, spec: Any, output: Any, labels: NDArray[Any] | None, evened: int) -> None:
        centre, spread = (0, 1) if labels is None else centre_and_spread(labels)
        spec.prediction = layers.Power(output, scale=spread, shift=centre)

    def constant(self, examples: NDArray[Any], labels: NDArray[Any], outputs: int) -> NDArray[Any]:
        return np.array([labels.mean()])
