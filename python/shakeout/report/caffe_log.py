"""Reads the losses, scores and rates out of Caffe's training logs."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ..errors import ShakeoutError
from .csv_text import as_csv

# A job runner may put text of its own before glog's prefix.
PREFIX = re.compile(r"[IWEF](\d{4})?(\d\d)(\d\d)\s+(\d\d):(\d\d):(\d\d)\.(\d{6})\s+\S+\s+\S+:\d+\]")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
VALUE = r"(?P<value>\S+?)(?:,? .*)?"
START = re.compile(r"Solving\b.*|Initializing solver from parameters.*")
STEP = re.compile(rf"Iteration (?P<at>\d+)(?: \(.*?\))?, (?P<name>loss|lr) = {VALUE}")
TESTING = re.compile(r"Iteration (?P<at>\d+), Testing net(?: \(#(?P<net>\d+)\))?")
OUTPUT = re.compile(rf"(?P<phase>Train|Test) net output #(?P<number>\d+): (?P<name>.*?) = {VALUE}")
OLD_SCORE = re.compile(rf"Test (?P<name>score #\d+): {VALUE}")
TEST_LOSS = re.compile(rf"Test loss: {VALUE}")


class Series(NamedTuple):
    net: str  # "train", "test", "test1" and so on; empty for the solver's own values.
    name: str
    position: int = 0  # Among the values of one output.


LOSS, RATE = Series("", "loss"), Series("", "learning_rate")


@dataclass
class Row:
    run: int
    iteration: int
    seconds: float | None
    values: dict[Series, float] = field(default_factory=dict)


@dataclass
class History:
    rows: list[Row]
    superseded: int  # Rows that were left out, because a resumed run went back before them.

    def series(self) -> list[Series]:
        found = dict.fromkeys(series for row in self.rows for series in row.values)
        return sorted(found, key=lambda s: (s != RATE, s != LOSS, s.net != "train", s.net))

    def csv(self) -> str:
        columns = self.series()
        several = {(series.net, series.name) for series in columns if series.position}
        names = [
            (f"{net}/{name}" if net else name) + (f"[{position}]" if (net, name) in several else "")
            for net, name, position in columns
        ]
        return as_csv(
            ["run", "iteration", "seconds", *names],
            (
                [row.run, row.iteration, "" if row.seconds is None else f"{row.seconds:.3f}"]
                + [row.values.get(series, "") for series in columns]
                for row in self.rows
            ),
        )


class Clock:
    """Adds up the time between prefixes, which usually have no year."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.last: re.Match[str] | None = None

    def advance(self, prefix: re.Match[str] | None) -> float | None:
        if prefix is None:
            return None
        if self.last is not None:
            self.seconds += max(seconds_between(self.last, prefix), 0)
        self.last = prefix
        return self.seconds


def seconds_between(first: re.Match[str], second: re.Match[str]) -> float:
    start, end = ([int(number) for number in prefix.groups()[1:]] for prefix in (first, second))
    if first[1] and second[1]:
        years = int(first[1]), int(second[1])
    else:
        new_year = end[0] < start[0]
        leap = 2000 if start[:2] == [2, 29] else 2000 - new_year
        year = leap if [2, 29] in (start[:2], end[:2]) else 2001
        years = year, year + new_year
    return (moment(years[1], *end) - moment(years[0], *start)).total_seconds()


def moment(year: int, month: int, day: int, *time: int) -> datetime:
    hour, minute, second, microsecond = time
    return datetime(year, month, day, hour, minute, second, microsecond)


def number(text: str) -> float:
    """Windows spells nan and inf as -nan(ind), 1.#QNAN, 1.#IND and 1.#INF."""
    if re.fullmatch(r"-?(nan\(\w+\)|1\.#(QNAN|IND))", text):
        return float("nan")
    try:
        return float(text.replace("1.#INF", "inf"))
    except ValueError:
        raise ValueError(f"'{text}' is not a number") from None


