"""The image itself, as an autoencoder gives it back. An answer is an image's error."""

import math
from typing import Any

import numpy as np
from caffe import layers
from numpy.typing import NDArray

from .base import Answers, Metric, Task, by_name

PIXEL_SCALE = 1 / 255


class Reconstruction(Task):
    name = "reconstruction"
    metrics = by_name(Metric("error", "error", lambda answers, _: 100 * answers[:, 0], "%"))
    has_labels = False

    def answers(self, outputs: NDArray[Any], examples: NDArray[Any]) -> Answers:
        pixels = examples.reshape(outputs.shape) * PIXEL_SCALE
        errors: Answers = np.square(outputs - pixels).mean(axis=1, keepdims=True)
        return errors

    def output_count(self, shape: tuple[int, ...], classes: int) -> int:
        return math.prod(shape)

    def add_loss(self, spec: Any, output: Any, with_accuracy: bool) -> None:
        spec.loss = layers.EuclideanLoss(output, spec.data)

    def constant(self, examples: NDArray[Any], labels: NDArray[Any], outputs: int) -> NDArray[Any]:
        mean: NDArray[Any] = examples.mean(axis=0).ravel() * PIXEL_SCALE
        return mean
