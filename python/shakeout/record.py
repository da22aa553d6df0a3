"""A run's description and its record: what is hashed, sent to workers, stored and reported."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .errors import ShakeoutError, explain
from .files import StrPath, write_file

RECORD_FILE = "record.json"
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Count = Annotated[int, Field(ge=1, lt=2**31)]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def write(self, path: Path) -> None:
        write_file(path, self.model_dump_json(indent=1) + "\n")


S = TypeVar("S", bound=Stored)


def read(kind: type[S], path: Path) -> S:
    try:
        return kind.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise ShakeoutError(
            f"{path} is damaged or from a newer release: {explain(error)}"
        ) from None


class Seeds(Stored):
    """Runs that share a seed share that source of randomness, whatever their method."""

    subset: Seed
    order: Seed
    weights: Seed
    noise: Seed

    @classmethod
    def derived_from(cls, seed: int) -> Self:
        digests = {name: hashlib.sha256(f"{name} {seed}".encode()) for name in cls.model_fields}
        return cls(**{name: int.from_bytes(sha.digest()[:4]) for name, sha in digests.items()})


class Noise(Stored):
    method: Literal["bp", "dropout", "shakeout"]
    tau: float = Field(ge=0, le=0.999999)  # Still below 1 in single precision.
    c: float = Field(ge=0)
    k: float = Field(gt=0)

    def __str__(self) -> str:
        dropout = f"Dropout, τ = {self.tau:g}"
        shakeout = f"Shakeout, τ = {self.tau:g}, c = {self.c:g}"
        return {"bp": "BP", "dropout": dropout, "shakeout": shakeout}[self.method]


class Schedule(Stored):
    """`step` takes a tenth of the rate for the last third; `poly` lowers it quadratically to 0."""

    policy: Literal["step", "poly"]
    iterations: Count
    batch_size: Count
    learning_rate: float = Field(gt=0)
    momentum: float = Field(ge=0, lt=1)
    weight_decay: float = Field(ge=0)


class RunSpec(Stored):
    """All that decides a run's result. `describe_run` makes one, with the net's defaults."""

    data: str
    net: str
    size: Count
    noise: Noise
    schedule: Schedule
    seeds: Seeds
    score_test: bool

    @property
    def name(self) -> str:
        """Differs for runs that differ, so it can name a run's folder."""
        digest = hashlib.sha256(self.model_dump_json().encode()).hexdigest()
        return f"{self.noise.method}-{digest[:12]}"


class CurvePoint(Stored):
    iteration: int
    training_loss: float
    validation_error: float


class Histogram(Stored):
    """Of the weights that the noise acts on, in equal bins from -limit to limit."""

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
    threads: int
    seconds: Timing
    curve: tuple[CurvePoint, ...]
    divergence: str | None = None
    validation_error: float | None = None
    test_error: float | None = None
    weight_histogram: Histogram | None = None
    weights_file: str | None = None


def read_record(run: StrPath) -> RunRecord:
    """The record of the finished run in the folder `run`."""
    path = Path(run, RECORD_FILE)
    if not path.is_file():
        raise ShakeoutError(f"{run} holds no finished run: it has no {RECORD_FILE}")
    return read(RunRecord, path)
