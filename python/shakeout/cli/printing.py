"""Results as the terminal shows them."""

from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from ..description import RunSpec
from ..experiments.compare import Comparison
from ..record import RunRecord
from ..report.summary import SummaryRow
from ..training import Estimate


def print_written(paths: Iterable[Path]) -> None:
    for path in paths:
        print(f"Wrote {path}")


def print_estimate(estimate: Estimate) -> None:
    print(f"{estimate.runs} runs, of which {estimate.finished} are finished.")
    if estimate.finished < estimate.runs:
        print(
            f"The rest take about {timedelta(seconds=round(estimate.seconds))} here; more "
            "where a grid has to grow."
        )


def print_heading(spec: RunSpec, ending: str = "") -> None:
    print(f"{spec.net.name} trained on {spec.size:,} examples of {spec.data.name}{ending}")
    if spec.net.name == "autoencoder":
        print("Errors are 100 times the mean squared error of a pixel.")


def error_text(row: SummaryRow) -> str:
    if row.mean_error is None:
        return "-"
    return f"{row.mean_error:.2f}" + ("" if row.std_error is None else f" ± {row.std_error:.2f}")


def print_comparison(comparison: Comparison) -> None:
    spec = comparison.records[0].spec
    settings = {
        str(r.spec.regulariser.method): r.spec.regulariser.settings() for r in comparison.records
    }
    print_heading(spec)
    table = Table("method", "settings", "test error (%)", "runs", box=box.SIMPLE_HEAD)
    for row in comparison.rows:
        runs = f"{row.runs}" + (f" ({row.diverged} more diverged)" if row.diverged else "")
        table.add_row(row.method, settings[row.method], error_text(row), runs)
    Console().print(table)
    print(f"Mean ± standard deviation, tested on {spec.data.test_description}.")
    if trials := comparison.validation_records:
        diverged = sum(record.divergence is not None for record in trials)
        lost = f", of which {diverged} diverged" if diverged else ""
        print(
            f"Settings were chosen on {spec.data.validation_size:,} validation examples, in "
            f"{len(trials)} runs{lost}."
        )
    elif comparison.chosen_beforehand:
        print("τ and c were chosen beforehand on validation data; --tune chooses them again.")
    print(f"summary.csv, runs.csv and the figures are in {comparison.folder}")
    for method, run in sorted((comparison.best_runs or {}).items()):
        print(f"  the {method} run with the lowest validation error: {run}")
    for paragraph in filter(None, [comparison.verdict, comparison.shakeout_param]):
        print(f"\n{paragraph}")


def print_run(record: RunRecord, folder: Path) -> None:
    print_heading(record.spec, f" with {record.spec.regulariser}")
    print(f"Validation error {record.validation_error:.2f}%")
    print(f"Test error {record.test_error:.2f}% on {record.spec.data.test_description}")
    print(f"The run is in {folder}")
