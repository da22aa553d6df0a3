"""What trains a list of descriptions: a Sweeper, threads in memory, or either at lower rates."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Protocol

import caffe

from ..data import Dataset
from ..description import RunSpec
from ..record import RunRecord
from ..tasks import Answers
from .devices import running_on
from .fitting import fit_in_memory
from .plain_net import PlainNet

RATE_DIVISORS = (3, 10, 100, 1_000)


class Runner(Protocol):
    def run(self, specs: Sequence[RunSpec], title: str, keep_weights: bool) -> list[RunRecord]: ...


@dataclass(frozen=True)
class Result:
    """What is worth keeping of a run in memory."""

    record: RunRecord
    net: PlainNet | None
    test_answers: Answers | None


@dataclass
class MemoryRunner:
    """Trains on one table, and keeps the `results`. As in a sweep, a run has one thread."""

    dataset: Dataset
    threads: int = 1
    device: str = "cpu"
    results: dict[RunSpec, Result] = field(default_factory=dict)

    def fit(self, spec: RunSpec) -> Result:
        caffe.set_num_threads(1)
        with running_on(self.device):
            fit = fit_in_memory(spec, self.dataset)
            return Result(fit.record, PlainNet.of(fit), fit.test_answers)

    def run(self, specs: Sequence[RunSpec], title: str, keep_weights: bool) -> list[RunRecord]:
        waiting = [spec for spec in dict.fromkeys(specs) if spec not in self.results]
        with ThreadPoolExecutor(self.threads) as pool:
            self.results |= zip(waiting, pool.map(self.fit, waiting), strict=True)
        return [self.results[spec].record for spec in specs]


@dataclass
class LoweringRates:
    """Answers a run that diverges with the same run at a lower rate. `replaced` has the former."""

    runner: Runner
    replaced: list[RunRecord] = field(default_factory=list)

    def run(self, specs: Sequence[RunSpec], title: str, keep_weights: bool) -> list[RunRecord]:
        records = dict(zip(specs, self.runner.run(specs, title, keep_weights), strict=True))
        for divisor in RATE_DIVISORS:
            diverged = [spec for spec, record in records.items() if record.divergence]
            if not diverged:
                break
            self.replaced += [records[spec] for spec in diverged]
            slower = [
                spec.rescheduled(
                    learning_rate=float(f"{spec.schedule.learning_rate / divisor:.2g}")
                )
                for spec in diverged
            ]
            again = self.runner.run(slower, "Lowering the rate", keep_weights)
            records |= zip(diverged, again, strict=True)
        return [records[spec] for spec in specs]
