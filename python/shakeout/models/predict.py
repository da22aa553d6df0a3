"""A trained run's answers for new examples."""

import os
from dataclasses import dataclass
from pathlib import Path

import caffe
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..data.formats import read_examples
from ..data.own import conformed
from ..data.raw import from_arrays
from ..errors import ShakeoutError
from ..files import StrPath
from ..report.csv_text import as_csv
from ..training.evaluation import Evaluator


@dataclass(frozen=True)
class Prediction:
    """`probabilities` has a row for each example and a column for each class. `spread`, of the
    same shape, is their standard deviation over the noisy passes, where those were asked for."""

    examples: tuple[str, ...]
    classes: tuple[str, ...]
    probabilities: NDArray[np.float64]
    spread: NDArray[np.float64] | None

    @property
    def labels(self) -> list[str]:
        return [self.classes[best] for best in self.probabilities.argmax(axis=1)]

    def csv(self) -> str:
        header = ["example", "prediction", *(f"p({name})" for name in self.classes)]
        numbers = self.probabilities
        if self.spread is not None:
            header += [f"std({name})" for name in self.classes]
            numbers = np.hstack([numbers, self.spread])
        rows = zip(self.examples, self.labels, numbers, strict=True)
        return as_csv(header, ([name, label, *values.tolist()] for name, label, values in rows))


def predict(
    run: StrPath, data: StrPath | ArrayLike, *, samples: int | None = None, seed: int = 0
) -> Prediction:
    """With `samples`, averages that many passes with the run's noise on. Labels are not needed."""
    if samples is not None and samples < 2:
        raise ShakeoutError("samples must be at least 2, to have a spread")
    evaluator = Evaluator.of_run(run, noisy=samples is not None)
    trained_on = evaluator.spec.data
    if evaluator.reconstructs:
        raise ShakeoutError(f"{run} is an autoencoder, which predicts no class")
    if isinstance(data, str | os.PathLike):
        raw = conformed(
            read_examples(Path(data), None, trained_on.columns, labelled=False)[0], trained_on, data
        )
    else:
        raw = conformed(from_arrays(data, None), trained_on, "the array")
    names = raw.names or tuple(str(row + 1) for row in range(len(raw.values)))

    caffe.set_random_seed(seed % 2**32)
    mean = evaluator.outputs(raw.values).astype(np.float64)
    squares = np.zeros_like(mean)
    for count in range(2, (samples or 1) + 1):  # Welford's update.
        change = evaluator.outputs(raw.values) - mean
        mean += change / count
        squares += change**2 * (count - 1) / count
    finite = np.isfinite(mean).all(axis=1)
    if not finite.all():
        raise ShakeoutError(
            f"example {names[finite.argmin()]} is so far out of range that it has no answer"
        )
    return Prediction(
        names, trained_on.classes, mean, np.sqrt(squares / (samples - 1)) if samples else None
    )
