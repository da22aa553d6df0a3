import gc
import os
import weakref
from pathlib import Path

import caffe
import numpy as np
import pytest

from support.building import classifier, data_layer, inputs, layer, make_lmdb, open_net, solver_file

MEMORY_DATA = layer(
    "data",
    "MemoryData",
    body="memory_data_param { batch_size: 4 channels: 1 height: 32 width: 32 }",
    tops="data label",
)


class Hoarder(caffe.Layer):
    kept = None

    def setup(self, bottom, top):
        Hoarder.kept = bottom


def churn():
    """Reuses freed memory, so that a dangling array would show it."""
    gc.collect()
    return [np.full(size, -7, np.float32) for size in (6, 180, 4096) for _ in range(200)]


def test_array_outlives_a_reshape_and_its_net():
    net = open_net(inputs(x=(2, 3)))
    array = net.blobs["x"].data
    array[...] = 5
    net.blobs["x"].reshape(1000, 1000)
    del net
    assert churn()
    assert (array == 5).all()


@pytest.mark.parametrize("engine", ["DEFAULT", "CAFFE"])
def test_batch_outlives_its_data_layer(engine):
    caffe.set_engine(engine)
    batch = open_net(data_layer(make_lmdb())).forward()
    assert churn()
    assert list(batch["label"]) == [0, 1, 2, 0, 1]
    assert batch["data"].min() >= 0


def test_batch_outlives_the_arrays_that_fed_it_and_leaves_them_unchanged():
    net = open_net(MEMORY_DATA + layer("relu", "ReLU", "data", tops="data"))
    data = np.full((4, 1, 32, 32), -1, np.float32)
    net.set_input_arrays(data, np.ones(4, np.float32))
    labels = net.forward()["label"]
    assert (data == -1).all()
    del net, data
    assert churn()
    assert (labels == 1).all()


def test_blobs_kept_by_a_python_layer_outlive_the_net():
    body = f'python_param {{ module: "{__name__}" layer: "Hoarder" }}'
    net = open_net(inputs(x=(2, 3)) + layer("keep", "Python", "x", body, tops=""))
    net.blobs["x"].data[...] = 5
    python_layer = weakref.ref(net.layers[1])
    del net
    assert churn()
    assert (Hoarder.kept[0].data == 5).all()
    assert python_layer() is None


def test_callbacks_on_a_solvers_net_stay_alive():
    solver, seen = caffe.get_solver(solver_file(classifier(data_layer(make_lmdb())))), []
    solver.net.after_forward(lambda index: seen.append(index))
    assert churn()
    solver.step(1)
    assert seen == [0, 1, 2, 3]


def resources():
    gc.collect()
    megabytes = (
        int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
    )
    return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd")), megabytes


def assert_flat(repeat, times):
    for _ in range(times // 10):
        repeat()
    threads, files, megabytes = resources()
    for turn in range(times):
        repeat()
        if turn % (times // 10) == 0:
            gc.collect()
    after = resources()
    assert after[0] <= threads
    assert after[1] <= files
    if "asan" not in os.environ.get("LD_PRELOAD", ""):  # It holds freed memory back.
        assert after[2] - megabytes < 10


@pytest.mark.parametrize("engine", ["DEFAULT", "CAFFE"])
def test_five_hundred_solvers_with_callbacks_leave_nothing_behind(engine):
    caffe.set_engine(engine)
    path = solver_file(
        classifier(data_layer(make_lmdb())).replace("num_output: 8", "num_output: 300")
    )

    def make_and_drop():
        solver = caffe.get_solver(path)
        solver.add_callback(lambda: solver.iter, lambda: solver.net)
        solver.net.before_backward(lambda index: solver)
        solver.step(1)

    with caffe.log_to(os.devnull):
        assert_flat(make_and_drop, 500)


def test_ten_thousand_arrays_leave_nothing_behind():
    net = open_net(MEMORY_DATA)

    def feed():
        net.set_input_arrays(np.ones((4, 1, 32, 32), np.float32), np.ones(4, np.float32))
        net.forward()

    assert_flat(feed, 10_000)
