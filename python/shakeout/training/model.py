"""A net in memory that answers for raw examples, with each example counted exactly once."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import caffe
import numpy as np
from numpy.typing import NDArray

from ..data import Examples
from ..data.encoding import Encoding
from ..description import RunSpec
from ..errors import ShakeoutError
from ..files import StrPath, write_file
from ..graph import as_path, read_net
from ..record import DEPLOY_FILE, ENCODING_FILE, WEIGHTS_FILE, read_record
from ..stored import read
from ..tasks import Answers

BATCH_SIZE = 200


class Model:
    """A deploy net and, for a table, the encoding that makes its inputs. The caller gives `net`
    its weights."""

    def __init__(self, deploy: Any, spec: RunSpec, encoding: Encoding | None) -> None:
        self.deploy, self.spec, self.encoding = deploy, spec, encoding
        self.net = self.open_net()
        name, data = self.net.outputs[0], spec.data
        outputs = self.net.blobs[name].data[0].size
        wanted = spec.task.output_count(data.shape, len(data.classes))
        if outputs != wanted or len(self.net.outputs) > 1:
            reason = "one for each class" if data.classes else "for the label"
            raise ShakeoutError(
                f"the net must end in one layer with {wanted} outputs, {reason} of "
                f"{data.name}; '{name}' has {outputs}"
            )

    def open_net(self) -> Any:
        with as_path(self.deploy) as path:
            return caffe.Net(path, caffe.TEST)

    @classmethod
    def of_run(cls, run: StrPath, noisy: bool = False) -> Self:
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
        for layer in noise_layers if noisy else ():
            layer.phase = caffe.TRAIN
        encoding = read(Encoding, Path(run, ENCODING_FILE)) if record.spec.data.is_table else None
        with caffe.log_to(os.devnull):
            model = cls(net, record.spec, encoding)
            model.net.copy_from(Path(run, record.weights_file))
        return model

    def save(self, folder: Path) -> None:
        write_file(folder / DEPLOY_FILE, str(self.deploy))
        if self.encoding:
            self.encoding.write(folder / ENCODING_FILE)
        self.net.save(folder / WEIGHTS_FILE)

    def inputs(self, examples: Examples) -> Examples:
        """What the net takes. Examples that are encoded already stay as they are."""
        return self.encoding.encode(examples) if self.encoding and examples.categories else examples

    def batches(
        self, values: NDArray[Any], entry: str = "data"
    ) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """`values` stand for the top of the layer `entry`. Each output overwrites the last."""
        blob, names = self.net.blobs[entry], list(self.net.layer_dict)
        following = names[names.index(entry) + 1]
        for start in range(0, len(values), BATCH_SIZE):
            part = slice(start, min(start + BATCH_SIZE, len(values)))
            blob.reshape(*values[part].shape)
            blob.data[...] = values[part]
            (output,) = self.net.forward(start=following).values()
            yield part, output.reshape(len(output), -1)

    def outputs(self, values: NDArray[Any]) -> NDArray[np.float32]:
        return np.concatenate([output.copy() for _, output in self.batches(values)])

    def answers(
        self,
        examples: Examples,
        report: Callable[[int], None] = lambda done: None,
        entry: str = "data",
    ) -> Answers:
        values, answers = self.inputs(examples).images, []
        for part, output in self.batches(values, entry):
            answers.append(self.spec.task.answers(output.copy(), values[part]))
            report(part.stop)
        return np.concatenate(answers)

    def error(self, examples: Examples) -> float:
        return self.spec.task.error(self.answers(examples), examples.labels)
