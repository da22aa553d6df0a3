"""The paper's Tables 2, 3 and 4, and its Figures 4 and 5: test error over training set size."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from ..description import RunSpec
from ..errors import ShakeoutError
from ..methods import PAPER_METHODS
from ..report.lines import RunLine, lines_csv, read_lines
from ..report.outputs import refuse_foreign_files, write_outputs
from ..report.summary import summarise, summary_csv
from ..training import Sweeper
from .experiment import Files, Scope
from .protocol import Protocol
from .tuning import Refinement, lengths, rates_and_decays

SEEDS = 5


@dataclass(frozen=True)
class Table:
    name: str
    net: str
    data: str
    tunes_schedule: bool  # Where the paper gives none.
    paper: Mapping[int, tuple[float, float, float]]  # Its mean errors for BP, Dropout and Shakeout.
    # By size, where validation shows that the net's defaults fall short on the paper's data.
    first_decay: Mapping[int, float] = field(default_factory=dict)
    longer: Mapping[int, int] = field(default_factory=dict)  # Iterations to try last.
    accepts: tuple[str, ...] = ("data", "sizes", "seeds", "tau", "c", "budget", "iterations")

    def protocols(self, scope: Scope) -> list[Protocol]:
        return [self.protocol(scope, size) for size in sorted(scope.sizes or self.paper)]

    def protocol(self, scope: Scope, size: int) -> Protocol:
        base = scope.base(self.net, self.data, size)
        refinements: list[Refinement] = [rates_and_decays] if self.tunes_schedule else []
        if self.stem(scope) == self.name:
            if size in self.first_decay:
                base = base.rescheduled(weight_decay=self.first_decay[size])
            if size in self.longer:
                refinements.append(partial(lengths, self.longer[size]))
        return scope.protocol(base, PAPER_METHODS, SEEDS, refinements)

    def planned(self, scope: Scope, sweeper: Sweeper) -> list[RunSpec]:
        return [spec for protocol in self.protocols(scope) for spec in protocol.planned(sweeper)]

    def run(self, scope: Scope, sweeper: Sweeper) -> Files:
        """Each size replaces its own lines as it finishes, and keeps those of the others."""
        name = self.stem(scope)
        path = scope.out / f"{name}-runs.csv"
        lines = read_lines(path) if path.exists() else []
        refuse_foreign_files(scope.out, {f"{name}.csv": summary_csv([]), f"{name}.png": ""})
        for protocol in self.protocols(scope):
            outcome = protocol.run(sweeper, keep_weights=False)
            lines = [line for line in lines if line.size != protocol.base.size]
            lines += map(RunLine.of, [*outcome.trials, *outcome.finals])
            lines.sort(key=lambda line: line.size)
            write_outputs(scope.out, {path.name: lines_csv(lines)})
        return self.redraw(scope)

    def stem(self, scope: Scope) -> str:
        """Other data or another schedule gets files of its own, so that no table mixes them."""
        other_data = scope.data and scope.data != self.data and scope.data
        return "-".join(str(part) for part in (self.name, other_data, scope.iterations) if part)

    def redraw(self, scope: Scope) -> Files:
        from ..report.curves import sizes_png  # matplotlib is slow to import.

        name = self.stem(scope)
        path = scope.out / f"{name}-runs.csv"
        if not path.is_file():
            raise ShakeoutError(f"there is no {path} to draw from")
        lines = read_lines(path)
        rows = summarise(lines)
        if not rows:
            raise ShakeoutError(f"{path} holds no final run")
        paper = {
            (size, method): error
            for size, errors in self.paper.items()
            for method, error in zip(PAPER_METHODS, errors, strict=True)
            if name == self.name
        }
        figure = sizes_png(f"{self.net} on {scope.data or self.data}", rows, paper)
        return {
            f"{name}.csv": summary_csv(rows),
            f"{name}.png": figure,
            path.name: lines_csv(lines),
        }


TABLES = (
    Table("table2", "fc4096", "mnist", True, {
        500: (13.66, 11.76, 10.81),
        1_000: (8.49, 8.05, 7.19),
        3_000: (5.54, 4.87, 4.6),
        8_000: (3.57, 2.95, 2.96),
        20_000: (2.28, 1.82, 1.92),
        50_000: (1.55, 1.36, 1.35),
    }, first_decay={20_000: 1e-4, 50_000: 1e-4}, longer={50_000: 30_000}),
    Table("table3", "lenet", "mnist", True, {
        500: (9.76, 6.16, 4.83),
        1_000: (6.73, 4.01, 3.43),
        3_000: (2.93, 2.06, 1.86),
        8_000: (1.7, 1.23, 1.31),
        20_000: (0.97, 0.83, 0.77),
        50_000: (0.78, 0.62, 0.58),
    }),
    Table("table4", "cifar80sec", "cifar10", False, {
        300: (68.26, 65.34, 63.71),
        700: (59.78, 56.04, 54.66),
        2_000: (50.73, 46.24, 44.39),
        5_500: (41.41, 36.01, 34.54),
        15_000: (32.53, 27.28, 26.53),
        40_000: (24.48, 20.5, 20.56),
    }),
)  # fmt: skip
