"""What a finished run leaves: its record, and the names of the files beside it."""

from pathlib import Path
from typing import Literal

from .description import RunSpec
from .errors import ShakeoutError
from .files import StrPath
from .stored import Stored, read

RECORD_FILE = "record.json"
DEPLOY_FILE = "deploy.prototxt"
WEIGHTS_FILE = "weights.caffemodel"


class CurvePoint(Stored):
    iteration: int
    training_loss: float
    validation_error: float


class Histogram(Stored):
    """Of the last layer's weights (the autoencoder's first), in equal bins from -limit to limit."""

    limit: float
    density: tuple[float, ...]


class Timing(Stored):
    """Seconds, over all the times that the run was started."""

    steps: float = 0
    evaluation: float = 0
    total: float = 0


class RunRecord(Stored):
    """Errors are in percent. A run that diverged has none, and says why in `divergence`."""

    format_version: Literal[1] = 1
    spec: RunSpec
    data_digest: str
    versions: dict[str, str]
    device: str = "cpu"  # Or the GPU's name.
    threads: int
    seconds: Timing
    curve: tuple[CurvePoint, ...]
    divergence: str | None = None
    validation_error: float | None = None
    test_error: float | None = None
    weight_histogram: Histogram | None = None
    weights_file: str | None = None
    pruned_to: float | None = None  # The share of the weights zeroed after training.


def read_record(run: StrPath) -> RunRecord:
    """The record of the finished run in the folder `run`."""
    path = Path(run, RECORD_FILE)
    if not path.is_file():
        raise ShakeoutError(f"{run} holds no finished run: it has no {RECORD_FILE}")
    return read(RunRecord, path)
