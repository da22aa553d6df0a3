"""Chooses each method's settings on validation data. Runs made here never see the test set."""

import itertools
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..description import SETTINGS_OF_METHOD, Method, Regulariser, RunSpec, Seeds
from ..errors import ShakeoutError
from ..nets.defaults import filled
from ..record import RunRecord
from ..training import Sweeper

HALF_DECADES = tuple(float(f"{digit}e{power}") for power in range(-9, 2) for digit in (1, 3))
LADDERS = {"tau": (0.02, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.98)} | dict.fromkeys(
    ("c", "l1", "l2", "prior"), HALF_DECADES
)
STEADY_VALIDATION_SIZE = 1_000
MAX_REPEATS = 3
SCHEDULE_FACTORS = {"learning_rate": (1 / 3, 3), "weight_decay": (1 / 5, 5)}
USUAL_BUDGET = 100

Grid = dict[str, tuple[float, ...]]
Refinement = Callable[[RunSpec], list[RunSpec]]  # The options to try in the place of a choice.


def rungs_around(setting: str, centre: float) -> tuple[float, ...]:
    ladder = LADDERS[setting]
    middle = min(range(1, len(ladder) - 1), key=lambda i: abs(math.log(ladder[i] / centre)))
    return ladder[middle - 1 : middle + 2]


def first_grid(size: int) -> Grid:
    """More data needs less of each penalty."""
    centres = {"c": 0.1, "l1": 1e-4, "l2": 3e-3, "prior": 3e-6}
    scale = math.sqrt(500 / size)
    return {"tau": (0.3, 0.5, 0.7, 0.9)} | {
        name: rungs_around(name, centre * scale) for name, centre in centres.items()
    }


def with_seed(spec: RunSpec, seed: int) -> RunSpec:
    """Negative seeds are for validation runs, and the rest for final ones."""
    return spec.model_copy(update={"seeds": Seeds.derived_from(seed), "score_test": seed >= 0})


@dataclass
class Tuner:
    """Methods share one grid, so Dropout and Shakeout get the same values of τ. Wherever a
    method's best value is at the grid's edge, the grid grows, as far as `budget` runs allow.

    `given` holds the values of settings that the user has fixed or narrowed.
    """

    base: RunSpec
    methods: Sequence[Method]
    given: Mapping[str, Sequence[float]]
    budget: int
    records: dict[RunSpec, RunRecord] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.grid = first_grid(self.base.size) | {
            name: tuple(sorted(set(v))) for name, v in self.given.items()
        }
        self.free = [
            n
            for n in LADDERS
            if n not in self.given and any(n in SETTINGS_OF_METHOD[m] for m in self.methods)
        ]
        # A small validation set is noisy, so each setting gets several seeds.
        self.repeats = min(
            MAX_REPEATS, max(1, STEADY_VALIDATION_SIZE // self.base.data.validation_size)
        )
        while self.repeats > 1 and len(self.trials(self.grid)) > self.budget:
            self.repeats -= 1
        while len(self.trials(self.grid)) > self.budget:
            longest = max(self.free, key=lambda name: len(self.grid[name]), default=None)
            if longest is None or len(self.grid[longest]) == 1:
                raise ShakeoutError(
                    f"the values given need more than a budget of {self.budget} runs"
                )
            values = self.grid[longest]
            self.grid[longest] = values[1:] if len(values) % 2 else values[:-1]

    def options(self, method: Method, grid: Grid) -> list[RunSpec]:
        names = [name for name in SETTINGS_OF_METHOD[method] if name in grid]
        return [
            self.base.model_copy(
                update={
                    "regulariser": filled(
                        Regulariser, {"method": method}, dict(zip(names, values, strict=True))
                    )
                }
            )
            for values in itertools.product(*(grid[name] for name in names))
        ]

    def repeated(self, options: Sequence[RunSpec]) -> list[RunSpec]:
        """A lone option needs no run."""
        return [
            trial for option in options for trial in self.repeats_of(option) if len(options) > 1
        ]

    def repeats_of(self, option: RunSpec) -> list[RunSpec]:
        return [with_seed(option, -1 - repeat) for repeat in range(self.repeats)]

    def trials(self, grid: Grid) -> list[RunSpec]:
        return [
            trial for method in self.methods for trial in self.repeated(self.options(method, grid))
        ]

    def measure(self, trials: Sequence[RunSpec], sweeper: Sweeper) -> None:
        title = f"Choosing settings for {self.base.size:,} examples"
        self.records |= zip(trials, sweeper.run(trials, title), strict=True)

    def best(self, options: Sequence[RunSpec]) -> RunSpec:
        """One that diverged is never chosen. A tie goes to the option nearest the middle."""
        if len(options) == 1:
            return options[0]
        scores = {}
        for place, option in enumerate(options):
            errors = [self.records[trial].validation_error for trial in self.repeats_of(option)]
            if None not in errors:
                mean = statistics.fmean(error or 0 for error in errors)
                scores[option] = (round(mean, 9), abs(2 * place + 1 - len(options)))
        if not scores:
            method = options[0].regulariser.method
            raise ShakeoutError(
                f"every validation run of {method} diverged: lower the learning rate"
            )
        return min(scores, key=scores.__getitem__)

    def widened(self, chosen: Sequence[RunSpec]) -> Grid:
        grid = dict(self.grid)
        for name in self.free:
            picks = {
                getattr(s.regulariser, name)
                for s in chosen
                if name in SETTINGS_OF_METHOD[s.regulariser.method]
            }
            ladder, values = LADDERS[name], grid[name]
            low = ladder.index(values[0]) - (values[0] in picks)
            high = ladder.index(values[-1]) + (values[-1] in picks)
            wider = grid | {name: ladder[max(low, 0) : high + 1]}
            if len(self.trials(wider)) <= self.budget:
                grid = wider
        return grid

    def choose(self, sweeper: Sweeper) -> list[RunSpec]:
        while True:
            self.measure(self.trials(self.grid), sweeper)
            chosen = [self.best(self.options(method, self.grid)) for method in self.methods]
            wider = self.widened(chosen)
            if wider == self.grid:
                return chosen
            self.grid = wider

    def refining_trials(self, chosen: Sequence[RunSpec], refinement: Refinement) -> list[RunSpec]:
        return [trial for spec in chosen for trial in self.repeated(refinement(spec))]

    def refine(
        self, chosen: Sequence[RunSpec], refinement: Refinement, sweeper: Sweeper
    ) -> list[RunSpec]:
        """Every method, BP included, gets the same options."""
        self.measure(self.refining_trials(chosen, refinement), sweeper)
        return [self.best(refinement(spec)) for spec in chosen]


def with_schedule(spec: RunSpec, **changes: float) -> RunSpec:
    return spec.model_copy(update={"schedule": spec.schedule.model_copy(update=changes)})


def rates_and_decays(spec: RunSpec) -> list[RunSpec]:
    changes = [
        {name: float(f"{getattr(spec.schedule, name) * factor:.2g}")}
        for name, factors in SCHEDULE_FACTORS.items()
        for factor in factors
    ]
    changes.insert(len(changes) // 2, {})
    return [with_schedule(spec, **change) for change in changes]


def lengths(iterations: int, spec: RunSpec) -> list[RunSpec]:
    return [spec, with_schedule(spec, iterations=iterations)]