class Reader:
    def __init__(self) -> None:
        self.history = History([], 0)
        self.clock = Clock()
        self.restarted = False
        self.test_net = "test"
        self.outputs_seen: Counter[str] = Counter()
        self.values_read = 0

    def read(self, line: str) -> None:
        prefix = PREFIX.search(line)
        message = " ".join(COLOUR.sub("", line[prefix.end() if prefix else 0 :]).split())
        if START.fullmatch(message):
            self.restarted, self.clock = True, Clock()
            self.clock.advance(prefix)
        elif found := STEP.fullmatch(message):
            value = number(found["value"])
            self.reach(int(found["at"]), prefix)
            self.note(LOSS if found["name"] == "loss" else RATE, value)
        elif found := TESTING.fullmatch(message):
            self.reach(int(found["at"]), prefix)
            self.test_net = f"test{int(found['net'] or 0) or ''}"
        elif found := OUTPUT.fullmatch(message):
            if found["number"] == "0":
                self.outputs_seen.clear()
            net, name = "train" if found["phase"] == "Train" else self.test_net, found["name"]
            self.note(Series(net, name, self.outputs_seen[name]), number(found["value"]))
            self.outputs_seen[name] += 1
        elif found := OLD_SCORE.fullmatch(message):
            self.note(Series(self.test_net, found["name"]), number(found["value"]))
        elif found := TEST_LOSS.fullmatch(message):
            self.note(Series("", f"{self.test_net}_loss"), number(found["value"]))

    def note(self, series: Series, value: float) -> None:
        # Values before a log's first "Iteration" line belong to an iteration that was cut off.
        if self.history.rows and not self.restarted:
            self.history.rows[-1].values[series] = value
            self.values_read += 1

    def reach(self, iteration: int, prefix: re.Match[str] | None) -> None:
        rows, seconds = self.history.rows, self.clock.advance(prefix)
        run = rows[-1].run if rows else 1
        if rows and (self.restarted or iteration < rows[-1].iteration):
            if not self.restarted:
                self.clock.seconds = 0
            if self.go_back_to(iteration):
                if rows[-1].iteration == iteration:
                    self.clock.seconds = 0
                self.clock.seconds += rows[-1].seconds or 0
            else:
                run += 1
            seconds = None if seconds is None else self.clock.seconds
        self.restarted = False
        if not rows or (rows[-1].run, rows[-1].iteration) != (run, iteration):
            rows.append(Row(run, iteration, seconds))

    def go_back_to(self, iteration: int) -> bool:
        """Drops the last run's later rows, unless training at `iteration` cannot be its sequel."""
        rows, kept = self.history.rows, len(self.history.rows)
        while kept and rows[kept - 1].run == rows[-1].run and rows[kept - 1].iteration > iteration:
            kept -= 1
        if not iteration or not kept or rows[kept - 1].run != rows[-1].run:
            return False
        self.history.superseded += len(rows) - kept
        del rows[kept:]
        return True


def read_logs(paths: Iterable[Path]) -> History:
    """One row for each logged iteration. Several logs are read as one, in the order given."""
    reader = Reader()
    for path in paths:
        values_before = reader.values_read
        with path.open(encoding="utf-8-sig", errors="replace") as log:
            for line_number, line in enumerate(log, 1):
                try:
                    reader.read(line)
                except ValueError as error:
                    if line.endswith("\n"):  # Otherwise Caffe is still writing it, or was killed.
                        raise ShakeoutError(f"{path}:{line_number}: {error}") from None
        if reader.values_read == values_before:
            raise ShakeoutError(
                f"{path} has no losses or scores of a training. It must be UTF-8 text, from the "
                "standard error (2> log) of a solver that has `display` or `test_interval`"
            )
    reader.history.rows = [row for row in reader.history.rows if row.values]
    return reader.history
