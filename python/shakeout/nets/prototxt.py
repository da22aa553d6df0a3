"""The training net and the deploy net, as Caffe's messages."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import caffe
import numpy as np
from caffe import layers, params
from caffe.proto import caffe_pb2

from ..data import Examples, mean_image
from ..data.encoding import Encoding
from ..description import DataSpec, Regulariser, task_of
from ..graph import frozen
from ..tasks import Task
from ..tasks.reconstruction import PIXEL_SCALE
from .architectures import Architecture
from .custom import body_layers
from .embedding import Embedding
from .stack import Stack

TEST_BATCH_SIZE = 100
CENTRE, SCALE, PIXELS, BODY = "input/centre", "input/scale", "input/pixels", "body/scores"


@dataclass(frozen=True)
class Feed:
    """The databases that a training net's examples come from."""

    train: Path
    mean: Path
    batch_size: int
    test: Path | None = None
    order_seed: int | None = None


@dataclass(frozen=True)
class MemoryFeed:
    """A table's features, which are embedded beforehand and handed over as arrays."""

    batch_size: int
    features: int


@dataclass(frozen=True)
class NetPlan:
    """With `trained_on`, the deploy net takes raw values and preprocesses them itself. For a
    table, those are what `encoding` makes of its columns."""

    architecture: Architecture
    regulariser: Regulariser
    data: DataSpec
    trained_on: Examples | None = None
    encoding: Encoding | None = None
    embedding: Embedding | None = None
    balanced: bool = False

    @classmethod
    def fitted(
        cls,
        architecture: Architecture,
        regulariser: Regulariser,
        data: DataSpec,
        examples: Examples,
        balanced: bool = False,
    ) -> Self:
        encoding = embedding = None
        if data.is_table:
            encoding = Encoding.fitted_on(examples)
            examples = encoding.encode(examples)
            is_built_in = architecture.body is None  # A user's may count on plain columns.
            embedding = Embedding.fitted_on(examples.images, len(encoding.numbers), is_built_in)
            if is_built_in:
                embedding = embedding.screened(examples.images, examples.labels)
        return cls(architecture, regulariser, data, examples, encoding, embedding, balanced)

    @property
    def task(self) -> Task:
        return task_of(self.architecture.name, self.architecture.body, self.data)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return (len(self.encoding.columns), 1, 1) if self.encoding else self.data.shape

    def training_net(self, feed: Feed | MemoryFeed) -> Any:
        if isinstance(feed, MemoryFeed):
            spec = caffe.NetSpec()
            shape = {"channels": feed.features, "height": 1, "width": 1}
            spec.data, spec.label = layers.MemoryData(batch_size=feed.batch_size, ntop=2, **shape)
            self.task.add_loss(spec, self.add_body(spec, preprocess=False), with_accuracy=False)
            return self.finished(spec)
        seed = {} if feed.order_seed is None else {"shuffle_seed": feed.order_seed}
        spec = self.with_data(feed.train, feed, caffe.TRAIN, feed.batch_size, shuffle=True, **seed)
        output = self.add_body(spec, self.data.kind == "features" and self.trained_on is not None)
        self.task.add_loss(spec, output, with_accuracy=feed.test is not None)
        message = self.finished(spec)
        if feed.test:  # One NetSpec cannot hold two layers with the same tops.
            test = self.with_data(feed.test, feed, caffe.TEST, TEST_BATCH_SIZE)
            message.layer.insert(1, test.to_proto().layer[0])
        return message

    def deploy_net(self) -> Any:
        spec = caffe.NetSpec()
        spec.data = layers.Input(shape={"dim": [TEST_BATCH_SIZE, *self.input_shape]})
        output = self.add_body(spec, preprocess=self.trained_on is not None)
        labels = None if self.trained_on is None else self.trained_on.labels
        self.task.add_head(spec, output, labels, len(self.data.classes) * self.balanced)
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
            ntop=2 if self.task.has_labels else 1,
        )
        if self.task.has_labels:
            spec.data, spec.label = tops
        else:
            spec.data = tops
        return spec

    def add_body(self, spec: Any, preprocess: bool) -> Any:
        stack = Stack(spec)
        if preprocess:
            self.add_preprocessing(stack)
        if self.regulariser.input_tau:
            stack.mark_input()
        if self.architecture.body:
            stack.add(BODY, layers.Placeholder(stack.top))
        else:
            outputs = self.task.output_count(self.data.shape, len(self.data.classes))
            self.architecture.build(stack, outputs)
        return stack.top

    def add_preprocessing(self, stack: Stack) -> None:
        assert self.trained_on is not None
        if self.embedding:
            self.embedding.add_layers(stack)
            return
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
                message.layer.extend(body_layers(self.architecture.body, layer.bottom[0], BODY))
            else:
                message.layer.append(layer)
        self.regulariser.definition.place_noise(message.layer, self.regulariser.values)
        return message
