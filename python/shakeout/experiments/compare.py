"""The main job: does Shakeout help on this data, and at which τ and c?"""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from caffe.proto import caffe_pb2

from ..data import DataSource
from ..data.loading import Arrays
from ..description import PAPER_METHODS, Regulariser, RunSpec
from ..files import StrPath, write_file
from ..record import RunRecord
from ..report.lines import RunLine, lines_csv
from ..report.summary import SummaryRow, summarise, summary_csv, verdict
from ..training import Estimate, Sweeper, describe_run
from .protocol import Outcome, Protocol
from .tuning import USUAL_BUDGET

# Chosen with `shakeout compare --tune` for the default data, net and schedule.
CHOSEN_BEFOREHAND = {
    "bp": Regulariser(method="bp"),
    "dropout": Regulariser(method="dropout", tau=0.9),
    "shakeout": Regulariser(method="shakeout", tau=0.5, c=1),
}


@dataclass(frozen=True)
class Comparison:
    """A dry run has only `estimate`. `best_runs` maps each method to the folder of its final run
    with the lowest validation error."""

    folder: Path
    estimate: Estimate | None = None
    rows: Sequence[SummaryRow] = ()
    records: Sequence[RunRecord] = ()
    validation_records: Sequence[RunRecord] = ()
    best_runs: dict[str, Path] | None = None
    chosen_beforehand: bool = False

    @property
    def verdict(self) -> str | None:
        return verdict(self.rows)

    @property
    def shakeout_param(self) -> str | None:
        """The block to paste into a prototxt."""
        for row in self.rows:
            if row.method == "shakeout":
                message = caffe_pb2.ShakeoutParameter(dropout_ratio=row.tau, shakeout_scale=row.c)
                return f"shakeout_param {{\n{textwrap.indent(str(message), '  ')}}}"
        return None


def compare(
    net: StrPath | None = None,
    *,
    data: DataSource = "digits",
    label: str | None = None,
    test: StrPath | Arrays | None = None,
    widths: Sequence[int] = (),
    out: StrPath | None = None,
    size: int | None = None,
    methods: Sequence[str] = PAPER_METHODS,
    seeds: int | None = None,
    tau: float | Sequence[float] = (),
    c: float | Sequence[float] = (),
    budget: int = USUAL_BUDGET,
    tune: bool = False,
    iterations: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    data_dir: StrPath | None = None,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    progress: bool = False,
) -> Comparison:
    """Writes summary.csv, runs.csv and the figures to `out`, and the runs under it.

    Settings are chosen in at most `budget` validation runs; `tau` and `c` fix or narrow those two.
    The default run has three seeds and settings chosen beforehand, unless `tune`; others have five.
    """
    base = describe_run(
        net, "bp", data=data, label=label, test=test, widths=widths, size=size,
        iterations=iterations,
        batch_size=batch_size, learning_rate=learning_rate, weight_decay=weight_decay,
    )  # fmt: skip
    given = {
        name: [value] if isinstance(value, float | int) else value
        for name, value in (("tau", tau), ("c", c))
    }
    is_default = base == describe_run(method="bp")
    protocol = Protocol(
        base, methods, (3 if is_default else 5) if seeds is None else seeds, given, budget
    )
    chosen: list[RunSpec] = []
    if (
        is_default
        and not (tune or protocol.tuner.given)
        and {*protocol.tuner.methods} <= {*CHOSEN_BEFOREHAND}
    ):
        chosen = [
            base.model_copy(update={"regulariser": CHOSEN_BEFOREHAND[m]})
            for m in protocol.tuner.methods
        ]
    folder = Path(
        out or Path("runs", f"compare-{base.net.name}-{Path(base.data.name).stem}-{base.size}")
    )
    sweeper = Sweeper(folder / "runs", data_dir, jobs, scheduler, progress, device)
    if dry_run:
        return Comparison(
            folder, sweeper.estimate(protocol.finals(chosen) or protocol.planned(sweeper))
        )

    outcome = protocol.run(sweeper, keep_weights=True, chosen=chosen)
    rows = write_report(outcome, folder)
    finished = [record for record in outcome.finals if record.validation_error is not None]
    best_runs = {
        str(record.spec.regulariser.method): folder / "runs" / record.spec.name
        for record in sorted(finished, key=lambda record: -(record.validation_error or 0))
    }
    return Comparison(folder, None, rows, outcome.finals, outcome.trials, best_runs, bool(chosen))


def write_report(outcome: Outcome, folder: Path) -> list[SummaryRow]:
    from ..report.comparison_figures import comparison_png, tuning_png  # Slow to import.

    lines = [RunLine.of(record) for record in [*outcome.trials, *outcome.finals]]
    rows = summarise(lines)
    write_file(folder / "summary.csv", summary_csv(rows))
    write_file(folder / "runs.csv", lines_csv(lines))
    write_file(folder / "comparison.png", comparison_png(outcome.finals))
    if any(record.spec.regulariser.tau for record in outcome.trials):
        chosen = [record.spec.regulariser for record in outcome.finals]
        write_file(folder / "tuning.png", tuning_png(outcome.trials, chosen))
    else:
        (folder / "tuning.png").unlink(missing_ok=True)  # It would show an earlier choice.
    return rows
