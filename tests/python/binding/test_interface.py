import os
import signal
import threading
from pathlib import Path

import caffe
import numpy as np
import pytest
from skimage.io import imsave

from support.building import (
    classifier,
    convolution,
    data_layer,
    dense,
    inputs,
    layer,
    make_lmdb,
    open_net,
    run,
    run_python,
    solver_file,
    write,
)


@pytest.fixture
def endless():
    return solver_file(classifier(data_layer(make_lmdb())), max_iter=2**31 - 1)


def test_import_leaves_heavy_modules_unloaded():
    code = "import caffe, sys; print([*{'scipy', 'skimage', 'matplotlib'} & {*sys.modules}])"
    assert run_python(code).strip() == "[]"


@pytest.mark.parametrize(
    "train", [lambda s: s.step(10**9), lambda s: s.solve()], ids=["step", "solve"]
)
def test_ctrl_c_interrupts_training_which_other_threads_can_watch(endless, train):
    solver = caffe.get_solver(endless)

    def interrupt():
        while solver.iter < 10:  # Only runs if training has released the GIL.
            pass
        os.kill(os.getpid(), signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        train(solver)
    signal.signal(signal.SIGINT, handler)
    stopped = solver.iter
    solver.step(3)
    assert solver.iter == stopped + 3


def test_exception_in_a_callback_reaches_the_caller(endless):
    solver = caffe.get_solver(endless)
    solver.add_callback(lambda: 1 / (3 - solver.iter), lambda: None)
    with pytest.raises(ZeroDivisionError):
        solver.step(9)
    assert solver.iter == 3


def test_forked_child_can_use_the_threads_too():
    write("net", inputs(x=(64, 300)) + dense("y", "x", 300))
    printed = run_python("""import caffe, os, signal
net = caffe.Net("net", caffe.TEST)
net.forward()
if os.fork() == 0:
    signal.alarm(20)
    net.forward()
    os._exit(7)
print("child", os.waitstatus_to_exitcode(os.wait()[1]))""")
    assert "child 7" in printed


def test_caffe_command_runs_python_layers_and_reports_their_errors():
    write(
        "mine.py",
        """import caffe
class Mine(caffe.Layer):
    def reshape(self, bottom, top): top[0].reshape(1)
    def forward(self, bottom, top): print("ran with", 1 / int(self.param_str))
    def backward(self, top, propagate_down, bottom): pass
""",
    )
    for value, expected in ((2, "ran with 0.5"), (0, "ZeroDivisionError")):
        write(
            "net",
            layer(
                "y",
                "Python",
                body=f'python_param {{ module: "mine" layer: "Mine" param_str: "{value}" }}',
            ),
        )
        assert expected in run("caffe", "time", "-model", "net", "-iterations", 1, fails=value == 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["caffe", "train"], "solver definition"),
        (["caffe", "train", "-solver", "gone"], "'gone'"),
        (["caffe", "fly"], "Unknown action"),
        (["caffe"], "usage"),
        (["compute_image_mean", "gone"], "'gone'"),
        (["convert_imageset", ".", "gone", "db"], "'gone'"),
    ],
)
def test_tools_print_the_cause_and_exit_non_zero(arguments, cause):
    assert cause in run(*arguments, fails=True)


def test_netspec_builds_a_shakeout_layer():
    spec = caffe.NetSpec()
    spec.x = caffe.layers.Input(shape={"dim": [2, 3]})
    spec.y = caffe.layers.Shakeout(
        spec.x, shakeout_scale=0.25, inner_product_param={"num_output": 4}
    )
    assert spec.to_proto().layer[1].shakeout_param.shakeout_scale == 0.25
    assert open_net(str(spec.to_proto())).forward()["y"].shape == (2, 4)


def test_forward_backward_all_trims_every_input():
    net = open_net(inputs(a=(4, 2), b=(4, 2)) + layer("y", "Eltwise", "a b"))
    ones = np.ones((6, 2))
    outputs, diffs = net.forward_backward_all(a=ones, b=ones, y=3 * ones)
    assert np.array_equal(outputs["y"], 2 * ones)
    assert all(np.array_equal(diffs[name], 3 * ones) for name in "ab")


def test_io_loads_and_preprocesses_without_touching_its_argument():
    imsave("red.png", np.tile(np.array([255, 0, 0], np.uint8), (4, 4, 1)), check_contrast=False)
    image = caffe.io.load_image(Path("red.png"))
    assert caffe.io.load_image("red.png", color=False).shape == (4, 4, 1)
    transformer = caffe.io.Transformer({"x": (1, 3, 4, 4)})
    transformer.set_transpose("x", (2, 0, 1))
    transformer.set_raw_scale("x", 255)
    assert list(transformer.preprocess("x", image)[:, 0, 0]) == [255, 0, 0]
    assert image.max() == 1
    assert caffe.io.resize_image(np.ones((4, 4, 5)), (2, 2)).shape == (2, 2, 5)


def test_classifier_and_detector_run():
    text = (
        inputs(x=(10, 3, 6, 6))
        + convolution("a", "x", 2)
        + dense("b", "a", 3)
        + layer("p", "Softmax", "b")
    )
    open_net(text).save("model")
    imsave("image.png", np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8))
    predictions = caffe.Classifier("net.prototxt", "model", image_dims=(8, 8)).predict(
        [caffe.io.load_image("image.png")]
    )
    assert predictions.sum() == pytest.approx(1)
    detector = caffe.Detector("net.prototxt", "model", context_pad=1)
    (found,) = detector.detect_windows([("image.png", np.array([[1, 1, 9, 9]]))])
    assert found["prediction"].sum() == pytest.approx(1)
