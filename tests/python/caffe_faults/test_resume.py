import os
import random
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import caffe
import h5py
import numpy as np
import pytest
from caffe.proto import caffe_pb2

from support.building import (
    GAUSSIAN,
    classifier,
    command,
    data_layer,
    dense,
    layer,
    make_images,
    make_lmdb,
    run,
    solver_file,
    weights,
    write,
)

AUGMENT = "mirror: true crop_size: 4"
DROPOUT = layer("drop", "Dropout", "hidden", tops="hidden")
STATE = {"BINARYPROTO": ".solverstate", "HDF5": ".solverstate.h5"}


class Counter(caffe.Layer):
    def setup(self, bottom, top):
        self.count = 0
        top[0].reshape(2, 4)
        top[1].reshape(2)

    def forward(self, bottom, top):
        self.count += 1
        top[0].data[...], top[1].data[...] = np.sin(self.count), self.count % 3

    def save_state(self):
        return b"%d" % self.count

    def restore_state(self, state):
        self.count = int(state)


def lmdb_source():
    return data_layer(make_lmdb(), options="shuffle: true", transform=AUGMENT)


def encoded_leveldb_source():
    write("list", "\n".join(make_images()))
    run("convert_imageset", "-encoded", "-backend=leveldb", ".", "list", "db")
    return data_layer("db", transform=AUGMENT, backend="LEVELDB")


def image_source():
    write("list", "\n".join(make_images()))
    body = f"""image_data_param {{ source: "list" batch_size: 3 shuffle: true rand_skip: 4 }}
        transform_param {{ scale: 0.004 {AUGMENT} }}"""
    return layer("data", "ImageData", body=body, tops="data label")


def window_source():
    make_images(2)
    windows = "3\n8\n8\n3\n1 0.9 0 0 5 5\n2 0.9 2 1 7 7\n0 0.1 1 3 6 7\n"
    write("list", "".join(f"# {index}\nimage {index}.png\n{windows}" for index in range(2)))
    body = f"""window_data_param {{ source: "list" batch_size: 4 scale: 0.004 fg_fraction: 0.5 }}
        transform_param {{ {AUGMENT} }}"""
    return layer("data", "WindowData", body=body, tops="data label")


def hdf5_source():
    for index, rows in enumerate((7, 4, 9)):
        with h5py.File(f"part {index}.h5", "w") as file:
            file["data"], file["label"] = (
                np.random.default_rng(index).random((rows, 4)),
                np.arange(rows) % 3,
            )
    write("list", "part 0.h5\npart 1.h5\npart 2.h5\n")
    body = 'hdf5_data_param { source: "list" batch_size: 3 shuffle: true }'
    return layer("data", "HDF5Data", body=body, tops="data label")


def recurrent_source():
    body = """dummy_data_param { shape { dim: [2, 2, 3] } shape { dim: [2, 2] } shape { dim: 2 }
        data_filler { type: "gaussian" } data_filler { value: 1 } data_filler { value: 1 } }"""
    lstm = layer("data", "LSTM", "x cont", f"recurrent_param {{ num_output: 4 {GAUSSIAN} }}")
    return layer("source", "DummyData", body=body, tops="x cont label") + lstm


def python_source():
    body = f'python_param {{ module: "{__name__}" layer: "Counter" }}'
    return layer("data", "Python", body=body, tops="data label")


def memory_source():
    body = "memory_data_param { batch_size: 2 channels: 1 height: 1 width: 4 }"
    return layer("data", "MemoryData", body=body, tops="data label")


def assert_resumes_exactly(path, state):
    """The solvers are made one after the other, since a LevelDB admits one reader."""

    def finish(restore):
        solver = caffe.get_solver(path)
        if restore:
            solver.restore(state)
        if solver.net.layers[0].type == "MemoryData":
            data = np.random.default_rng(0).random((10, 1, 1, 4), np.float32)
            solver.net.set_input_arrays(data, np.arange(10, dtype=np.float32) % 3)
        solver.step(20 - solver.iter)
        return weights(solver.net), [net.forward()["loss"].copy() for net in solver.test_nets]

    whole, resumed = finish(restore=False), finish(restore=True)
    assert (whole[0] == resumed[0]).all()
    assert whole[1] == resumed[1]


