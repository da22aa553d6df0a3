"""A finished run's scores on labelled data."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..data import Dataset, DataSource, Examples, dataset_of, load_dataset
from ..data.loading import published_name, read_like
from ..data.own import as_examples
from ..description import RunSpec
from ..errors import ShakeoutError, look_up
from ..files import StrPath
from ..progress import progress_bar
from ..record import REHEARSAL_FOLDER, read_record
from .model import Model

SPLITS = {name: name for name in ("train", "validation", "test")}


@dataclass(frozen=True)
class Score:
    """`error` is the percentage misclassified, the RMSE of a regression or, for the autoencoder,
    100 times the mean squared error of a pixel in [0, 1]. `scores` has every metric of the task."""

    error: float
    examples: int
    scores: dict[str, float] = field(default_factory=dict, repr=False, compare=False)

    def to_frame(self) -> Any:
        import pandas  # Slow to import.

        return pandas.DataFrame([self.scores | {"examples": self.examples}])


def examples_to_score(
    run: StrPath, spec: RunSpec, split: str, data: DataSource | None, data_dir: StrPath | None
) -> Examples:
    if data is not None and not published_name(data) and not isinstance(data, Dataset):
        raw = read_like(data, spec.data)
        name = data if isinstance(data, str | Path) else "the data"
        if raw.labels is None:
            raise ShakeoutError(f"{name} has no labels")
        return as_examples(raw, spec.data, name)
    dataset = dataset_of(spec.data, data_dir, run) if data is None else load_dataset(data, data_dir)
    fields = {"shape", "classes", "columns", "column_kinds"}
    if dataset.spec.model_dump(include=fields) != spec.data.model_dump(include=fields):
        raise ShakeoutError(
            f"{dataset.spec.name} and {spec.data.name} differ in shape, columns or classes"
        )
    if dataset.spec == spec.data:
        if split == "test" and spec.learns_from == "all":
            raise ShakeoutError(
                f"{run} has learnt from every example: give new ones with --data, or use "
                "--split validation"
            )
        dataset = dataset.seen_by(spec)
    examples: Examples = getattr(dataset, split)
    return examples


def evaluate(
    run: StrPath,
    split: str = "test",
    *,
    data: DataSource | None = None,
    data_dir: StrPath | None = None,
    progress: bool = False,
) -> Score:
    """Scores a run on a split of its own or a published set, or on all of a file or arrays.

    A run that has learnt from its validation examples is scored on those by its rehearsal.
    """
    spec, split = read_record(run).spec, look_up("split", split, SPLITS)
    by_rehearsal = spec.rehearsal and split == "validation" and data is None
    model = Model.of_run(Path(run, REHEARSAL_FOLDER) if by_rehearsal else run)
    examples = examples_to_score(run, spec, split, data, data_dir)
    with progress_bar("Scoring", len(examples), progress) as report:
        scores = spec.task.scores(model.answers(examples, report), examples.labels)
    return Score(scores[spec.task.error.name], len(examples), scores)
