"""Mean errors for each size and method, and each method's paired difference from Dropout."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields

from .csv_text import as_csv
from .lines import RunLine
from .verdict import CONFIDENCE


@dataclass(frozen=True)
class SummaryRow:
    """Test errors in percent over the `runs` that finished; the deviation is the sample's.

    `minus_dropout` is the mean difference from Dropout over shared seeds, and `low` to `high` its
    95% confidence interval.
    """

    size: int
    method: str
    tau: float
    c: float
    mean_error: float | None
    std_error: float | None
    runs: int
    diverged: int
    minus_dropout: float | None
    low: float | None
    high: float | None
    l1: float
    l2: float
    prior: float
    learning_rate: float
    weight_decay: float


@dataclass(frozen=True)
class ComparedRow(SummaryRow):
    """Here `low` to `high` also covers the draw of the test examples, as the score's interval does.
    The rank counts the constant predictor too."""

    input_tau: float
    settings: str
    metric: str
    score: float | None
    score_low: float | None
    score_high: float | None
    rank: int | None
    constant_score: float
    constant_error: float


def paired_difference(
    first: dict[int, float], second: dict[int, float]
) -> tuple[float | None, float | None, float | None]:
    from scipy.special import stdtrit  # Slow to import.

    differences = [first[seed] - second[seed] for seed in first if seed in second]
    if not differences:
        return None, None, None
    mean, count = statistics.fmean(differences), len(differences)
    if count == 1:
        return mean, None, None
    quantile = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2))
    margin = quantile * statistics.stdev(differences) / math.sqrt(count)
    return mean, mean - margin, mean + margin


def errors_by_seed(lines: Iterable[RunLine]) -> dict[int, float]:
    return {line.seed: line.test_error for line in lines if line.test_error is not None}


def summarise(lines: Iterable[RunLine]) -> list[SummaryRow]:
    groups: dict[tuple[int, str], list[RunLine]] = {}
    for line in lines:
        if line.role == "final":
            groups.setdefault((line.size, line.method), []).append(line)
    rows = []
    for (size, method), group in groups.items():
        by_seed, first = errors_by_seed(group), group[0]
        errors = list(by_seed.values())
        baseline = {} if method == "dropout" else errors_by_seed(groups.get((size, "dropout"), []))
        rows.append(SummaryRow(
            size, method, first.tau, first.c,
            statistics.fmean(errors) if errors else None,
            statistics.stdev(errors) if len(errors) > 1 else None,
            len(errors), len(group) - len(errors), *paired_difference(by_seed, baseline),
            first.l1, first.l2, first.prior, first.learning_rate, first.weight_decay,
        ))  # fmt: skip
    return rows


def summary_csv(rows: Sequence[SummaryRow]) -> str:
    header = [field.name for field in fields(rows[0] if rows else SummaryRow)]
    return as_csv(header, map(astuple, rows))
