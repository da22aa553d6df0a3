"""The training net, the deploy net and the solver, as Caffe's messages."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import caffe
from caffe import layers, params
from caffe.proto import caffe_pb2

from ..data.sources import Source
from ..record import Noise, Schedule
from .architectures import PIXEL_SCALE, Architecture
from .stack import Stack

TEST_BATCH_SIZE = 100


@dataclass(frozen=True)
class Feed:
    """Where a training net's examples come from."""

    train: Path
    mean: Path
    batch_size: int
    test: Path | None = None
    order_seed: int | None = None


def add_body(spec: Any, net: Architecture, noise: Noise, source: Source) -> Any:
    stack = Stack(spec, noise)
    net.build(stack, math.prod(source.image_shape) if net.reconstructs else source.classes)
    return stack.top


def finished(spec: Any, net: Architecture, noise: Noise) -> Any:
    message = spec.to_proto()
    message.name = f"{net.name}_{noise.method}"
    return message


def with_data(net: Architecture, mean: Path, phase: int, **data_param: Any) -> Any:
    spec = caffe.NetSpec()
    tops = layers.Data(
        include={"phase": phase},
        transform_param={"mean_file": str(mean)} if net.subtracts_mean else {"scale": PIXEL_SCALE},
        data_param={"backend": params.Data.LMDB, **data_param},
        ntop=1 if net.reconstructs else 2,
    )
    if net.reconstructs:
        spec.data = tops
    else:
        spec.data, spec.label = tops
    return spec


def training_net(net: Architecture, noise: Noise, source: Source, feed: Feed) -> Any:
    order = {"shuffle": True} | (
        {} if feed.order_seed is None else {"shuffle_seed": feed.order_seed}
    )
    spec = with_data(
        net, feed.mean, caffe.TRAIN, source=str(feed.train), batch_size=feed.batch_size, **order
    )
    output = add_body(spec, net, noise, source)
    if net.reconstructs:
        spec.loss = layers.EuclideanLoss(output, spec.data)
    else:
        spec.loss = layers.SoftmaxWithLoss(output, spec.label)
        if feed.test:
            spec.accuracy = layers.Accuracy(output, spec.label, include={"phase": caffe.TEST})
    message = finished(spec, net, noise)
    if feed.test:  # One NetSpec cannot hold two layers with the same tops.
        test = with_data(
            net, feed.mean, caffe.TEST, source=str(feed.test), batch_size=TEST_BATCH_SIZE
        )
        message.layer.insert(1, test.to_proto().layer[0])
    return message


def deploy_net(net: Architecture, noise: Noise, source: Source) -> Any:
    spec = caffe.NetSpec()
    spec.data = layers.Input(shape={"dim": [TEST_BATCH_SIZE, *source.image_shape]})
    output = add_body(spec, net, noise, source)
    if not net.reconstructs:
        spec.prob = layers.Softmax(output)
    return finished(spec, net, noise)


def solver(schedule: Schedule, net_file: Path, snapshot_prefix: Path, **fields: Any) -> Any:
    policy: dict[str, Any] = {"lr_policy": "poly", "power": 2}
    if schedule.policy == "step":
        drop = math.ceil(schedule.iterations * 2 / 3)
        policy = {"lr_policy": "multistep", "gamma": 0.1, "stepvalue": [drop]}
    return caffe_pb2.SolverParameter(
        net=str(net_file),
        snapshot_prefix=str(snapshot_prefix),
        solver_mode=caffe_pb2.SolverParameter.CPU,
        max_iter=schedule.iterations,
        base_lr=schedule.learning_rate,
        momentum=schedule.momentum,
        weight_decay=schedule.weight_decay,
        **policy,
        **fields,
    )
