"""A trained net's outputs and error, with each example counted exactly once."""

import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import caffe
import numpy as np
from numpy.typing import NDArray

from ..data import DataSource, Examples, dataset_of, load_dataset
from ..data.formats import read_examples
from ..data.loading import published_name
from ..data.own import conformed, numbered
from ..data.raw import from_arrays
from ..description import RunSpec
from ..errors import ShakeoutError, look_up
from ..files import StrPath
from ..nets import architecture_of
from ..nets.architectures import PIXEL_SCALE
from ..nets.graph import read_net
from ..progress import progress_bar
from ..record import DEPLOY_FILE, read_record

BATCH_SIZE = 200


@dataclass(frozen=True)
class Score:
    """`error` is the percentage misclassified or, for the autoencoder, 100 times the mean squared
    error of a pixel in [0, 1]."""

    error: float
    examples: int


class Evaluator:
    """Runs a run's deploy net on raw examples; the caller gives `net` its weights."""

    def __init__(self, deploy: Path, spec: RunSpec) -> None:
        self.net: Any = caffe.Net(deploy, caffe.TEST)
        self.spec = spec
        self.reconstructs = architecture_of(spec.net).reconstructs
        outputs, classes = self.net.blobs[self.net.outputs[0]].data[0].size, len(spec.data.classes)
        if not self.reconstructs and (outputs != classes or len(self.net.outputs) > 1):
            raise ShakeoutError(
                f"the net must end in one layer with {classes} outputs, one for each class of "
                f"{spec.data.name}; '{self.net.outputs[0]}' has {outputs}"
            )

    @classmethod
    def of_run(cls, run: StrPath, noisy: bool = False) -> "Evaluator":
        """With `noisy`, Dropout and Shakeout layers draw masks, as in training."""
        record = read_record(run)
        if record.weights_file is None:
            raise ShakeoutError(
                f"{run} has no weights: {record.divergence or 'they were not kept'}"
            )
        net = read_net(Path(run, DEPLOY_FILE))
        noise_layers = [layer for layer in net.layer if layer.type in ("Dropout", "Shakeout")]
        if noisy and not noise_layers:
            raise ShakeoutError(
                f"{run} was trained by {record.spec.regulariser}, which has no noise"
            )
        for layer in noise_layers:
            layer.phase = caffe.TRAIN if noisy else caffe.TEST
        with caffe.log_to(os.devnull), tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            print(net, file=file, flush=True)
            evaluator = cls(Path(file.name), record.spec)
            evaluator.net.copy_from(Path(run, record.weights_file))
        return evaluator

    def batches(self, values: NDArray[Any]) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """Each output is overwritten by the next."""
        blob = self.net.blobs["data"]
        for start in range(0, len(values), BATCH_SIZE):
            part = slice(start, min(start + BATCH_SIZE, len(values)))
            blob.reshape(*values[part].shape)
            blob.data[...] = values[part]
            (output,) = self.net.forward().values()
            yield part, output.reshape(len(output), -1)

    def outputs(self, values: NDArray[Any]) -> NDArray[np.float32]:
        return np.concatenate([output.copy() for _, output in self.batches(values)])

    def error(self, examples: Examples, report: Callable[[int], None] = lambda done: None) -> float:
        total = 0.0
        for part, output in self.batches(examples.images):
            if self.reconstructs:
                pixels = examples.images[part].reshape(output.shape) * PIXEL_SCALE
                total += float(np.square(output - pixels).mean(axis=1).sum())
            else:
                total += count_wrong(output, examples.labels[part])
            report(part.stop)
        return 100 * total / len(examples)


def count_wrong(scores: NDArray[Any], labels: NDArray[Any]) -> int:
    return int(
        np.count_nonzero((scores.argmax(axis=1) != labels) | ~np.isfinite(scores).all(axis=1))
    )


def examples_to_score(
    spec: RunSpec, split: str, data: DataSource | None, data_dir: StrPath | None
) -> Examples:
    if isinstance(data, tuple):
        raw, name = from_arrays(*data), "the arrays"
    elif isinstance(data, str | os.PathLike) and not published_name(data):
        label = spec.data.origin.label if spec.data.origin else None
        raw, name = read_examples(Path(data), label, spec.data.columns)[0], str(data)
    else:
        dataset = dataset_of(spec.data, data_dir) if data is None else load_dataset(data, data_dir)
        if (dataset.spec.shape, dataset.spec.classes) != (spec.data.shape, spec.data.classes):
            raise ShakeoutError(
                f"{dataset.spec.name} and {spec.data.name} differ in shape or classes"
            )
        train = (
            dataset.subset(spec.size, spec.seeds.subset)
            if dataset.spec == spec.data
            else dataset.train
        )
        return look_up(
            "split", split, {"train": train, "validation": dataset.validation, "test": dataset.test}
        )
    return numbered(conformed(raw, spec.data, name), spec.data.classes, name)


def evaluate(
    run: StrPath,
    split: str = "test",
    *,
    data: DataSource | None = None,
    data_dir: StrPath | None = None,
    progress: bool = False,
) -> Score:
    """Scores a run on a split of its own or a published set, or on all of a file or arrays."""
    evaluator = Evaluator.of_run(run)
    examples = examples_to_score(evaluator.spec, split, data, data_dir)
    with progress_bar("Scoring", len(examples), progress) as report:
        return Score(evaluator.error(examples, report), len(examples))