@pytest.mark.parametrize("form", STATE)
@pytest.mark.parametrize("kind", ["SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"])
def test_every_solver_and_format_resumes_exactly(kind, form):
    path = solver_file(
        classifier(lmdb_source(), DROPOUT),
        "stepvalue: [5, 16] gamma: 0.5 test_iter: 2 test_interval: 3 iter_size: 2",
        type=f'"{kind}"',
        momentum=0 if kind in ("AdaGrad", "RMSProp") else 0.9,
        lr_policy='"multistep"',
        snapshot=13,
        snapshot_format=form,
    )
    assert_resumes_exactly(path, "run_iter_13" + STATE[form])


@pytest.mark.parametrize("engine", ["DEFAULT", "CAFFE"])
@pytest.mark.parametrize(
    "source",
    [
        lmdb_source,
        encoded_leveldb_source,
        image_source,
        window_source,
        hdf5_source,
        recurrent_source,
        python_source,
        memory_source,
    ],
)
def test_every_source_resumes_exactly_even_without_a_seed(source, engine):
    caffe.set_engine(engine)
    path = solver_file(classifier(source(), DROPOUT), snapshot=13, random_seed=None, momentum=0.9)
    assert_resumes_exactly(path, "run_iter_13.solverstate")


def test_other_solvers_nets_and_threads_do_not_disturb_a_run():
    text = classifier(lmdb_source(), DROPOUT)
    alone = caffe.get_solver(solver_file(text))
    alone.step(30)
    tested = caffe.get_solver(solver_file(text, "test_iter: 1 test_interval: 2"))
    other = caffe.get_solver(solver_file(text, random_seed=2))
    set_mode = caffe.set_mode_cpu if caffe.current_gpu() is None else caffe.set_mode_gpu

    def step(solver):
        set_mode()  # Each thread has its own.
        solver.step(1)

    for _ in range(30):
        caffe.set_random_seed(5)
        threads = [threading.Thread(target=step, args=(solver,)) for solver in (tested, other)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert (weights(alone.net) == weights(tested.net)).all()
    assert (weights(alone.net) != weights(other.net)).any()


def test_order_weights_and_noise_have_separate_seeds():
    def first_pass(order=1, random_seed=1, noise_seed=1):
        source = data_layer("db", options=f"shuffle: true shuffle_seed: {order}")
        text = classifier(source, DROPOUT)
        net = caffe.get_solver(
            solver_file(text, random_seed=random_seed, noise_seed=noise_seed)
        ).net
        net.forward()
        return net.blobs["data"].data, weights(net), net.blobs["hidden"].data == 0

    make_lmdb()
    for changed, name in enumerate(("order", "random_seed", "noise_seed")):
        same = [(a == b).all() for a, b in zip(first_pass(), first_pass(**{name: 2}), strict=True)]
        assert same == [index != changed for index in range(3)]


@pytest.fixture
def snapshot():
    """A solver at iteration 20, whose snapshot is on disk."""
    solver = caffe.get_solver(solver_file(classifier(lmdb_source())))
    solver.solve()
    return solver


def test_moved_snapshot_uses_its_own_model_not_a_later_runs(snapshot):
    Path("kept").mkdir()
    for path in Path().glob("run_iter_20.*"):
        shutil.move(path, "kept")
    later = caffe.get_solver(solver_file(classifier(lmdb_source()), random_seed=2))
    later.solve()
    theirs = weights(later.net)
    later.restore("kept/run_iter_20.solverstate")
    assert (weights(later.net) == weights(snapshot.net)).all()

    Path("kept/run_iter_20.caffemodel").unlink()
    with pytest.raises(caffe.Error, match="does not hold the weights"):
        later.restore("kept/run_iter_20.solverstate")
    assert (weights(later.net) != theirs).any()


@pytest.mark.usefixtures("snapshot")
@pytest.mark.parametrize(
    ("kind", "net", "state", "message"),
    [
        ("Nesterov", None, "run_iter_20.solverstate", "type SGD, not Nesterov"),
        ("SGD", "num_output: 9", "run_iter_20.solverstate", "another net"),
        ("SGD", None, "run_iter_20.caffemodel", "solver state|SolverState"),
        ("SGD", None, "cut.solverstate", "truncated"),
        ("SGD", None, "missing.solverstate", "missing.solverstate"),
    ],
)
def test_state_that_does_not_fit_is_refused_and_changes_nothing(kind, net, state, message):
    Path("cut.solverstate").write_bytes(Path("run_iter_20.solverstate").read_bytes()[:-100])
    text = classifier(lmdb_source()).replace("num_output: 8", net or "num_output: 8")
    solver = caffe.get_solver(solver_file(text, type=f'"{kind}"'))
    before = weights(solver.net)
    with pytest.raises(caffe.Error, match=message):
        solver.restore(state)
    assert solver.iter == 0
    assert (weights(solver.net) == before).all()


@pytest.mark.parametrize("form", STATE)
def test_stock_caffes_snapshots_restore(form):
    """The files are written here, to stock Caffe's layout."""
    w, history = np.array([[1, 2]], np.float32), np.array([[0.5, 0.25]], np.float32)
    if form == "HDF5":
        with h5py.File("old.caffemodel.h5", "w") as file:
            file["data/y/0"] = w
            file.create_group("data/x")
        with h5py.File("old.solverstate.h5", "w") as file:
            file["iter"], file["current_step"], file["history/0"] = (
                [np.int32(7)],
                [np.int32(0)],
                history,
            )
            file["learned_net"] = np.bytes_(b"old.caffemodel.h5\0")
    else:
        model = caffe_pb2.NetParameter(
            layer=[{"name": "y", "blobs": [caffe.io.array_to_blobproto(w)]}]
        )
        state = caffe_pb2.SolverState(
            iter=7, learned_net="old.caffemodel", history=[caffe.io.array_to_blobproto(history)]
        )
        Path("old.caffemodel").write_bytes(model.SerializeToString())
        Path("old.solverstate").write_bytes(state.SerializeToString())
    text = layer("x", "DummyData", body="dummy_data_param { shape { dim: [1, 2] } }")
    text += layer(
        "y",
        "InnerProduct",
        "x",
        "loss_weight: 1 inner_product_param { num_output: 1 bias_term: 0 }",
    )
    solver = caffe.get_solver(solver_file(text, momentum=0.5))
    solver.restore("old" + STATE[form])
    solver.step(1)
    assert solver.iter == 8
    assert (solver.net.params["y"][0].data == w - 0.5 * history).all()


def newest_state():
    return max(
        Path().glob("run_iter_*.solverstate"),
        key=lambda p: int(p.stem.split("_")[-1]),
        default=None,
    )


def start_training(path):
    """Returns once `caffe train` has begun to step."""
    resume = ["-snapshot", state] if (state := newest_state()) else []
    process = subprocess.Popen(
        command("caffe", "train", "-solver", path, *resume), stderr=subprocess.PIPE, text=True
    )
    assert any("Learning Rate Policy" in line for line in process.stderr)
    threading.Thread(target=process.stderr.read).start()
    return process


def assert_equals_undisturbed_run(path):
    solver, whole = caffe.get_solver(path), caffe.get_solver(path)
    solver.restore(newest_state())
    solver.step(3)
    whole.step(solver.iter)
    assert solver.iter > 3
    assert (weights(solver.net) == weights(whole.net)).all()


def test_fifty_kills_end_in_the_undisturbed_runs_weights():
    source = (
        lmdb_source() + dense("wide", "data", 3000) + layer("quiet", "Silence", "wide", tops="")
    )
    path = solver_file(classifier(source, DROPOUT), max_iter=10**8, snapshot=20, momentum=0.9)
    moments = random.Random(0)
    for kill in range(50):
        before, process = newest_state(), start_training(path)
        if kill % 10 == 0:  # The moments span a few snapshots, however slow the build is.
            began = time.monotonic()
            while newest_state() == before and process.poll() is None:
                time.sleep(0.001)
            period = time.monotonic() - began
        time.sleep(moments.uniform(0, 3 * period))
        process.kill()
        assert process.wait() == -signal.SIGKILL
    for model in Path().glob("*.caffemodel"):
        assert len(caffe_pb2.NetParameter.FromString(model.read_bytes()).layer[-2].blobs) == 2
    assert_equals_undisturbed_run(path)


def test_sigterm_snapshots_and_exits():
    path = solver_file(
        classifier(lmdb_source(), DROPOUT), max_iter=10**8, snapshot_after_train="false"
    )
    process = start_training(path)
    os.kill(process.pid, signal.SIGTERM)
    assert process.wait(60) == 0
    assert_equals_undisturbed_run(path)
