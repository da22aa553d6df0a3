import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from shakeout import describe_run
from shakeout.experiments.experiment import Scope
from shakeout.experiments.protocol import Protocol
from shakeout.experiments.tables import TABLES
from shakeout.experiments.tuning import rates_and_decays
from shakeout.report.summary import paired_difference


class Landscape:
    """Stands in for training: the error is the distance from a known best, and large c diverges."""

    def __init__(self, tau, c):
        self.tau, self.c, self.seen = tau, c, set()

    def run(self, specs, *_):
        self.seen |= set(specs)
        return [SimpleNamespace(spec=spec, validation_error=self.error(spec)) for spec in specs]

    def error(self, spec):
        each = spec.regulariser
        from_c = abs(math.log(each.c / self.c)) if each.c else 0
        from_rate = abs(spec.schedule.learning_rate - 0.3)
        return None if each.c > 1 else abs(each.tau - self.tau) + from_c + from_rate


@pytest.mark.parametrize(("tau", "c"), [(0.5, 0.1), (0.05, 1), (0.95, 0.001)])
def test_grid_grows_to_the_best_and_both_methods_see_every_tau(tau, c):
    landscape = Landscape(tau, c)
    protocol = Protocol(
        describe_run(method="bp"), ["bp", "dropout", "shakeout"], 1, {}, 100, [rates_and_decays]
    )
    finals = [record.spec for record in protocol.run(landscape, False).finals]
    assert [(spec.regulariser.tau, spec.regulariser.c) for spec in finals] == [
        (0, 0),
        (tau, 0),
        (tau, c),
    ]
    assert {spec.schedule.learning_rate for spec in finals} == {0.3}
    taus = [
        {s.regulariser.tau for s in landscape.seen if s.regulariser.method == m}
        for m in ("dropout", "shakeout")
    ]
    assert taus[0] == taus[1]
    assert {spec for spec in landscape.seen if spec.score_test} == set(finals)


class LongerHelpsNoise(Landscape):
    def error(self, spec):
        sign = 1 if spec.regulariser.method == "bp" else -1
        return super().error(spec) + sign * spec.schedule.iterations * 1e-6


@pytest.mark.parametrize(
    ("size", "given_iterations", "decay", "iterations"),
    [
        (8_000, None, 5e-4, [4_800] * 3),
        (20_000, None, 1e-4, [12_000] * 3),
        (50_000, None, 1e-4, [12_000, 30_000, 30_000]),
        (50_000, 100, 5e-4, [100] * 3),
    ],
)
def test_table2_lets_each_method_choose_its_length(size, given_iterations, decay, iterations):
    protocol = TABLES[0].protocol(Scope(Path(), seeds=1, iterations=given_iterations), size)
    finals = protocol.run(LongerHelpsNoise(0.5, 0.01), False).finals
    assert [record.spec.schedule.iterations for record in finals] == iterations
    assert {record.spec.schedule.weight_decay for record in finals} == {decay}
    assert {record.spec.schedule.learning_rate for record in finals} == {0.3}


@given(st.integers(0, 60))
def test_budget_is_never_passed(budget):
    outcome = Protocol(describe_run(method="bp"), ["dropout", "shakeout"], 1, {}, budget).run(
        Landscape(0.02, 1e-6), False
    )
    assert len(outcome.trials) <= budget


@given(st.integers(2, 9), st.integers(0, 99))
def test_interval_is_the_paired_t_tests(count, seed):
    first, second = np.random.default_rng(seed).random((2, count))
    unpaired = {99: 5.0}
    mean, *interval = paired_difference(dict(enumerate(first)) | unpaired, dict(enumerate(second)))
    assert mean == pytest.approx(np.mean(first - second))
    assert interval == pytest.approx(list(stats.ttest_rel(first, second).confidence_interval()))
