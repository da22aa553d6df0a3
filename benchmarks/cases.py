"""The nets to time, as prototxt that every implementation reads."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import caffe
import numpy as np
from caffe import layers, params

from shakeout import load_dataset, nets
from shakeout.data import SOURCES, Examples
from shakeout.data.databases import write_lmdb, write_mean

XAVIER = {"type": "xavier"}


def weight_layer(kind: str, x: Any, shakeout: bool, **inner: Any) -> Any:
    field = "inner_product_param" if kind == "InnerProduct" else "convolution_param"
    layer = getattr(layers, "Shakeout" if shakeout else kind)
    noise = {"shakeout_scale": 0.001} if shakeout else {}
    return layer(x, **{field: {"weight_filler": XAVIER, **inner}}, **noise)


def conv(x: Any, channels: int, kernel: int, shakeout: bool = False, **window: Any) -> Any:
    window.setdefault("pad", kernel // 2)
    return weight_layer(
        "Convolution", x, shakeout, num_output=channels, kernel_size=kernel, **window
    )


def dense(x: Any, units: int, shakeout: bool = False) -> Any:
    return weight_layer("InnerProduct", x, shakeout, num_output=units)


def relu(x: Any) -> Any:
    return layers.ReLU(x, in_place=True)


def pool(x: Any, size: int = 2) -> Any:
    return layers.Pooling(x, pool=params.Pooling.MAX, kernel_size=size, stride=2)


def average(x: Any) -> Any:
    return layers.Pooling(x, pool=params.Pooling.AVE, global_pooling=True)


def normalized(x: Any) -> Any:
    return layers.Scale(layers.BatchNorm(x, in_place=True), bias_term=True, in_place=True)


def odd_3x3(x: Any) -> Any:
    for channels in (27, 45, 91):
        x = pool(relu(conv(relu(conv(x, channels, 3)), channels, 3)))
    return dense(relu(dense(x, 133)), 10, shakeout=True)


def strided_1x1(x: Any) -> Any:
    for channels in (48, 96, 192):
        x = relu(conv(relu(conv(x, channels, 3, stride=2)), channels, 1))
    return dense(average(x), 10, shakeout=True)


def residual(x: Any) -> Any:
    x = relu(normalized(conv(x, 16, 3, bias_term=False)))
    for channels, stride in ((16, 1), (32, 2), (64, 2)):
        y = relu(normalized(conv(x, channels, 3, stride=stride, bias_term=False)))
        y = normalized(conv(y, channels, 3, bias_term=False))
        x = relu(layers.Eltwise(y, x if stride == 1 else conv(x, channels, 1, stride=stride)))
    return dense(average(x), 10, shakeout=True)


def wide_shakeout(x: Any) -> Any:
    x = relu(dense(x, 2048))
    return dense(relu(dense(x, 2048, shakeout=True)), 10, shakeout=True)


def shakeout_convolutions(x: Any) -> Any:
    x = pool(relu(conv(x, 32, 3)))
    x = pool(relu(conv(x, 64, 3, shakeout=True)))
    return dense(pool(relu(conv(x, 64, 5, shakeout=True))), 10)


def alexnet(x: Any) -> Any:
    lrn = {"local_size": 5, "alpha": 1e-4, "beta": 0.75}
    x = pool(layers.LRN(relu(conv(x, 96, 11, stride=4, pad=0)), **lrn), 3)
    x = pool(layers.LRN(relu(conv(x, 256, 5, group=2)), **lrn), 3)
    x = pool(relu(conv(relu(conv(relu(conv(x, 384, 3)), 384, 3, group=2)), 256, 3, group=2)), 3)
    x = relu(dense(relu(dense(x, 4096)), 4096, shakeout=True))
    return dense(x, 1000, shakeout=True)


@dataclass(frozen=True)
class Case:
    name: str
    batch: int
    image: tuple[int, int, int]
    build: Callable[[Any], Any] | None = None  # None for the paper's nets.

    def examples(self) -> Examples:
        if self.image == (1, 28, 28):
            return load_dataset("digits").train
        random, count = np.random.default_rng(0), self.batch * 8
        images = random.integers(0, 256, (count, *self.image), np.uint8)
        return Examples(images, random.integers(0, 10, count, np.uint8))

    def training_net(self, feed: nets.Feed) -> Any:
        if self.build is None:
            net = nets.ARCHITECTURES[self.name]
            regulariser = nets.choose_regulariser(net, "shakeout")
            return nets.NetPlan(net, regulariser, SOURCES[net.data].spec).training_net(feed)
        spec = caffe.NetSpec()
        spec.data, spec.label = layers.Data(
            source=str(feed.train), backend=params.Data.LMDB, batch_size=self.batch, shuffle=True,
            transform_param={"scale": 1 / 255}, ntop=2,
        )  # fmt: skip
        spec.loss = layers.SoftmaxWithLoss(self.build(spec.data), spec.label)
        return spec.to_proto()

    def write(self, folder: Path) -> None:
        examples = self.examples()
        feed = nets.Feed(folder / "lmdb", folder / "mean.binaryproto", self.batch)
        write_lmdb(examples, feed.train)
        write_mean(examples, feed.mean)
        np.savez(folder / "examples.npz", images=examples.images, labels=examples.labels)
        net = self.training_net(feed)
        net.layer[0].ClearField("include")
        (folder / "net.prototxt").write_text(str(net))
        (folder / "solver.prototxt").write_text(
            f'net: "{folder / "net.prototxt"}" lr_policy: "fixed" base_lr: 0.001 momentum: 0.9 '
            "weight_decay: 0.0005 random_seed: 1"
        )


MNIST, CIFAR, IMAGENET = (1, 28, 28), (3, 32, 32), (3, 227, 227)
PAPER = [
    Case("autoencoder", 100, MNIST),
    Case("fc4096", 100, MNIST),
    Case("lenet", 100, MNIST),
    Case("cifar80sec", 100, CIFAR),
]
OTHERS = [
    Case("odd-3x3", 37, (3, 36, 36), odd_3x3),
    Case("strided-1x1", 50, (3, 48, 48), strided_1x1),
    Case("residual", 64, CIFAR, residual),
    Case("wide-shakeout", 128, CIFAR, wide_shakeout),
    Case("shakeout-convolutions", 64, CIFAR, shakeout_convolutions),
    Case("alexnet-batch-1", 1, IMAGENET, alexnet),
    Case("alexnet-batch-32", 32, IMAGENET, alexnet),
]
