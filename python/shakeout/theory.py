"""The paper's Theorem 1: in a generalised linear model, Shakeout's noise adds a penalty to the
expected loss, and that penalty is close to an elastic net's.

`x` has an example in each row, and `w` a weight for each column.
"""

import itertools
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import caffe
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import ShakeoutError, look_up

Array = NDArray[np.float64]
MAX_ENUMERATED_FEATURES = 20


@dataclass(frozen=True)
class Family:
    log_partition: Callable[[Array], Array]
    curvature: Callable[[Array], Array]


FAMILIES = {
    "linear": Family(lambda eta: eta**2 / 2, np.ones_like),
    "logistic": Family(
        lambda eta: np.logaddexp(0, eta), lambda eta: (1 - np.tanh(eta / 2) ** 2) / 4
    ),
    "poisson": Family(np.exp, np.exp),
}


def checked(w: ArrayLike, x: ArrayLike, tau: float, c: float) -> tuple[Array, Array]:
    weights, examples = np.asarray(w, np.float64), np.asarray(x, np.float64)
    if examples.ndim != 2 or weights.shape != examples.shape[1:]:
        raise ShakeoutError(
            f"x must be examples × features and w features, not {examples.shape} and "
            f"{weights.shape}"
        )
    if not (0 <= tau < 1 and 0 <= c < np.inf):
        raise ShakeoutError("tau must be in [0, 1), and c at least 0")
    return weights, examples


def penalty(
    w: ArrayLike,
    x: ArrayLike,
    tau: float,
    c: float,
    family: str = "linear",
    *,
    constant: bool = True,
) -> float:
    """Equation 4. With `constant` it includes the term in c² that the paper leaves out, and is
    then exact for linear regression."""
    w, x = checked(w, x, tau, c)
    gamma_squared = look_up("family", family, FAMILIES).curvature(x @ w) @ x**2
    per_weight = w**2 / 2 + c * np.abs(w) + constant * (c * np.sign(w)) ** 2 / 2
    return float(tau / (1 - tau) * gamma_squared @ per_weight)


def exact_penalty(
    w: ArrayLike, x: ArrayLike, tau: float, c: float, family: str = "linear"
) -> float:
    """Equation 2, summed over every mask."""
    w, x = checked(w, x, tau, c)
    if len(w) > MAX_ENUMERATED_FEATURES:
        raise ShakeoutError(
            f"masks are enumerated for at most {MAX_ENUMERATED_FEATURES} features: use "
            "sampled_penalty"
        )
    log_partition = look_up("family", family, FAMILIES).log_partition
    kept = np.array(list(itertools.product((False, True), repeat=len(w))))
    chances = np.where(kept, 1 - tau, tau).prod(axis=1)
    noisy_weights = kept / (1 - tau) * (w + c * np.sign(w)) - c * np.sign(w)
    expected = sum(chances @ log_partition(noisy_weights @ example) for example in x)
    return float(expected - log_partition(x @ w).sum())


def sampled_penalty(
    w: ArrayLike,
    x: ArrayLike,
    tau: float,
    c: float,
    family: str = "linear",
    *,
    samples: int = 10_000,
    seed: int = 0,
) -> tuple[float, float]:
    """Equation 2 by sampling through Caffe's layer: the estimate and its standard error."""
    w, x = checked(w, x, tau, c)
    if samples < 2:
        raise ShakeoutError("samples must be at least 2")
    log_partition = look_up("family", family, FAMILIES).log_partition
    spec = caffe.NetSpec()
    spec.x = caffe.layers.Input(shape={"dim": list(x.shape)})
    spec.eta = caffe.layers.Shakeout(
        spec.x,
        dropout_ratio=tau,
        shakeout_scale=c,
        inner_product_param={"num_output": 1, "bias_term": False},
    )
    with caffe.log_to(os.devnull), tempfile.TemporaryDirectory() as folder:
        Path(folder, "net").write_text(str(spec.to_proto()))
        net = caffe.Net(Path(folder, "net"), caffe.TRAIN)
    net.params["eta"][0].data[0], net.blobs["x"].data[...] = w, x
    caffe.set_random_seed(seed)
    totals = np.array(
        [log_partition(net.forward()["eta"].astype(np.float64)).sum() for _ in range(samples)]
    )
    return float(totals.mean() - log_partition(x @ w).sum()), float(
        totals.std(ddof=1) / np.sqrt(samples)
    )


def fit_linear(x: ArrayLike, y: ArrayLike, tau: float, c: float) -> Array:
    """The w that minimises ½|y - x w|² plus equation 4, by coordinate descent."""
    w, x = checked(np.zeros(np.shape(x)[1:]), x, tau, c)
    gram, target, odds = x.T @ x, x.T @ np.asarray(y, np.float64), tau / (1 - tau)
    for _ in range(100_000):
        before = w.copy()
        for j in np.flatnonzero(gram.diagonal()):
            alone = w[j] + (target[j] - gram[j] @ w) / gram[j, j]
            w[j] = np.sign(alone) * max(abs(alone) - c * odds, 0) / (1 + odds)
        if np.abs(w - before).max() <= 1e-12 * np.abs(w).max():
            return w
    raise ShakeoutError(
        "the fit did not converge: the features are nearly collinear, or not finite"
    )
