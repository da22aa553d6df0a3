"""A trained net's error, with each example counted exactly once."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import caffe
import numpy as np
from caffe.proto import caffe_pb2

from ..data import SOURCES, Examples, load_dataset
from ..data.databases import MEAN_FILE
from ..errors import ShakeoutError, look_up
from ..files import StrPath
from ..nets import ARCHITECTURES, Architecture
from ..nets.architectures import PIXEL_SCALE
from ..progress import progress_bar
from ..record import read_record

DEPLOY_FILE = "deploy.prototxt"
BATCH_SIZE = 200


@dataclass(frozen=True)
class Score:
    """`error` is the percentage misclassified or, for the autoencoder, 100 times the mean squared
    error of a pixel in [0, 1]."""

    error: float
    examples: int


class Evaluator:
    """Runs the deploy net of a run's folder; the caller gives `net` its weights."""

    def __init__(self, run: Path, architecture: Architecture) -> None:
        self.net: Any = caffe.Net(run / DEPLOY_FILE, caffe.TEST)
        self.reconstructs = architecture.reconstructs
        self.mean = None
        if architecture.subtracts_mean:
            blob = caffe_pb2.BlobProto.FromString((run / MEAN_FILE).read_bytes())
            self.mean = caffe.io.blobproto_to_array(blob).astype(np.float32)

    def error(self, examples: Examples, report: Callable[[int], None] = lambda done: None) -> float:
        total = 0.0
        for start in range(0, len(examples), BATCH_SIZE):
            batch = examples[start : start + BATCH_SIZE]
            total += self.batch_errors(batch)
            report(start + len(batch))
        return 100 * total / len(examples)

    def batch_errors(self, batch: Examples) -> float:
        blob = self.net.blobs["data"]
        blob.reshape(*batch.images.shape)
        if self.mean is None:
            np.multiply(batch.images, np.float32(PIXEL_SCALE), out=blob.data)
        else:
            np.subtract(batch.images, self.mean, out=blob.data)
        (output,) = self.net.forward().values()
        if self.reconstructs:
            squares = np.square(output - blob.data.reshape(output.shape), dtype=np.float64)
            return float(squares.mean(axis=1).sum())
        right = (output.argmax(axis=1) == batch.labels) & np.isfinite(output).all(axis=1)
        return float(np.count_nonzero(~right))


def evaluate(
    run: StrPath,
    split: str = "test",
    *,
    data: str | None = None,
    data_dir: StrPath | None = None,
    progress: bool = False,
) -> Score:
    """Scores a finished run on its own data, or on another set of the same shape."""
    record = read_record(run)
    spec = record.spec
    if record.weights_file is None:
        raise ShakeoutError(f"{run} has no weights: {record.divergence or 'they were not kept'}")
    dataset = load_dataset(data or spec.data, data_dir)
    if SOURCES[dataset.name].image_shape != SOURCES[spec.data].image_shape:
        raise ShakeoutError(f"{dataset.name}'s images differ in shape from {spec.data}'s")
    trained_on = dataset.subset(spec.size, spec.seeds.subset) if dataset.name == spec.data else None
    parts = {
        "train": trained_on or dataset.train,
        "validation": dataset.validation,
        "test": dataset.test,
    }
    examples = look_up("split", split, parts)

    with caffe.log_to(os.devnull), progress_bar("Scoring", len(examples), progress) as report:
        evaluator = Evaluator(Path(run), ARCHITECTURES[spec.net])
        evaluator.net.copy_from(Path(run, record.weights_file))
        return Score(evaluator.error(examples, report), len(examples))
