"""A chain of layers, built through NetSpec."""

from typing import Any

from caffe import layers, params

from ..graph import INPUT_NOISE


class Stack:
    """Dropout layers mark the places for noise, which the method then rewrites. So layers with
    weights are named alike under every method, and weights move freely."""

    def __init__(self, spec: Any) -> None:
        self.spec = spec
        self.marks = 0
        self.top = spec.data

    def add(self, name: str, layer: Any) -> None:
        self.spec[name] = self.top = layer

    def convolution(
        self, name: str, channels: int, *, pad: int = 0, std: float | None = None
    ) -> None:
        window = {"kernel_size": 5, **({"pad": pad} if pad else {})}
        self.add(name, layers.Convolution(
            self.top, param=rates(), num_output=channels, weight_filler=filler(std), **window
        ))  # fmt: skip

    def dense(
        self,
        name: str,
        units: int,
        *,
        noisy: bool = False,
        std: float | None = None,
        decay: float = 1,
    ) -> None:
        """With `noisy`, the method's noise acts on this layer's input."""
        if noisy:
            self.marks += 1
            in_place = self.top is not self.spec.data  # The data may also be the target.
            mark = "noise" if self.marks == 1 else f"noise{self.marks}"
            self.add(mark, layers.Dropout(self.top, in_place=in_place))
        inner = {"num_output": units, "weight_filler": filler(std)}
        self.add(name, layers.InnerProduct(self.top, param=rates(decay), inner_product_param=inner))

    def mark_input(self) -> None:
        self.add(INPUT_NOISE, layers.Dropout(self.top))

    def relu(self, name: str) -> None:
        self.add(name, layers.ReLU(self.top, in_place=True))

    def tanh(self, name: str) -> None:
        self.add(name, layers.TanH(self.top, in_place=True))

    def pool(self, name: str, method: str, size: int) -> None:
        pool = getattr(params.Pooling, method)
        self.add(name, layers.Pooling(self.top, pool=pool, kernel_size=size, stride=2))


def filler(std: float | None) -> dict[str, Any]:
    return {"type": "xavier"} if std is None else {"type": "gaussian", "std": std}


def rates(decay: float = 1) -> list[dict[str, float]]:
    return [{"lr_mult": 1, "decay_mult": decay}, {"lr_mult": 2, "decay_mult": 0}]
