"""A chain of layers, built through NetSpec."""

from typing import Any

from caffe import layers, params

from ..description import Regulariser


class Stack:
    """Layers with weights are named alike under every method, so that weights move freely."""

    def __init__(self, spec: Any, noise: Regulariser) -> None:
        self.spec = spec
        self.noise = noise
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
        noise = self.noise
        kind, extra = layers.InnerProduct, {}
        if noisy and noise.method == "dropout":
            in_place = self.top is not self.spec.data  # The data may also be the target.
            self.add("noise", layers.Dropout(self.top, dropout_ratio=noise.tau, in_place=in_place))
        elif noisy and noise.method == "shakeout":
            kind = layers.Shakeout
            extra = {
                "dropout_ratio": noise.tau,
                "shakeout_scale": noise.c,
                "tanh_smooth_scale": noise.k,
                "operate_layer_type": "InnerProduct",
            }
        inner = {"num_output": units, "weight_filler": filler(std)}
        self.add(name, kind(self.top, param=rates(decay), inner_product_param=inner, **extra))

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
