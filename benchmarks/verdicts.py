"""How often the verdict errs, over many draws of tables whose truth is known.

Usage: python -m benchmarks.verdicts OUT.csv [DRAWS]. It runs `compare`'s protocol, in memory.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from shakeout import describe_run, load_dataset
from shakeout.experiments.evidence import HeldOutAnswers
from shakeout.experiments.protocol import Protocol
from shakeout.experiments.tuning import Given
from shakeout.methods import PAPER_METHODS
from shakeout.report.verdict import CONSTANT, Verdict
from shakeout.training.runners import MemoryRunner

Claims = dict[str, object]


def verdicts(
    data: Any, seeds: int, budget: int, given: Given, **choices: Any
) -> dict[str, Verdict]:
    """By each metric, from the same runs."""
    runner = MemoryRunner(load_dataset(data))
    base = describe_run(None, "bp", data=runner.dataset, widths=16, **choices)
    protocol = Protocol(base, PAPER_METHODS, seeds, given, budget, cross_validates=True)
    answers = HeldOutAnswers(
        protocol.run(runner, False).finals,
        lambda spec: np.asarray(runner.results[spec].test_answers),
        runner.dataset,
    )
    return {name: answers.verdict(base.task.metrics[name]) for name in ("error", "auc", "log-loss")}


def narrowed(verdict: Verdict, seeds: int, folds: int) -> Verdict:
    evidence = {name: [f[:seeds] for f in each[:folds]] for name, each in verdict.evidence.items()}
    return Verdict(verdict.metric, evidence)


def twins(verdict: Verdict) -> Verdict:
    """One method's odd and even seeds, as two methods. Their true difference is zero."""
    runs, constant = verdict.evidence["dropout"], verdict.evidence[CONSTANT]
    return Verdict(verdict.metric, {
        "dropout": [fold[::2] for fold in runs],
        "shakeout": [fold[1::2] for fold in runs],
        CONSTANT: [fold[::2] for fold in constant],
    })  # fmt: skip


def claims(case: str, verdict: Verdict, first: str = "shakeout") -> Claims:
    folds, gap = verdict.evidence[CONSTANT], verdict.gap(first, "dropout")
    return {
        "case": case,
        "metric": verdict.metric.name,
        "folds": len(folds),
        "seeds": len(folds[0]),
        "winner": verdict.winner is not None,
        "recommends": verdict.recommended is not None,
        "pair_differs": gap.low > 0 or gap.high < 0,
        "gap": gap.mean,
        "low": gap.low,
        "high": gap.high,
    }


def draw(number: int) -> Iterator[Claims]:
    random = np.random.default_rng(number)
    noise = random.normal(size=(120, 10)), random.integers(0, 2, 120)
    for verdict in verdicts(noise, 10, 0, {}, iterations=60, refit=False).values():
        for seeds, folds in ((1, 5), (3, 5), (10, 5), (2, 1), (10, 1)):
            yield claims("noise", narrowed(verdict, seeds, folds))
    for verdict in verdicts(noise, 1, 50, {}).values():
        yield claims("noise, searched and stopped early", verdict)

    x = random.normal(size=(200, 30))
    strong = {"tau": [0.5], "input_tau": [0.3]}
    signal = x, x[:, :3].sum(axis=1) + random.logistic(size=200) / 2 > 0
    for verdict in verdicts(
        signal, 4, 0, strong, iterations=300, learning_rate=0.005, refit=False
    ).values():
        for folds in (5, 1):
            yield claims("signal: twins", twins(narrowed(verdict, 4, folds)))
            yield claims("signal: Shakeout and Dropout", narrowed(verdict, 4, folds))
            yield claims("signal: overfitted BP and Dropout", narrowed(verdict, 4, folds), "bp")


def main(out: Path, draws: int) -> None:
    """Shares of the draws. `covers` is how often the interval holds the true gap: zero where
    that is known, and otherwise the mean gap of all draws."""
    frame = pandas.DataFrame(claim for number in range(draws) for claim in draw(number))
    keys = ["case", "metric", "folds", "seeds"]
    is_noise = frame["case"].str.startswith("noise") & (frame["metric"] != "log-loss")
    is_zero = is_noise | frame["case"].str.endswith("twins")
    truth = frame.groupby(keys)["gap"].transform("mean").mask(is_zero, 0)
    frame["covers"] = (frame.pop("low") <= truth) & (truth <= frame.pop("high"))
    summary = frame.groupby(keys).mean().assign(draws=frame.groupby(keys).size())
    summary.to_csv(out, float_format="%.4g")
    print(summary.to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 200)
