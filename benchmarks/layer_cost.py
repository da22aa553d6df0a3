"""What a Shakeout layer costs, over Dropout and the plain layer; and the machine's GEMM rate."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import caffe
import numpy as np
from caffe import layers

SHAPES = ((100, 4096, 10), (100, 784, 256), (64, 1024, 1024), (256, 4096, 4096))


def layer_net(folder: Path, batch: int, inputs: int, outputs: int, c: float | None) -> Any:
    """With c None: Dropout, then InnerProduct."""
    spec = caffe.NetSpec()
    spec.x = layers.Input(shape={"dim": [batch, inputs]})
    inner = {"num_output": outputs, "weight_filler": {"type": "xavier"}}
    if c is None:
        spec.y = layers.InnerProduct(layers.Dropout(spec.x), inner_product_param=inner)
    else:
        spec.y = layers.Shakeout(spec.x, shakeout_scale=c, inner_product_param=inner)
    path = folder / "layer.prototxt"
    path.write_text(f"force_backward: true\n{spec.to_proto()}")
    net = caffe.Net(path, caffe.TRAIN)
    random = np.random.default_rng(0)
    net.blobs["x"].data[...] = random.standard_normal((batch, inputs))
    net.blobs["y"].diff[...] = random.standard_normal((batch, outputs))
    return net


def pass_milliseconds(net: Any) -> float:
    last, began, passes = len(net.layers) - 1, time.perf_counter(), 0
    while passes < 2 or time.perf_counter() - began < 0.1:
        net.clear_param_diffs()
        # forward and backward would also fetch their results from a GPU.
        net._forward(0, last)
        net._backward(last, 0)
        passes += 1
    caffe.synchronize()
    return (time.perf_counter() - began) * 1000 / passes


def layer_costs(folder: Path, rounds: int) -> Iterator[dict[str, object]]:
    for shape in SHAPES:
        nets = [layer_net(folder, *shape, c) for c in (None, 0.1, 0)]
        times = [[pass_milliseconds(net) for net in nets] for _ in range(rounds + 1)][1:]
        plain, full, without_signs = map(statistics.median, zip(*times, strict=True))
        yield {
            **dict(zip(("batch", "inputs", "outputs"), shape, strict=True)),
            "dropout_and_plain_ms": round(plain, 3),
            "shakeout_ratio": round(full / plain, 2),
            "shakeout_c0_ratio": round(without_signs / plain, 2),
        }


def gemm_gigaflops(folder: Path) -> float:
    size = 1536
    net = layer_net(folder, size, size, size, 0)
    return 6 * size**3 / min(pass_milliseconds(net) for _ in range(5)) / 1e6
