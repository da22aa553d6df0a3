"""The paper's protocol at one size: choose settings on validation data, then train new seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..description import SETTINGS_OF_METHOD, RunSpec
from ..errors import ShakeoutError, look_up
from ..nets import METHODS
from ..record import RunRecord
from ..training import Sweeper
from .tuning import Refinement, Tuner, with_seed

MAX_SEEDS = 1_000


@dataclass(frozen=True)
class Outcome:
    trials: list[RunRecord]
    finals: list[RunRecord]


class Protocol:
    """Under one seed, all methods share the subset, the order and the initial weights."""

    def __init__(
        self,
        base: RunSpec,
        methods: Sequence[str],
        seeds: int,
        given: Mapping[str, Sequence[float]],
        budget: int,
        refinements: Sequence[Refinement] = (),
    ) -> None:
        names = list(dict.fromkeys(look_up("method", method, METHODS) for method in methods))
        if not names:
            raise ShakeoutError("give at least one method")
        if not 1 <= seeds <= MAX_SEEDS or budget < 0:
            raise ShakeoutError(f"seeds must be from 1 to {MAX_SEEDS}, and the budget at least 0")
        given = {setting: values for setting, values in given.items() if values}
        for setting in given:
            if not any(setting in SETTINGS_OF_METHOD[name] for name in names):
                raise ShakeoutError(f"{setting} has no meaning for {' or '.join(names)}")
        self.tuner = Tuner(base, names, given, budget)
        self.seeds, self.refinements = seeds, refinements

    def finals(self, chosen: Sequence[RunSpec]) -> list[RunSpec]:
        return [with_seed(spec, seed) for spec in chosen for seed in range(self.seeds)]

    def planned(self, sweeper: Sweeper) -> list[RunSpec]:
        """The runs, as far as they can be known: later ones stand in for choices not yet made."""
        tuner = self.tuner
        trials = tuner.trials(tuner.grid)
        guessed = [tuner.options(method, tuner.grid)[0] for method in tuner.methods]
        while not sweeper.unfinished(trials):  # Follow the finished runs as far as they lead.
            tuner.measure(trials, sweeper)
            guessed = [tuner.best(tuner.options(method, tuner.grid)) for method in tuner.methods]
            tuner.grid, before = tuner.widened(guessed), trials
            if (trials := tuner.trials(tuner.grid)) == before:
                break
        for refinement in self.refinements:
            trials += tuner.refining_trials(guessed, refinement)
            if not sweeper.unfinished(trials):
                guessed = tuner.refine(guessed, refinement, sweeper)
        return trials + self.finals(guessed)

    def run(self, sweeper: Sweeper, keep_weights: bool, chosen: Sequence[RunSpec] = ()) -> Outcome:
        """With `chosen`, nothing is tuned."""
        if not chosen:
            chosen = self.tuner.choose(sweeper)
            for refinement in self.refinements:
                chosen = self.tuner.refine(chosen, refinement, sweeper)
        title = f"Training on {self.tuner.base.size:,} examples"
        finals = sweeper.run(self.finals(chosen), title, keep_weights)
        return Outcome(list(self.tuner.records.values()), finals)
