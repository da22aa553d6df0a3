"""Solver settings are honoured or refused."""

import caffe
import pytest

from support.building import (
    classifier,
    data_layer,
    make_lmdb,
    run,
    solver_file,
    weights,
)
from support.devices import has_gpu


@pytest.fixture
def text():
    return classifier(data_layer(make_lmdb()))


def test_solver_class_is_honoured_or_refused(text):
    with pytest.raises(caffe.Error, match="Adam, not SGD"):
        caffe.SGDSolver(solver_file(text, type='"Adam"'))
    by_class, by_type = (
        caffe.AdamSolver(solver_file(text)),
        caffe.get_solver(solver_file(text, type='"Adam"')),
    )
    by_class.step(2)
    by_type.step(2)
    assert isinstance(by_type, caffe.AdamSolver)
    assert (weights(by_class.net) == weights(by_type.net)).all()


@pytest.mark.skipif(has_gpu(), reason="there is a GPU")
def test_gpu_mode_says_how_to_run_on_the_cpu(text):
    path = solver_file(text, solver_mode="GPU")
    for attempt in (
        lambda: caffe.get_solver(path),
        lambda: caffe.SGDSolver(path),
        caffe.set_mode_gpu,
    ):
        with pytest.raises(caffe.Error, match="solver_mode: CPU"):
            attempt()
    assert "solver_mode: CPU" in run("caffe", "train", "-solver", path, fails=True)
    for gpu in ("0", "all"):
        printed = run("caffe", "device_query", "-gpu", gpu, fails=True)
        assert "built without GPU support" in printed or "no GPU can be used" in printed


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"lr_policy": '"step"', "stepsize": 5}, "gamma"),
        ({"lr_policy": '"step"', "gamma": 0.1}, "stepsize"),
        ({"lr_policy": '"exp"'}, "gamma"),
        ({"lr_policy": '"inv"', "gamma": 0.1}, "power"),
        ({"lr_policy": '"multistep"', "gamma": 0.1}, "stepvalue"),
        ({"lr_policy": '"multistep"', "gamma": 0.1, "stepvalue": [9, 3]}, "rising"),
        ({"lr_policy": '"poly"'}, "power"),
        ({"lr_policy": '"sigmoid"', "stepsize": 5}, "gamma"),
        ({"lr_policy": '"cosine"'}, "cosine"),
        ({"lr_policy": None}, "lr_policy"),
        ({"base_lr": None}, "base_lr"),
        ({"max_iter": None}, "max_iter"),
        ({"iter_size": 0}, "iter_size"),
        ({"regularization_type": '"l1"'}, "regularization_type"),
        ({"type": '"Adamax"'}, "Adamax"),
    ],
)
def test_setting_that_cannot_be_honoured_is_named(text, fields, cause):
    with pytest.raises(caffe.Error, match=cause):
        caffe.get_solver(solver_file(text, **fields)).solve()


def test_reading_the_rate_does_not_change_it(text):
    solver = caffe.get_solver(
        solver_file(text, lr_policy='"multistep"', gamma=0.5, stepvalue=[2, 2], base_lr=0.5)
    )
    solver.step(2)
    assert [solver.lr, solver.lr] == [0.125, 0.125]


@pytest.mark.parametrize(("stepvalue", "rate"), [(20, 0.5), (5, 0.25), ([2, 3, 10], 0.0625)])
def test_a_restored_rate_follows_the_solver_as_it_now_is(text, stepvalue, rate):
    policy = {"lr_policy": '"multistep"', "gamma": 0.5}
    caffe.get_solver(solver_file(text, **policy, stepvalue=[4, 6], max_iter=10)).solve()
    solver = caffe.get_solver(solver_file(text, **policy, stepvalue=stepvalue, base_lr=0.5))
    solver.restore("run_iter_10.solverstate")
    assert solver.lr == rate
