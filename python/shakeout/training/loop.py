"""Steps a solver to its end, drawing the learning curve and keeping a checkpoint."""

import math
import time
from collections.abc import Callable
from typing import Any

import caffe

from ..data import Examples
from ..nets.graph import weight_layers
from ..record import CurvePoint, Timing
from .checkpoints import Checkpoints, Progress
from .evaluation import Evaluator
from .weight_sharing import attach_prior

CURVE_POINTS = 20
CURVE_EXAMPLES = 2_000
STEPS_PER_CALL = 50
SECONDS_BETWEEN_CHECKPOINTS = 30


class TrainingLoop:
    def __init__(
        self,
        solver: Any,
        checkpoints: Checkpoints,
        evaluator: Evaluator,
        validation: Examples,
        started: float,
    ) -> None:
        self.solver, self.checkpoints, self.evaluator = solver, checkpoints, evaluator
        self.watched = validation[:CURVE_EXAMPLES]
        progress = checkpoints.restore(solver)
        self.curve, self.loss_sum = list(progress.curve), progress.loss_sum
        self.step_seconds = progress.seconds.steps
        self.evaluation_seconds = progress.seconds.evaluation
        self.started = started - progress.seconds.total
        regulariser = evaluator.spec.regulariser
        self.stops_early = regulariser.method == "early-stopping"
        self.prior = None
        if regulariser.prior:
            layers = weight_layers(solver.net)
            self.prior = attach_prior(solver, layers, regulariser.prior, progress.prior_moments)

    def run(self, report: Callable[[int], None]) -> None:
        last = self.solver.param.max_iter
        marks = {math.ceil(last * point / CURVE_POINTS) for point in range(1, CURVE_POINTS + 1)}
        saved = time.monotonic()
        try:
            for mark in sorted(marks - {point.iteration for point in self.curve}):
                while self.solver.iter < mark:
                    if time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
                        self.save()
                        saved = time.monotonic()
                    self.step(min(STEPS_PER_CALL, mark - self.solver.iter))
                    report(self.solver.iter)
                self.add_point()
        except (KeyboardInterrupt, SystemExit):
            self.save()
            raise
        if self.stops_early:
            self.evaluator.net.copy_from(self.checkpoints.best_weights)

    def step(self, iterations: int) -> None:
        first, began = self.solver.iter, time.monotonic()
        try:
            self.solver.step(iterations)
        finally:
            self.loss_sum += self.solver.smoothed_loss * (self.solver.iter - first)
            self.step_seconds += time.monotonic() - began

    def measure(self, examples: Examples) -> float:
        began = time.monotonic()
        error = self.evaluator.error(examples)
        self.evaluation_seconds += time.monotonic() - began
        if not math.isfinite(error):
            raise caffe.DivergenceError(f"the error is not finite at iteration {self.solver.iter}")
        return error

    def add_point(self) -> None:
        steps = self.solver.iter - (self.curve[-1].iteration if self.curve else 0)
        point = CurvePoint(
            iteration=self.solver.iter,
            training_loss=self.loss_sum / steps,
            validation_error=self.measure(self.watched),
        )
        if self.stops_early and all(
            point.validation_error < p.validation_error for p in self.curve
        ):
            self.checkpoints.folder.mkdir(exist_ok=True)
            self.evaluator.net.save(self.checkpoints.best_weights)
        self.curve, self.loss_sum = [*self.curve, point], 0.0

    def seconds(self) -> Timing:
        total = time.monotonic() - self.started
        return Timing(steps=self.step_seconds, evaluation=self.evaluation_seconds, total=total)

    def save(self) -> None:
        progress = Progress(
            iteration=self.solver.iter,
            curve=tuple(self.curve),
            loss_sum=self.loss_sum,
            seconds=self.seconds(),
            prior_moments=tuple(self.prior.moments.ravel()) if self.prior else (),
        )
        self.checkpoints.save(self.solver, progress)
