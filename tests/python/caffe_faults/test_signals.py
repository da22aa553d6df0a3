"""Signals change no result. pytest's own signal stack would hide that, so these run outside it."""

import os
import signal

import caffe
import pytest

from support.building import (
    classifier,
    convolution,
    data_layer,
    dense,
    layer,
    make_lmdb,
    run_python,
    solver_file,
    weights,
)

STORM = """
import os, signal, threading, caffe, numpy as np
def trained():
    solver = caffe.get_solver("solver.prototxt")
    solver.step(150)
    results.append([blob.data.copy() for blobs in solver.net.params.values() for blob in blobs])
results = []
trained()
signal.signal(signal.SIGALRM, lambda number, frame: None)
signal.setitimer(signal.ITIMER_REAL, 2e-4, 2e-4)
if {in_thread}:
    thread = threading.Thread(target=trained)
    thread.start()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
    thread.join()
else:
    trained()
    assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])
signal.setitimer(signal.ITIMER_REAL, 0)
signal.signal(signal.SIGALRM, signal.SIG_IGN)  # One that is still pending would end the exit.
print("same", all(map(np.array_equal, *results)))
"""


@pytest.mark.cpu
@pytest.mark.parametrize("in_thread", [False, True])
def test_a_storm_of_signals_during_matrix_products(in_thread):
    text = data_layer(make_lmdb(), batch=100) + convolution("a", "data", 22, "kernel_size: 1")
    text += dense("b", "a", 64) + dense("scores", "b", 3)
    solver_file(text + layer("loss", "SoftmaxWithLoss", "scores label"), base_lr=1e-5)
    quiet = os.environ | {"GLOG_minloglevel": "2"}
    assert "same True" in run_python(STORM.format(in_thread=in_thread), env=quiet)


@pytest.fixture
def handle():
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield signal.signal
    for number, handler in before.items():
        signal.signal(number, handler)


def at_call(count, action):
    calls = iter(range(10**6))
    return lambda *_: next(calls) == count and action()


@pytest.mark.parametrize("place", ["start", "gradients", "forward", "backward"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_a_callback_ends_the_iteration_first(place, number, handle):
    handle(number, signal.default_int_handler)
    path = solver_file(classifier(data_layer(make_lmdb())))
    whole, stopped = caffe.get_solver(path), caffe.get_solver(path)
    interrupt = at_call(6, lambda: signal.raise_signal(number))
    {
        "start": lambda: stopped.add_callback(interrupt, lambda: None),
        "gradients": lambda: stopped.add_callback(lambda: None, interrupt),
        "forward": lambda: stopped.net.after_forward(interrupt),
        "backward": lambda: stopped.net.before_backward(interrupt),
    }[place]()
    with pytest.raises(KeyboardInterrupt):
        stopped.step(20)
    assert stopped.iter == (7 if place in ("start", "gradients") else 2)
    assert signal.getsignal(number) is signal.default_int_handler
    stopped.step(20 - stopped.iter)
    whole.step(20)
    assert (weights(whole.net) == weights(stopped.net)).all()


def test_a_handler_that_snapshots_sees_a_whole_iteration(handle):
    path = solver_file(classifier(data_layer(make_lmdb())))
    solver, resumed = caffe.get_solver(path), caffe.get_solver(path)
    handle(signal.SIGTERM, lambda number, frame: solver.snapshot())
    solver.add_callback(lambda: None, at_call(3, lambda: signal.raise_signal(signal.SIGTERM)))
    solver.step(9)
    resumed.restore("run_iter_4.solverstate")
    resumed.step(5)
    assert (weights(solver.net) == weights(resumed.net)).all()


def test_a_second_ctrl_c_stops_a_callback_that_hangs(handle):
    def hang():
        for _ in range(100):
            signal.raise_signal(signal.SIGINT)
        pytest.fail("it could not be stopped")

    handle(signal.SIGINT, signal.default_int_handler)
    solver = caffe.get_solver(solver_file(classifier(data_layer(make_lmdb()))))
    solver.add_callback(hang, lambda: None)
    with pytest.raises(KeyboardInterrupt):
        solver.step(1)
