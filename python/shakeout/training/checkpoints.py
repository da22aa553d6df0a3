"""What lets a stopped run carry on: Caffe's snapshot, and the curve so far."""

import shutil
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, Field

from ..record import CurvePoint, Timing
from ..stored import Stored, read

PREFIX = "run"


class Progress(Stored):
    format_version: Literal[1, 2] = 2
    iteration: int = 0
    reached: int = 0  # The last of the curve's marks that has been dealt with.
    curve: tuple[CurvePoint, ...] = ()
    loss_sum: float = 0  # Since the curve's last point.
    seconds: Timing = Timing()
    # Format 1 has it under the name of the one method that had a state.
    method_state: tuple[float, ...] = Field(
        default=(), validation_alias=AliasChoices("method_state", "prior_moments")
    )


class Checkpoints:
    """The progress file is written last, so it always names a complete snapshot."""

    def __init__(self, run: Path) -> None:
        self.folder = run / "checkpoint"
        self.prefix = self.folder / PREFIX
        self.best_weights = self.folder / "best.caffemodel"
        self.progress_file = self.folder / "progress.json"

    def average_file(self, iteration: int) -> Path:
        return Path(f"{self.prefix}_iter_{iteration}.average")

    def restore(self, solver: Any, average: Any, best: Any) -> Progress:
        """`average` and `best` are nets, or None where the run keeps no such weights."""
        if not self.progress_file.exists():
            return Progress()
        progress = read(Progress, self.progress_file)
        solver.restore(f"{self.prefix}_iter_{progress.iteration}.solverstate")
        if average:
            average.copy_from(self.average_file(progress.iteration))
        if best and progress.curve:
            best.copy_from(self.best_weights)
        return progress

    def save(self, solver: Any, average: Any, best: Any, progress: Progress) -> None:
        solver.snapshot()
        if average:
            average.save(self.average_file(progress.iteration))
        if best:
            best.save(self.best_weights)
        progress.write(self.progress_file)
        for path in self.folder.glob(f"{PREFIX}_iter_*"):
            if path.stem != f"{PREFIX}_iter_{progress.iteration}":
                path.unlink()

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
