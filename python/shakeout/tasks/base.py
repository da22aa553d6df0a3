"""What every task provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..errors import ShakeoutError

Answers = NDArray[Any]  # A row for each example.
# A metric as one number for each example. Their mean is its value, and their variance over their
# count is that of its value under a new draw of the examples (to first order).
Measured = NDArray[np.float64]


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    by_example: Callable[[Answers, NDArray[Any]], Measured]
    unit: str = ""
    sign: int = 1  # Times the value, lower is better.
    most: float = math.inf

    def __call__(self, answers: Answers, labels: NDArray[Any]) -> float:
        return float(self.by_example(answers, labels).mean())

    def number(self, value: float, sign: str = "") -> str:
        if self.unit:
            return f"{value:{sign}.2f}"
        return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}#.4g}"

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title


def by_name(*metrics: Metric) -> dict[str, Metric]:
    return {metric.name: metric for metric in metrics}


class Task(ABC):
    name: ClassVar[str]
    metrics: ClassVar[Mapping[str, Metric]]  # The first is the one that records call the error.
    has_labels: ClassVar[bool] = True

    @property
    def error(self) -> Metric:
        return next(iter(self.metrics.values()))

    @property
    def smooth(self) -> Metric:
        """The metric that every small change of an answer moves."""
        return self.metrics.get("log-loss", self.error)

    def metric(self, name: str) -> Metric:
        key = name.strip().lower().replace("_", "-")
        if key not in self.metrics:
            raise ShakeoutError(
                f"'{name}' is no metric for {self.name}: use one of {', '.join(self.metrics)}"
            )
        return self.metrics[key]

    def scores(self, answers: Answers, labels: NDArray[Any]) -> dict[str, float]:
        return {name: metric(answers, labels) for name, metric in self.metrics.items()}

    def default_metric(self, labels: NDArray[Any]) -> Metric:
        return self.error

    def loss(self, answers: Answers, labels: NDArray[Any], balanced: bool) -> float:
        """A smooth score, by which training on a table stops."""
        return self.error(answers, labels)

    def answers(self, outputs: NDArray[Any], examples: NDArray[Any]) -> Answers:
        """What the metrics need of a deploy net's outputs."""
        return outputs

    def targets(self, labels: NDArray[Any]) -> NDArray[Any]:
        """The training labels as the loss layer takes them."""
        return labels

    def strata(self, labels: NDArray[Any]) -> NDArray[Any]:
        """Numbered groups of examples, which every split keeps in proportion."""
        return labels

    @abstractmethod
    def output_count(self, shape: tuple[int, ...], classes: int) -> int: ...

    @abstractmethod
    def add_loss(self, spec: Any, output: Any, with_accuracy: bool) -> None:
        """Ends a training net's NetSpec."""

    def add_head(self, spec: Any, output: Any, labels: NDArray[Any] | None, evened: int) -> None:  # noqa: B027
        """Ends a deploy net's NetSpec. `labels` are the training labels, where they are known.
        Unless `evened` is 0, the net answers as if that many classes were equally common."""

    @abstractmethod
    def constant(self, examples: NDArray[Any], labels: NDArray[Any], outputs: int) -> NDArray[Any]:
        """The best output that ignores its input, learnt from these examples."""
