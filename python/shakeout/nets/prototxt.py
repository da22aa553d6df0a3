"""The training net, the deploy net and the solver, as Caffe's messages."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import caffe
import numpy as np
from caffe import layers, params
from caffe.proto import caffe_pb2
from numpy.typing import NDArray

from ..data import Examples, mean_image
from ..description import DataSpec, Regulariser, Schedule
from .architectures import PIXEL_SCALE, Architecture
from .custom import body_layers
from .stack import Stack

TEST_BATCH_SIZE = 100
CENTRE, SCALE, PIXELS, BODY = "input/centre", "input/scale", "input/pixels", "body/scores"


@dataclass(frozen=True)
class Feed:
    """Where a training net's examples come from."""

    train: Path
    mean: Path
    batch_size: int
    test: Path | None = None
    order_seed: int | None = None


@dataclass(frozen=True)
class NetPlan:
    """With `trained_on`, the deploy net takes raw values and preprocesses them itself."""

    architecture: Architecture
    regulariser: Regulariser
    data: DataSpec
    trained_on: Examples | None = None

    def training_net(self, feed: Feed) -> Any:
        seed = {} if feed.order_seed is None else {"shuffle_seed": feed.order_seed}
        spec = self.with_data(feed.train, feed, caffe.TRAIN, feed.batch_size, shuffle=True, **seed)
        output = self.add_body(spec, preprocess=self.data.kind == "features")
        if self.architecture.reconstructs:
            spec.loss = layers.EuclideanLoss(output, spec.data)
        else:
            spec.loss = layers.SoftmaxWithLoss(output, spec.label)
            if feed.test:
                spec.accuracy = layers.Accuracy(output, spec.label, include={"phase": caffe.TEST})
        message = self.finished(spec)
        if feed.test:  # One NetSpec cannot hold two layers with the same tops.
            test = self.with_data(feed.test, feed, caffe.TEST, TEST_BATCH_SIZE)
            message.layer.insert(1, test.to_proto().layer[0])
        return message

    def deploy_net(self) -> Any:
        spec = caffe.NetSpec()
        spec.data = layers.Input(shape={"dim": [TEST_BATCH_SIZE, *self.data.shape]})
        output = self.add_body(spec, preprocess=self.trained_on is not None)
        if not self.architecture.reconstructs:
            spec.prob = layers.Softmax(output)
        return self.finished(spec)

    def with_data(self, lmdb: Path, feed: Feed, phase: int, batch_size: int, **order: Any) -> Any:
        transform: dict[str, Any] = {}
        if self.data.kind == "pixels":
            centred = self.architecture.subtracts_mean
            transform = {"mean_file": str(feed.mean)} if centred else {"scale": PIXEL_SCALE}
        spec = caffe.NetSpec()
        tops = layers.Data(
            include={"phase": phase},
            transform_param=transform,
            data_param={
                "backend": params.Data.LMDB,
                "source": str(lmdb),
                "batch_size": batch_size,
                **order,
            },
            ntop=1 if self.architecture.reconstructs else 2,
        )
        if self.architecture.reconstructs:
            spec.data = tops
        else:
            spec.data, spec.label = tops
        return spec

    def add_body(self, spec: Any, preprocess: bool) -> Any:
        stack = Stack(spec, self.regulariser)
        if preprocess:
            self.add_preprocessing(stack)
        if self.architecture.body:
            stack.add(BODY, layers.Placeholder(stack.top))
        else:
            outputs = (
                math.prod(self.data.shape)
                if self.architecture.reconstructs
                else len(self.data.classes)
            )
            self.architecture.build(stack, outputs)
        return stack.top

    def add_preprocessing(self, stack: Stack) -> None:
        assert self.trained_on is not None
        if self.data.kind == "pixels" and not self.architecture.subtracts_mean:
            stack.add(PIXELS, layers.Power(stack.top, scale=PIXEL_SCALE))
            return
        stack.add(
            CENTRE, layers.Bias(stack.top, num_axes=-1, **frozen(-mean_image(self.trained_on)))
        )
        if self.data.kind == "features":
            values = self.trained_on.images
            is_constant = values.min(axis=0) == values.max(axis=0)
            deviation = np.where(is_constant, 1, values.std(axis=0, dtype=np.float64))
            stack.add(SCALE, layers.Scale(stack.top, num_axes=-1, **frozen(1 / deviation)))

    def finished(self, spec: Any) -> Any:
        message = caffe_pb2.NetParameter(name=f"{self.architecture.name}_{self.regulariser.method}")
        for layer in spec.to_proto().layer:
            if layer.name == BODY and self.architecture.body:
                message.layer.extend(
                    body_layers(self.architecture.body, self.regulariser, layer.bottom[0], BODY)
                )
            else:
                message.layer.append(layer)
        return message


def frozen(values: NDArray[Any]) -> dict[str, Any]:
    blob = {"shape": {"dim": list(values.shape)}, "data": values.ravel().tolist()}
    return {"blobs": [blob], "param": [{"lr_mult": 0, "decay_mult": 0}]}


def solver(
    schedule: Schedule,
    regulariser: Regulariser,
    net_file: Path,
    snapshot_prefix: Path,
    gpu: int | None = None,
    **fields: Any,
) -> Any:
    if schedule.policy == "poly":
        fields |= {"lr_policy": "poly", "power": 2}
    else:
        drop = math.ceil(schedule.iterations * 2 / 3)
        fields |= {"lr_policy": "multistep", "gamma": 0.1, "stepvalue": [drop]}
    if regulariser.l1:
        fields["l1_decay"] = regulariser.l1
    return caffe_pb2.SolverParameter(
        net=str(net_file),
        snapshot_prefix=str(snapshot_prefix),
        solver_mode="CPU" if gpu is None else "GPU",
        device_id=gpu,
        max_iter=schedule.iterations,
        base_lr=schedule.learning_rate,
        momentum=schedule.momentum,
        weight_decay=schedule.weight_decay + regulariser.l2,
        **fields,
    )
