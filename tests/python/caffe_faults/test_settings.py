"""Solver settings are honoured or refused, and scores count each example once."""

import re

import caffe
import numpy as np
import pytest

from support.building import (
    classifier,
    data_layer,
    layer,
    make_lmdb,
    pixels,
    run,
    solver_file,
    weights,
    write,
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


def scored_net(count, ignored=""):
    """Its expected scores come from NumPy. Labels are sorted, so most batches lack a class."""
    labels = np.arange(count) * 2 // count * 2
    make_lmdb(
        count=count,
        make_record=lambda i: caffe.io.array_to_datum(
            pixels(i), int(labels[i])
        ).SerializeToString(),
    )
    body = f"accuracy_param {{ {ignored} }}"
    text = classifier(data_layer("db")) + layer(
        "accuracy", "Accuracy", "scores label", body, "accuracy by_class"
    )
    caffe.set_random_seed(4)
    net = caffe.Net(write("net", text), caffe.TEST)
    net.params["scores"][0].data[1] = -0
    net.params["scores"][1].data[...] = [0, -99, 0]
    (w1, b1), (w2, b2) = ([blob.data for blob in net.params[name]] for name in ("hidden", "scores"))
    scores = (np.array([pixels(i).ravel() * 0.004 for i in range(count)]) @ w1.T + b1) @ w2.T
    b2[0] = np.median(scores[:, 2] - scores[:, 0]) + 1e-3
    scores += b2
    net.save("model")
    losses = np.log(np.exp(scores).sum(1)) - scores[np.arange(count), labels]
    return text, scores.argmax(1) == labels, labels, losses


def final_scores(log, name):
    return [float(value) for value in re.findall(rf"(?:\]|#\d:) {name} = (\S+)", log)]


@pytest.mark.parametrize("count", [23, 20, 3])
def test_caffe_test_scores_each_example_once(count):
    _, right, labels, losses = scored_net(count)
    log = run("caffe", "test", "-model", "net", "-weights", "model")
    assert final_scores(log, "accuracy") == pytest.approx([right.mean()], abs=1e-5)
    assert final_scores(log, "loss") == pytest.approx([losses.mean()], abs=1e-4)
    by_class = [right[labels == 0].mean(), np.nan, right[labels == 2].mean()]
    assert final_scores(log, "by_class") == pytest.approx(by_class, abs=1e-5, nan_ok=True)


def test_given_iterations_and_ignored_labels_are_honoured():
    _, right, labels, _ = scored_net(23, "ignore_label: 2")
    log = run("caffe", "test", "-model", "net", "-weights", "model", "-iterations", 4)
    assert final_scores(log, "accuracy") == pytest.approx([right[labels == 0].mean()], abs=1e-5)
    assert "Batch 3," in log
    assert "Batch 4," not in log


def test_solvers_tests_do_not_count_absent_classes_as_wrong():
    text, right, labels, _ = scored_net(20)
    with caffe.log_to("log"):
        caffe.get_solver(
            solver_file(text, "test_iter: 4 test_interval: 9", weights='"model"')
        ).step(1)
    with open("log") as log:
        by_class = final_scores(log.read(), "by_class")
    assert by_class[::2] == pytest.approx([right[labels == 0].mean(), right[labels == 2].mean()])
