"""A run's description: the unit of work that is hashed, sent to workers and stored."""

import hashlib
import json
from typing import Annotated, Literal, Self

from pydantic import Field

from .stored import Stored

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Count = Annotated[int, Field(ge=1, lt=2**31)]
Method = Literal[
    "bp", "dropout", "shakeout", "l1", "l2", "elastic-net", "early-stopping", "soft-weight-sharing"
]
SETTINGS_OF_METHOD: dict[Method, tuple[str, ...]] = {
    "bp": (),
    "dropout": ("tau",),
    "shakeout": ("tau", "c", "k"),
    "l1": ("l1",),
    "l2": ("l2",),
    "elastic-net": ("l1", "l2"),
    "early-stopping": (),
    "soft-weight-sharing": ("prior",),
}
PAPER_METHODS = ("bp", "dropout", "shakeout")


class Origin(Stored):
    """Where a user's data was read from."""

    path: str
    test: str | None = None
    label: str | None = None


class DataSpec(Stored):
    """`digest` is None for a published set, whose files are checked against fixed sums."""

    name: str
    digest: str | None = None
    origin: Origin | None = None
    kind: Literal["pixels", "features"] = "pixels"
    shape: tuple[int, int, int]
    columns: tuple[str, ...] = ()
    classes: tuple[str, ...]
    train_size: int  # Without the validation examples.
    validation_size: int
    test_size: int
    test_description: str


class NetChoice(Stored):
    """A built-in net by name, `mlp` with its widths, or the body of a user's prototxt."""

    name: str
    widths: tuple[Count, ...] = Field(default=(), max_length=100)
    body: str | None = None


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


class Regulariser(Stored):
    """`l1`, `l2` and `prior` multiply penalties that are added to the schedule's weight decay."""

    method: Method
    tau: float = Field(default=0.0, ge=0, le=0.999999)  # Still below 1 in single precision.
    c: float = Field(default=0.0, ge=0)
    k: float = Field(default=1.0, gt=0)
    l1: float = Field(default=0.0, ge=0)
    l2: float = Field(default=0.0, ge=0)
    prior: float = Field(default=0.0, ge=0)

    def settings(self) -> str:
        shown = [name for name in SETTINGS_OF_METHOD[self.method] if name != "k" or self.k != 1]
        return ", ".join(f"{name.replace('tau', 'τ')} = {getattr(self, name):g}" for name in shown)

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.method, self.settings()]))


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

    data: DataSpec
    net: NetChoice
    size: Count
    regulariser: Regulariser
    schedule: Schedule
    seeds: Seeds
    score_test: bool

    def identity(self) -> dict[str, object]:
        """The same data is the same, wherever it was read from."""
        return self.model_dump(exclude={"data": {"origin", "name"} if self.data.digest else set()})

    @property
    def name(self) -> str:
        """Differs for runs that differ, so it can name a run's folder."""
        digest = hashlib.sha256(json.dumps(self.identity()).encode()).hexdigest()
        return f"{self.regulariser.method}-{digest[:12]}"
