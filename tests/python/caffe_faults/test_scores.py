"""Scores count each example once."""

import re
from pathlib import Path

import caffe
import h5py
import numpy as np
import pytest

from support.building import (
    classifier,
    data_layer,
    layer,
    make_images,
    make_lmdb,
    pixels,
    run,
    solver_file,
    write,
)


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


class Tally(caffe.Layer):
    seen = None

    def reshape(self, bottom, top):
        top[0].reshape(1)

    def forward(self, bottom, top):
        Tally.seen.extend(bottom[0].data.ravel().tolist())


def numbered_source(kind, shuffle):
    """Its 23 examples are labelled 0 to 22."""
    order = f"shuffle: {str(shuffle).lower()}"
    if kind == "Data":
        make_lmdb(make_record=lambda i: caffe.io.array_to_datum(pixels(i), i).SerializeToString())
        return data_layer("db", options=order)
    if kind == "ImageData":
        write("list", "\n".join(f"{line[:-2]} {i}" for i, line in enumerate(make_images(23))))
        body = f'image_data_param {{ source: "list" batch_size: 5 rand_skip: 9 {order} }}'
    else:
        for name, rows in (("a.h5", range(9)), ("b.h5", range(9, 23))):
            with h5py.File(name, "w") as file:
                file["data"] = file["label"] = np.array(rows, np.float32)
        write("list", "a.h5\nb.h5")
        body = f'hdf5_data_param {{ source: "list" batch_size: 5 {order} }}'
    return layer("data", kind, body=body, tops="data label")


def tallies(text, test_iter, monkeypatch):
    """The labels that each of three tests saw."""
    monkeypatch.setattr("support.building.Tally", Tally, raising=False)
    body = 'python_param { module: "support.building" layer: "Tally" } include { phase: TEST }'
    text += layer("tally", "Python", "label", body)
    solver = caffe.get_solver(solver_file(text, f"test_iter: {test_iter} test_interval: 1"))
    for _ in range(3):
        Tally.seen = []
        solver.step(1)
        yield Tally.seen


@pytest.mark.parametrize("test_iter", [5, 12])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("kind", ["Data", "ImageData", "HDF5Data"])
def test_each_test_that_covers_the_data_scores_each_record_once(
    kind, shuffle, test_iter, monkeypatch
):
    for seen in tallies(numbered_source(kind, shuffle), test_iter, monkeypatch):
        assert sorted(seen) == list(range(23))


def test_shorter_tests_move_on_through_the_data(monkeypatch):
    seen = list(tallies(numbered_source("Data", False), 1, monkeypatch))
    assert np.ravel(seen).tolist() == list(range(15))


def test_a_net_of_one_batch_size_still_trains_and_says_what_counts_twice(monkeypatch):
    fixed = layer("rows", "Reshape", "data", "reshape_param { shape { dim: [5, 36] } }")
    with caffe.log_to("log"):
        for seen in tallies(numbered_source("Data", False) + fixed, 9, monkeypatch):
            assert seen == [*range(23), 0, 1]
    assert "2 of its 23 examples count twice" in Path("log").read_text()


def test_solvers_scores_are_those_of_the_whole_set():
    text, right, _, losses = scored_net(23)
    path = solver_file(text, "test_iter: 5 test_interval: 1", weights='"model"', base_lr=0)
    with caffe.log_to("log"):
        caffe.get_solver(path).step(3)
    log = Path("log").read_text()
    assert final_scores(log, "accuracy") == pytest.approx([right.mean()] * 3, abs=1e-5)
    assert final_scores(log, "loss") == pytest.approx([losses.mean()] * 3, abs=1e-4)
