"""What lets a stopped run carry on: Caffe's snapshot, and the curve so far."""

import shutil
from pathlib import Path
from typing import Any, Literal

from ..record import CurvePoint, Timing
from ..stored import Stored, read

PREFIX = "run"


class Progress(Stored):
    format_version: Literal[1] = 1
    iteration: int = 0
    curve: tuple[CurvePoint, ...] = ()
    loss_sum: float = 0  # Since the curve's last point.
    seconds: Timing = Timing()
    prior_moments: tuple[float, ...] = ()


class Checkpoints:
    """The progress file is written last, so it always names a complete snapshot."""

    def __init__(self, run: Path) -> None:
        self.folder = run / "checkpoint"
        self.prefix = self.folder / PREFIX
        self.best_weights = self.folder / "best.caffemodel"
        self.progress_file = self.folder / "progress.json"

    def restore(self, solver: Any) -> Progress:
        if not self.progress_file.exists():
            return Progress()
        progress = read(Progress, self.progress_file)
        solver.restore(f"{self.prefix}_iter_{progress.iteration}.solverstate")
        return progress

    def save(self, solver: Any, progress: Progress) -> None:
        solver.snapshot()
        progress.write(self.progress_file)
        for path in self.folder.glob(f"{PREFIX}_iter_*"):
            if path.stem != f"{PREFIX}_iter_{progress.iteration}":
                path.unlink()

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
