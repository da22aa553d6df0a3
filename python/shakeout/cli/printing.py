"""Results as the terminal shows them."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from ..data import SOURCES
from ..experiments.compare import Comparison
from ..record import RunRecord
from ..report.summary import SummaryRow

AUTOENCODER_UNIT = "Errors are 100 times the mean squared error of a pixel."


def error_text(row: SummaryRow) -> str:
    if row.mean_error is None:
        return "-"
    return f"{row.mean_error:.2f}" + ("" if row.std_error is None else f" ± {row.std_error:.2f}")


def print_comparison(comparison: Comparison) -> None:
    spec = comparison.records[0].spec
    print(f"\n{spec.net} trained on {spec.size:,} examples of {spec.data}")
    table = Table("method", "τ", "c", "test error (%)", "runs", box=box.SIMPLE_HEAD)
    for row in comparison.rows:
        runs = f"{row.runs}" + (f" ({row.diverged} more diverged)" if row.diverged else "")
        tau, c = (f"{value:g}" if value else "" for value in (row.tau, row.c))
        table.add_row(row.method, tau, c, error_text(row), runs)
    Console().print(table)
    print(f"Mean ± standard deviation, tested on {comparison.tested_on}.")
    if spec.net == "autoencoder":
        print(AUTOENCODER_UNIT)
    if trials := comparison.validation_records:
        diverged = sum(record.divergence is not None for record in trials)
        lost = f", of which {diverged} diverged" if diverged else ""
        print(f"Settings were chosen on validation data, from {len(trials)} runs{lost}.")
    elif comparison.chosen_beforehand:
        print("τ and c were chosen beforehand on validation data; --tune chooses them again.")
    print(f"Wrote summary.csv, runs.csv and comparison.png to {comparison.folder}")


def print_run(record: RunRecord, folder: Path) -> None:
    spec = record.spec
    print(f"{spec.net} trained on {spec.size:,} examples of {spec.data} with {spec.noise}")
    print(f"Validation error {record.validation_error:.2f}%")
    print(f"Test error {record.test_error:.2f}% on {SOURCES[spec.data].test_description}")
    if spec.net == "autoencoder":
        print(AUTOENCODER_UNIT)
    print(f"The run is in {folder}")
