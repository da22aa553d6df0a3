"""The main job: each method over several seeds, on the same subsets, orders and initial weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..data import SOURCES
from ..errors import ShakeoutError, look_up
from ..files import StrPath, write_file
from ..nets import ARCHITECTURES, METHODS, choose_noise
from ..nets.defaults import SETTINGS_OF_METHOD
from ..record import Noise, RunRecord, RunSpec, Seeds
from ..report.summary import SummaryRow, runs_csv, summarise, summary_csv
from ..training import describe_run, sweep
from ..training.describe import BUILT_IN_DATA
from .tuning import TUNING_SEED, best, candidates

# What `shakeout compare --tune` chooses for the default data, net and schedule.
CHOSEN_BEFOREHAND = {"bp": (None, None), "dropout": (0.9, None), "shakeout": (0.5, 0.3)}
MAX_SEEDS = 1_000


@dataclass(frozen=True)
class Comparison:
    rows: list[SummaryRow]
    records: list[RunRecord]
    validation_records: list[RunRecord]
    chosen_beforehand: bool
    tested_on: str
    folder: Path


def compare(
    net: str = "fc4096",
    *,
    data: str = BUILT_IN_DATA,
    out: StrPath | None = None,
    size: int | None = None,
    methods: Sequence[str] = tuple(METHODS),
    seeds: int = 3,
    tau: float | None = None,
    c: float | None = None,
    tune: bool = False,
    iterations: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    data_dir: StrPath | None = None,
    jobs: int | None = None,
    progress: bool = False,
) -> Comparison:
    """Writes summary.csv, runs.csv and comparison.png to `out`, and the runs under it.

    τ and c are chosen on validation data unless given. For the default run that was done
    beforehand; `tune` does it again.
    """
    base = describe_run(
        net, "bp", data=data, size=size, iterations=iterations, batch_size=batch_size,
        learning_rate=learning_rate, weight_decay=weight_decay,
    )  # fmt: skip
    names = list(dict.fromkeys(look_up("method", method, METHODS) for method in methods))
    check_choices(names, seeds, {"tau": tau, "c": c})
    architecture = ARCHITECTURES[base.net]
    folder = Path(out or Path("runs", f"compare-{base.net}-{base.data}-{base.size}"))
    run_all = partial(sweep, out=folder / "runs", data_dir=data_dir, jobs=jobs)

    beforehand = base == describe_run(method="bp") and tau is None and c is None and not tune
    options = [
        [choose_noise(architecture, name, *CHOSEN_BEFOREHAND[name])]
        if beforehand
        else candidates(architecture, name, base.size, tau, c)
        for name in names
    ]
    trials = [
        variant(base, noise, TUNING_SEED)
        for choices in options
        if len(choices) > 1
        for noise in choices
    ]
    validation = run_all(
        trials, keep_weights=False, progress="Choosing τ and c" if progress else None
    )
    chosen = [best(choices, validation) for choices in options]
    finals = [variant(base, noise, seed) for noise in chosen for seed in range(seeds)]
    records = run_all(finals, progress="Training" if progress else None)

    from ..report.figures import comparison_png  # matplotlib is slow to import.

    rows, tested_on = summarise(records), SOURCES[base.data].test_description
    write_file(folder / "summary.csv", summary_csv(rows))
    write_file(folder / "runs.csv", runs_csv([*validation, *records]))
    write_file(folder / "comparison.png", comparison_png(records))
    return Comparison(rows, records, validation, beforehand, tested_on, folder)


def check_choices(methods: Sequence[str], seeds: int, given: dict[str, float | None]) -> None:
    if not methods:
        raise ShakeoutError("give at least one method")
    if not 1 <= seeds <= MAX_SEEDS:
        raise ShakeoutError(f"seeds must be from 1 to {MAX_SEEDS}")
    for name, value in given.items():
        if value is not None and not any(name in SETTINGS_OF_METHOD[method] for method in methods):
            raise ShakeoutError(f"{name} has no meaning for {' or '.join(methods)}")


def variant(base: RunSpec, noise: Noise, seed: int) -> RunSpec:
    """A run that only helps to choose never sees the test set."""
    changes = {"noise": noise, "seeds": Seeds.derived_from(seed), "score_test": seed != TUNING_SEED}
    return base.model_copy(update=changes)
