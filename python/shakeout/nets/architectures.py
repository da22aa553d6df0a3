"""The paper's four nets, with the settings that they train with unless told otherwise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from .stack import Stack

PIXEL_SCALE = 1 / 255


def autoencoder(net: Stack, outputs: int) -> None:
    net.dense("encode", 256, noisy=True)
    net.tanh("tanh")
    net.dense("decode", outputs)


def fc4096(net: Stack, outputs: int) -> None:
    net.dense("fc1", 4096)
    net.relu("relu1")
    net.dense("fc2", outputs, noisy=True)


def lenet(net: Stack, outputs: int) -> None:
    for number, channels in ((1, 20), (2, 50)):
        net.convolution(f"conv{number}", channels)
        net.relu(f"relu{number}")
        net.pool(f"pool{number}", "MAX", 2)
    net.dense("fc1", 500)
    net.relu("relu3")
    net.dense("fc2", outputs, noisy=True)


def cifar80sec(net: Stack, outputs: int) -> None:
    net.convolution("conv1", 32, pad=2, std=0.0001)
    net.pool("pool1", "MAX", 3)
    net.relu("relu1")
    for number, channels in ((2, 32), (3, 64)):
        net.convolution(f"conv{number}", channels, pad=2, std=0.01)
        net.relu(f"relu{number}")
        net.pool(f"pool{number}", "AVE", 3)
    dense_decay = 0.03 / 0.004  # cuda-convnet's decay for these, over that of the convolutions.
    net.dense("fc1", 64, std=0.1, decay=dense_decay)
    net.relu("relu4")
    net.dense("fc2", outputs, noisy=True, std=0.1, decay=dense_decay)


@dataclass(frozen=True)
class Architecture:
    name: str
    build: Callable[[Stack, int], None]
    data: str  # The paper's.
    learning_rate: float
    weight_decay: float
    c: float
    epochs: int
    iteration_range: tuple[int, int] = (1, 2**31 - 1)
    policy: Literal["step", "poly"] = "step"
    noisy_layer: str = "fc2"
    reconstructs: bool = False
    subtracts_mean: bool = False  # Otherwise pixels are scaled to [0, 1].


ARCHITECTURES = {
    net.name: net
    for net in (
        Architecture("autoencoder", autoencoder, "mnist", learning_rate=0.01, weight_decay=0.01,
                     c=0.5, epochs=16, iteration_range=(8_000, 8_000), policy="poly",
                     noisy_layer="encode", reconstructs=True),
        Architecture("fc4096", fc4096, "mnist", learning_rate=0.1, weight_decay=5e-4,
                     c=0.01, epochs=60, iteration_range=(1_500, 12_000)),
        Architecture("lenet", lenet, "mnist", learning_rate=0.03, weight_decay=5e-4,
                     c=0.01, epochs=60, iteration_range=(6_000, 12_000)),
        Architecture("cifar80sec", cifar80sec, "cifar10", learning_rate=0.001, weight_decay=0.004,
                     c=0.03, epochs=150, subtracts_mean=True),
    )
}  # fmt: skip
