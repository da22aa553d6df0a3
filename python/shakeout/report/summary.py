"""Mean errors for each method, as rows and as CSV."""

import csv
import io
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields

from ..record import Noise, RunRecord


@dataclass(frozen=True)
class SummaryRow:
    """Test errors in percent over the `runs` that finished; the deviation is the sample's."""

    size: int
    method: str
    tau: float
    c: float
    mean_error: float | None
    std_error: float | None
    runs: int
    diverged: int


def by_noise(records: Iterable[RunRecord]) -> dict[Noise, list[RunRecord]]:
    groups: dict[Noise, list[RunRecord]] = {}
    for record in records:
        groups.setdefault(record.spec.noise, []).append(record)
    return groups


def finished_errors(records: Iterable[RunRecord]) -> list[float]:
    return [record.test_error for record in records if record.test_error is not None]


def summarise(records: Iterable[RunRecord]) -> list[SummaryRow]:
    rows = []
    for noise, group in by_noise(records).items():
        errors = finished_errors(group)
        rows.append(
            SummaryRow(
                size=group[0].spec.size,
                method=noise.method,
                tau=noise.tau,
                c=noise.c,
                mean_error=statistics.fmean(errors) if errors else None,
                std_error=statistics.stdev(errors) if len(errors) > 1 else None,
                runs=len(errors),
                diverged=sum(record.divergence is not None for record in group),
            )
        )
    return rows


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([f"{v:.6g}" if isinstance(v, float) else v for v in row] for row in rows)
    return text.getvalue()


def summary_csv(rows: Iterable[SummaryRow]) -> str:
    return as_csv([field.name for field in fields(SummaryRow)], map(astuple, rows))


def runs_csv(records: Iterable[RunRecord]) -> str:
    header = ("run", "size", "method", "tau", "c", "validation_error", "test_error", "divergence")
    return as_csv(header, (
        (r.spec.name, r.spec.size, r.spec.noise.method, r.spec.noise.tau, r.spec.noise.c,
         r.validation_error, r.test_error, r.divergence)
        for r in records
    ))  # fmt: skip
