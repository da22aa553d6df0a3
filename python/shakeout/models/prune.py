"""Zeroes a trained run's smallest weights."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..data import Examples, dataset_of
from ..errors import ShakeoutError
from ..files import StrPath, ensure_folder, write_file
from ..nets.graph import weight_layers
from ..record import DEPLOY_FILE, RECORD_FILE, WEIGHTS_FILE, RunRecord, read_record
from ..report.csv_text import as_csv
from ..training.evaluation import Evaluator
from ..training.run import histogram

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
        self.evaluator = Evaluator.of_run(run)
        known = weight_layers(self.evaluator.net)
        if unknown := [name for name in layers if name not in known]:
            raise ShakeoutError(
                f"'{unknown[0]}' is not one of the weight layers {', '.join(known)}"
            )
        self.blobs = [
            self.evaluator.net.params[name][0] for name in known if name in (layers or known)
        ]
        self.weights = np.concatenate([blob.data.ravel() for blob in self.blobs])
        self.smallest_first = np.argsort(np.abs(self.weights), kind="stable")

    def error_at(self, sparsity: float, examples: Examples) -> float:
        """Leaves the net pruned to `sparsity`."""
        weights = self.weights.copy()
        weights[self.smallest_first[: round(sparsity * len(weights))]] = 0
        ends = np.cumsum([blob.count for blob in self.blobs])[:-1]
        for blob, part in zip(self.blobs, np.split(weights, ends), strict=True):
            blob.data[...] = part.reshape(blob.shape)
        return self.evaluator.error(examples)


@dataclass(frozen=True)
class Pruning:
    """`curve` maps sparsities to validation errors; `folder` is the pruned run."""

    curve: dict[float, float]
    record: RunRecord
    folder: Path


def prune(
    run: StrPath,
    out: StrPath,
    *,
    sparsity: float | None = None,
    max_loss: float | None = None,
    layers: Collection[str] = (),
    data_dir: StrPath | None = None,
) -> Pruning:
    """Prunes to `sparsity`, or as far as validation error rises by at most `max_loss` points."""
    if (sparsity is None) == (max_loss is None):
        raise ShakeoutError("give either --sparsity or --max-loss")
    if not 0 <= (sparsity or 0) <= 1 or not (max_loss or 0) >= 0:
        raise ShakeoutError("--sparsity is a share from 0 to 1, and --max-loss at least 0")
    if Path(out).exists():
        raise ShakeoutError(f"{out} exists: choose another --out")
    pruner, original = Pruner(run, layers), read_record(run)
    dataset = dataset_of(original.spec.data, data_dir)
    curve = {
        s: pruner.error_at(s, dataset.validation) for s in sorted({*SPARSITIES, sparsity or 0})
    }
    if sparsity is None:
        allowed = curve[0] + (max_loss or 0) + 1e-9
        sparsity = max(itertools.takewhile(lambda s: curve[s] <= allowed, curve))
    record = original.model_copy(update={
        "pruned_to": sparsity,
        "validation_error": curve[sparsity],
        "test_error": pruner.error_at(sparsity, dataset.test),
        "weight_histogram": histogram(pruner.evaluator),
    })  # fmt: skip

    def fill(folder: Path) -> None:
        from ..report.curves import pruning_png  # matplotlib is slow to import.

        write_file(folder / DEPLOY_FILE, Path(run, DEPLOY_FILE).read_bytes())
        pruner.evaluator.net.save(folder / WEIGHTS_FILE)
        record.write(folder / RECORD_FILE)
        write_file(folder / "pruning.csv", as_csv(["sparsity", "validation_error"], curve.items()))
        panels = {
            f"Pruned to {sparsity:.0%}": {
                str(record.spec.regulariser): (list(curve), list(curve.values()))
            }
        }
        write_file(
            folder / "pruning.png",
            pruning_png(record.spec.net.name, panels, "validation error (%)"),
        )

    return Pruning(curve, record, ensure_folder(Path(out), fill))
