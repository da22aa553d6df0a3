"""Soft weight sharing (Nowlan and Hinton, 1992): the weights' prior is a mixture of Gaussians,
which is learnt along with them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph import weight_layers
from ._base import Method, Setting, Values

COMPONENTS = 4
MIN_VARIANCE = 1e-4  # A narrower component would pull harder than SGD can follow.
LEARNING_RATE = 0.02


class MixturePrior:
    """`moments[j]` holds the running means of r, r w and r w² for component j, with r its share
    of each weight. Updating them is stepwise EM."""

    def __init__(self, moments: Sequence[float]) -> None:
        self.moments = np.array(moments, np.float64).reshape(-1, 3)

    @classmethod
    def spanning(cls, weights: NDArray[np.float32]) -> "MixturePrior":
        spread = float(weights.std())
        means = np.linspace(-1.5, 1.5, COMPONENTS) * spread
        moments = np.stack([np.ones(COMPONENTS), means, means**2 + spread**2], axis=1)
        return cls((moments / COMPONENTS).ravel().tolist())

    def components(self) -> tuple[NDArray[np.float64], ...]:
        """Their shares, means and variances."""
        shares = np.maximum(self.moments[:, 0], 1e-12)
        means = self.moments[:, 1] / shares
        return shares, means, np.maximum(self.moments[:, 2] / shares - means**2, MIN_VARIANCE)

    def step(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """The gradient of -Σ log p(w). Then moves the mixture towards these weights."""
        shares, means, variances = self.components()
        constants = np.log(shares / np.sqrt(variances)) - means**2 / (2 * variances)
        polynomials = np.stack([constants, means / variances, -0.5 / variances], axis=1).astype(
            np.float32
        )
        powers = np.stack([np.ones_like(weights), weights, weights * weights])
        share_of = polynomials @ powers
        share_of -= share_of.max(axis=0)
        np.exp(np.maximum(share_of, -60, out=share_of), out=share_of)  # Stays clear of denormals.
        share_of /= share_of.sum(axis=0)
        linear, quadratic = polynomials[:, 1:].T @ share_of
        self.moments += LEARNING_RATE * (share_of @ powers.T / len(weights) - self.moments)
        gradient: NDArray[np.float32] = -(linear + 2 * quadratic * weights)
        return gradient


class SoftWeightSharing(Method):
    def attach(
        self, solver: Any, values: Values, state: Sequence[float]
    ) -> Callable[[], Sequence[float]]:
        """Adds the prior's gradient in every step. Without a state, it starts from the weights."""
        blobs = [solver.net.params[name][0] for name in weight_layers(solver.net)]
        ends = np.cumsum([blob.count for blob in blobs])[:-1]

        def weights() -> NDArray[np.float32]:
            return np.concatenate([blob.data.ravel() for blob in blobs])

        def add_gradient() -> None:
            with np.errstate(all="ignore"):  # Divergence is reported by the solver.
                gradient = values["prior"] * prior.step(weights())
                for blob, part in zip(blobs, np.split(gradient, ends), strict=True):
                    blob.diff[...] += part.reshape(blob.shape)

        prior = MixturePrior(state) if state else MixturePrior.spanning(weights())
        solver.add_callback(lambda: None, add_gradient)
        return lambda: prior.moments.ravel().tolist()


PRIOR = Setting("prior", 1e-6, centre=lambda scale: 3e-6 * scale.scarcity)
METHOD = SoftWeightSharing(
    "soft-weight-sharing", "soft weight sharing", "#E69F00", place=7, settings=(PRIOR,)
)
