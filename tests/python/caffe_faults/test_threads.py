"""Threads and processes that share a database, a net or a solver."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import caffe
import lmdb
import numpy as np
import pytest

from support.building import (
    classifier,
    convolution,
    data_layer,
    inputs,
    make_lmdb,
    open_net,
    pixels,
    run_python,
    solver_file,
    write,
)

REWRITE = """
import lmdb
with lmdb.open("db", map_size=1 << 26) as database:
    for round in range(8):
        with database.begin(write=True) as writer:
            for key in list(writer.cursor().iternext(values=False)):
                writer.put(key, b"spoiled")
"""


def commit_labels(database, label):
    with database.begin(write=True) as writer:
        for index in range(20):
            datum = caffe.io.array_to_datum(pixels(index), label)
            writer.put(b"%d-%02d" % (label, index), datum.SerializeToString())


def reader(batch):
    return caffe.Net(write("net.prototxt", data_layer("db", batch)), caffe.TRAIN)


def test_readers_in_many_threads_see_the_last_commit():
    with lmdb.open("db") as database:
        for label in range(3):
            commit_labels(database, label)
    path = write("net.prototxt", data_layer("db", 60))

    def label_sum(_):
        with caffe.log_to(os.devnull):
            return caffe.Net(path, caffe.TRAIN).forward()["label"].sum()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(label_sum, range(1500))) == {60}


@pytest.mark.cpu
def test_a_new_reader_sees_what_was_added_while_another_was_open():
    with lmdb.open("db") as database:
        commit_labels(database, 0)
        first = reader(40)
        commit_labels(database, 1)
        assert reader(40).forward()["label"].sum() == 20
        assert first.forward()["label"].sum() == 0


@pytest.mark.cpu
@pytest.mark.parametrize("rewrite", [run_python, exec], ids=["another process", "this one"])
def test_a_reader_keeps_its_records_after_another_has_closed(rewrite):
    make_lmdb()
    first, second = reader(23), reader(23)
    expected = first.forward()["data"].copy()
    del first
    rewrite(REWRITE)
    assert (second.forward()["data"] == expected).all()


CROWD = """
import os, caffe, lmdb
held = lmdb.open("db", readonly=True) if {small_table} else None
ready, done = os.pipe(), os.pipe()
for _ in range(140):
    if os.fork() == 0:
        os.close(done[1])
        try:
            net = caffe.Net("net.prototxt", caffe.TRAIN)
            os.write(ready[1], b"%d" % net.forward()["label"].sum())
            os.read(done[0], 1)
        except caffe.Error:
            os.write(ready[1], b"!")
        os._exit(0)
    print(os.read(ready[0], 1).decode(), end="", flush=True)
"""


@pytest.mark.cpu
@pytest.mark.parametrize("small_table", [False, True])
def test_more_reading_processes_than_lmdb_allows(small_table):
    write("net.prototxt", data_layer(make_lmdb()))
    quiet = os.environ | {"GLOG_minloglevel": "2", "OMP_NUM_THREADS": "1"}
    assert run_python(CROWD.format(small_table=small_table), env=quiet) == "4" * 140


@pytest.mark.cpu
def test_a_reader_without_a_lock_notices_a_writer():
    make_lmdb()
    os.remove("db/lock.mdb")
    os.mkdir("db/lock.mdb")  # Nobody can write to that, as on a read-only disk.
    net = reader(5)
    assert net.forward()["label"].sum() == 4
    os.rmdir("db/lock.mdb")
    run_python(REWRITE)
    with pytest.raises(caffe.Error, match="written to while being read"):
        net.forward()


@pytest.mark.parametrize("layer_index", range(3))
def test_an_array_dropped_during_a_pass_changes_nothing(layer_index):
    text = inputs(x=(4, 8, 8, 8)) + convolution("a", "x", 16) + convolution("y", "a", 4)
    net, (first, second) = open_net(text), np.random.default_rng(0).normal(size=(2, 4, 8, 8, 8))
    expected, held = net.forward(x=second)["y"].copy(), []
    net.after_forward(lambda index: index == layer_index and held.clear())
    for _ in range(30):
        net.forward(x=first)
        held.append(net.blobs["a"].data)
        dropper = threading.Timer(0, held.clear)
        dropper.start()
        assert (net.forward(x=second)["y"] == expected).all()
        dropper.join()


@pytest.mark.cpu
def test_a_test_net_waits_while_its_solver_steps():
    text = classifier(data_layer(make_lmdb()))
    solver = caffe.get_solver(solver_file(text, "test_iter: 1 test_interval: 100"))
    test_net, iterations = solver.test_nets[0], []

    def test():
        test_net.forward()
        iterations.append(solver.iter)

    thread = threading.Thread(target=test)

    def start_testing():
        if solver.iter == 1:
            thread.start()
            thread.join(0.2)

    solver.add_callback(start_testing, lambda: None)
    solver.step(5)
    thread.join()
    assert iterations == [5]


TRAIN = """
import zlib, caffe
solver = caffe.get_solver("solver.prototxt")
solver.step(300)
print("weights", zlib.crc32(solver.net.params["hidden"][0].data.tobytes()))
"""


@pytest.mark.cpu
def test_results_do_not_depend_on_the_load():
    images = data_layer(make_lmdb(), batch=64).replace('"data"', '"images"')
    solver_file(classifier(images + convolution("data", "images", 16)), base_lr=1e-4)
    spinning = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}

    def trained(environment):
        return run_python(TRAIN, env=environment | {"GLOG_minloglevel": "2"})

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(trained, [spinning] * 3)) == {trained(dict(os.environ))}
