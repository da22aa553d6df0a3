"""What the experiments of `reproduce` share."""

import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..description import RunSpec
from ..errors import ShakeoutError
from ..record import RunRecord
from ..training import Sweeper, describe_run
from .protocol import Protocol
from .tuning import USUAL_BUDGET, Refinement

Files = Mapping[str, str | bytes]


@dataclass(frozen=True)
class Scope:
    """How a user has narrowed an experiment. What is empty or None is as published."""

    out: Path
    data: str | None = None
    sizes: Sequence[int] = ()
    seeds: int | None = None
    tau: Sequence[float] = ()
    c: Sequence[float] = ()
    budget: int | None = None
    iterations: int | None = None

    def base(self, net: str, data: str, size: int | None) -> RunSpec:
        return describe_run(
            net, "bp", data=self.data or data, size=size, iterations=self.iterations
        )

    def one_size(self, published: int | None) -> int | None:
        if len(self.sizes) > 1:
            raise ShakeoutError("this experiment takes one size")
        return self.sizes[0] if self.sizes else published

    def protocol(
        self,
        base: RunSpec,
        methods: Sequence[str],
        seeds: int,
        refinements: Sequence[Refinement] = (),
    ) -> Protocol:
        budget = USUAL_BUDGET if self.budget is None else self.budget
        seeds = seeds if self.seeds is None else self.seeds
        return Protocol(base, methods, seeds, {"tau": self.tau, "c": self.c}, budget, refinements)


class Experiment(typing.Protocol):
    """`accepts` names the fields of Scope that mean something to it."""

    @property
    def accepts(self) -> tuple[str, ...]: ...

    def planned(self, scope: Scope, sweeper: Sweeper) -> list[RunSpec]: ...

    def run(self, scope: Scope, sweeper: Sweeper) -> Files: ...


def require_finished(records: Sequence[RunRecord]) -> None:
    for record in records:
        if record.divergence:
            raise ShakeoutError(f"{record.spec.regulariser}: {record.divergence}")
