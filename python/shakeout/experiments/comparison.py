"""What `compare` returns."""

import dataclasses
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caffe.proto import caffe_pb2

from ..description import FOLD_COUNT, RunSpec
from ..record import RunRecord
from ..report.summary import ComparedRow
from ..report.verdict import CONSTANT, Verdict
from ..training import Estimate


@dataclass(frozen=True, repr=False)
class Comparison:
    """A dry run has only `estimate`. `best_runs` maps each method to the folder of its final run
    with the lowest validation error. `slowed_records` diverged, and were repeated at a lower rate.

    `recommended` describes the run that `train_command` makes. It is None if nothing was learned.
    """

    folder: Path
    estimate: Estimate | None = None
    rows: Sequence[ComparedRow] = ()
    records: Sequence[RunRecord] = ()
    validation_records: Sequence[RunRecord] = ()
    best_runs: dict[str, Path] | None = None
    chosen_beforehand: bool = False
    slowed_records: Sequence[RunRecord] = ()
    judged: Verdict | None = None
    recommended: RunSpec | None = None
    train_command: str | None = None
    caveats: Sequence[str] = ()

    @property
    def winner(self) -> str | None:
        """The method that clearly beats every other one, and a constant prediction."""
        return self.judged.winner if self.judged else None

    @property
    def metric(self) -> str | None:
        return self.judged.metric.name if self.judged else None

    @property
    def verdict(self) -> str | None:
        return "\n".join([*self.judged.sentences(), *self.caveats]) if self.judged else None

    @property
    def shakeout_param(self) -> str | None:
        """The block to paste into a prototxt, if Shakeout is recommended."""
        if not self.recommended or (chosen := self.recommended.regulariser).method != "shakeout":
            return None
        message = caffe_pb2.ShakeoutParameter(dropout_ratio=chosen.tau, shakeout_scale=chosen.c)
        return f"shakeout_param {{\n{textwrap.indent(str(message), '  ')}}}"

    @property
    def is_cross_validated(self) -> bool:
        return any(record.spec.folds.test for record in self.records)

    @property
    def heading(self) -> str:
        spec = self.records[0].spec
        if self.is_cross_validated:
            examples = f"{spec.data.size:,} examples of {spec.data.name}"
            return f"{spec.net.name} cross-validated on {examples}"
        return self.records[0].heading

    def ranking(self) -> list[list[str]]:
        """A table of text, from its headings down."""
        assert self.judged
        metric, error = self.judged.metric, self.records[0].spec.task.error
        rows = {row.method: row for row in self.rows}
        table = [
            ["method", "settings", f"test {metric.heading}", "95% interval", error.heading, "runs"]
        ]
        for name in dict.fromkeys([*self.judged.scores, *rows]):
            score, row = self.judged.scores.get(name), rows.get(name)
            bounded = score and score.is_bounded and [*map(metric.number, (score.low, score.high))]
            mean_error = row.mean_error if row else self.rows[0].constant_error
            table.append([
                name,
                row.settings if row else "",
                metric.number(score.mean) if score else "-",
                " to ".join(bounded) if bounded else "-",
                "-" if mean_error is None else error.number(mean_error),
                f"{row.runs}" + f" ({row.diverged} diverged)" * bool(row.diverged) if row else "",
            ])  # fmt: skip
        return [line[:4] + line[5:] for line in table] if metric == error else table

    def method_notes(self) -> list[str]:
        """How the figures were come by."""
        data, trials = self.records[0].spec.data, len(self.validation_records)
        if self.is_cross_validated:
            notes = [f"Each of {FOLD_COUNT} folds was tested in turn, by nets that never saw it."]
            where = "for each fold on the other folds' examples"
        else:
            notes = [f"Tested on {data.test_description}."]
            where = f"on {data.validation_size:,} validation examples"
        notes.append("The intervals cover the draw of the test examples, and the seeds.")
        if trials:
            shown = "; the first fold's are shown" * self.is_cross_validated
            notes.append(f"Settings were chosen {where}, in {trials} runs{shown}.")
        elif self.chosen_beforehand:
            notes.append("τ and c were chosen beforehand on validation data; --tune does it again.")
        if slowed := len(self.slowed_records):
            notes.append(f"Runs that diverged and were repeated at a lower rate: {slowed}.")
        return notes

    def to_frame(self) -> Any:
        """The summary as a pandas DataFrame, best first, with a row for the constant predictor."""
        import pandas  # Slow to import.

        rows = {row.method: dataclasses.asdict(row) for row in self.rows}
        if self.judged:
            score = self.judged.scores[CONSTANT]
            rows[CONSTANT] = {
                "method": CONSTANT,
                "mean_error": self.rows[0].constant_error,
                "metric": self.metric,
                "score": score.mean,
                "score_low": score.low,
                "score_high": score.high,
                "rank": list(self.judged.scores).index(CONSTANT) + 1,
            }
        frame = pandas.DataFrame(rows.values())
        return frame.sort_values("rank", ignore_index=True) if rows else frame

    def __repr__(self) -> str:
        if not self.judged:
            return f"Comparison({self.estimate})"
        number = self.judged.metric.number
        scores = ", ".join(f"{k} {number(v.mean)}" for k, v in self.judged.scores.items())
        return f"Comparison(winner={self.winner!r}; {self.metric}: {scores})"
