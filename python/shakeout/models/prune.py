"""Zeroes a trained run's smallest weights."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..data import Examples, dataset_of
from ..errors import ShakeoutError
from ..files import StrPath, ensure_folder, write_file
from ..graph import weight_layers
from ..record import RECORD_FILE, REHEARSAL_FOLDER, RunRecord, read_record
from ..report.csv_text import as_csv
from ..training.fitting import histogram
from ..training.model import Model

CURVE_COLUMNS = ["sparsity", "validation_error"]
SPARSITIES = (
    0,
    0.1,
    0.2,
    0.3,
    0.4,
    0.5,
    0.6,
    0.7,
    0.75,
    0.8,
    0.85,
    0.9,
    0.93,
    0.95,
    0.97,
    0.98,
    0.99,
)


class Pruner:
    """Ranks the weights of the chosen layers together. Biases are left alone."""

    def __init__(self, run: StrPath, layers: Collection[str] = ()) -> None:
        self.model, self.record = Model.of_run(run), read_record(run)
        known = weight_layers(self.model.net)
        if unknown := [name for name in layers if name not in known]:
            raise ShakeoutError(
                f"'{unknown[0]}' is not one of the weight layers {', '.join(known)}"
            )
        self.blobs = [self.model.net.params[name][0] for name in known if name in (layers or known)]
        self.weights = np.concatenate([blob.data.ravel() for blob in self.blobs])
        self.smallest_first = np.argsort(np.abs(self.weights), kind="stable")

    def prune_to(self, sparsity: float) -> None:
        weights = self.weights.copy()
        weights[self.smallest_first[: round(sparsity * len(weights))]] = 0
        ends = np.cumsum([blob.count for blob in self.blobs])[:-1]
        for blob, part in zip(self.blobs, np.split(weights, ends), strict=True):
            blob.data[...] = part.reshape(blob.shape)

    def error_at(self, sparsity: float, examples: Examples) -> float:
        self.prune_to(sparsity)
        return self.model.error(examples)

    def record_at(self, sparsity: float, validation: dict[str, float], test: Examples) -> RunRecord:
        """Leaves the net pruned. Weights that were zero before still count as zeroed."""
        self.prune_to(sparsity)
        task, tested = self.record.spec.task, self.record.spec.score_test
        scores = task.scores(self.model.answers(test), test.labels) if tested else {}
        zeroed = float(np.mean(self.weights == 0))
        return self.record.model_copy(update={
            "pruned_to": max(sparsity, round(zeroed, 2) if self.record.pruned_to else 0),
            "validation_error": validation[task.error.name],
            "validation_scores": validation,
            "test_error": scores.get(task.error.name),
            "test_scores": scores,
            "weight_histogram": histogram(self.model),
        })  # fmt: skip


@dataclass(frozen=True, repr=False)
class Pruning:
    """`curve` maps sparsities to validation errors; `folder` is the pruned run."""

    curve: dict[float, float]
    record: RunRecord
    folder: Path

    def to_frame(self) -> Any:
        """The curve, as a pandas DataFrame."""
        import pandas  # Slow to import.

        return pandas.DataFrame(self.curve.items(), columns=CURVE_COLUMNS)

    def __repr__(self) -> str:
        return f"Pruning({self.record.pruned_to:.0%} of the weights zeroed, in {self.folder})"


def prune(
    run: StrPath,
    out: StrPath,
    *,
    sparsity: float | None = None,
    max_loss: float | None = None,
    layers: Collection[str] = (),
    data_dir: StrPath | None = None,
) -> Pruning:
    """Prunes to `sparsity`, or as far as validation error rises by at most `max_loss` points.

    Of a run that has learnt from its validation examples, the rehearsal gives that error.
    """
    if (sparsity is None) == (max_loss is None):
        raise ShakeoutError("give either --sparsity or --max-loss")
    if not 0 <= (sparsity or 0) <= 1 or not (max_loss or 0) >= 0:
        raise ShakeoutError("--sparsity is a share from 0 to 1, and --max-loss at least 0")
    if Path(out).exists():
        raise ShakeoutError(f"{out} exists: choose another --out")
    pruner = Pruner(run, layers)
    spec = pruner.record.spec
    judge = Pruner(Path(run, REHEARSAL_FOLDER), layers) if spec.rehearsal else pruner
    dataset = dataset_of(spec.data, data_dir, run).seen_by(spec)
    validation = judge.model.inputs(dataset.validation)
    curve = {s: judge.error_at(s, validation) for s in sorted({*SPARSITIES, sparsity or 0})}
    if sparsity is None:
        allowed = curve[0] + (max_loss or 0) + 1e-9
        sparsity = max(itertools.takewhile(lambda s: curve[s] <= allowed, curve))
    judge.prune_to(sparsity)
    scores = spec.task.scores(judge.model.answers(validation), validation.labels)
    record = pruner.record_at(sparsity, scores, dataset.test)

    def fill(folder: Path) -> None:
        from ..report.curves import pruning_png  # matplotlib is slow to import.

        pruner.model.save(folder)
        if judge is not pruner:
            judge.model.save(folder / REHEARSAL_FOLDER)
            rehearsed = judge.record_at(sparsity, scores, dataset.test)
            rehearsed.write(folder / REHEARSAL_FOLDER / RECORD_FILE)
        record.write(folder / RECORD_FILE)
        write_file(folder / "pruning.csv", as_csv(CURVE_COLUMNS, curve.items()))
        panels = {
            f"Pruned to {record.pruned_to:.0%}": {
                str(record.spec.regulariser): (list(curve), list(curve.values()))
            }
        }
        write_file(
            folder / "pruning.png",
            pruning_png(record.spec.net.name, panels, f"validation {spec.task.error.heading}"),
        )

    return Pruning(curve, record, ensure_folder(Path(out), fill))
