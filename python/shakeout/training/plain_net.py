"""A table's trained `mlp` as plain arrays, which pickle, and answer without Caffe."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..data import Examples
from ..data.encoding import Encoding
from ..graph import weight_layers
from ..nets.embedding import ROWS_AT_ONCE, Embedding
from ..record import RunRecord
from ..tasks.regression import centre_and_spread
from .fitting import Fit


@dataclass(frozen=True, eq=False)
class PlainNet:
    """It computes in double precision, so that a row's answer does not depend on its batch."""

    record: RunRecord
    encoding: Encoding
    embedding: Embedding
    layers: tuple[tuple[NDArray[np.float32], ...], ...]  # Each one's weights and biases.
    centre_and_spread: tuple[float, float] | None  # Of a regression's output.

    @classmethod
    def of(cls, fit: Fit) -> Self | None:
        """None for a run that diverged."""
        if not (fit.model and fit.model.encoding and fit.plan and fit.plan.embedding):
            return None
        net, trained_on = fit.model.net, fit.plan.trained_on
        assert trained_on is not None
        is_regression = not fit.record.spec.data.classes
        return cls(
            fit.record,
            fit.model.encoding,
            fit.plan.embedding,
            tuple(tuple(b.data.copy() for b in net.params[name]) for name in weight_layers(net)),
            centre_and_spread(trained_on.labels) if is_regression else None,
        )

    def outputs(self, table: Examples) -> NDArray[np.float64]:
        starts = range(0, len(table), ROWS_AT_ONCE)
        return np.concatenate([self._forward(table[n : n + ROWS_AT_ONCE]) for n in starts])

    def _forward(self, table: Examples) -> NDArray[np.float64]:
        values: NDArray[Any]
        values = self.embedding.apply(self.encoding.encode(table, np.float64).images)[:, :, 0, 0]
        for number, (weights, biases) in enumerate(self.layers):
            values = (np.maximum(values, 0) if number else values) @ weights.T + biases
        if self.centre_and_spread:
            centre, spread = self.centre_and_spread
            return np.asarray(centre + spread * values, np.float64)
        values = np.exp(values - values.max(axis=1, keepdims=True))
        return np.asarray(values / values.sum(axis=1, keepdims=True))
