import signal
import subprocess
import time
from pathlib import Path

import caffe
import numpy as np
import pytest

from shakeout import ShakeoutError, describe_run, evaluate, load_dataset, read_record, train
from shakeout.training.model import Model
from support.building import command, run, weights, write


def trained(folder):
    return caffe.Net(
        Path(folder, "deploy.prototxt"), caffe.TEST, weights=Path(folder, "weights.caffemodel")
    )


def test_recorded_errors_are_those_of_the_saved_weights():
    spec = describe_run("fc4096", size=257, iterations=30)
    record = train(spec, "run")
    (w1, b1), (w2, b2) = ([blob.data for blob in blobs] for blobs in trained("run").params.values())
    digits = load_dataset("digits")
    parts = {
        "test": digits.test,
        "validation": digits.validation,
        "train": digits.subset(257, spec.seeds.subset),
    }
    for split, part in parts.items():
        scores = np.maximum(part.images.reshape(-1, 784) / 255 @ w1.T + b1, 0) @ w2.T + b2
        score = evaluate("run", split)
        assert score.examples == len(part)
        assert score.error == pytest.approx(100 * np.mean(scores.argmax(1) != part.labels))
    assert record.test_error == evaluate("run").error < 30
    assert record.validation_error == record.curve[-1].validation_error
    assert record.curve[-1].training_loss < record.curve[0].training_loss
    assert read_record("run") == record


def test_autoencoders_error_is_its_squared_error():
    record = train(describe_run("autoencoder", "dropout", iterations=20), "run")
    (w1, b1), (w2, b2) = ([blob.data for blob in blobs] for blobs in trained("run").params.values())
    x = load_dataset("digits").test.images.reshape(-1, 784) / 255
    assert record.test_error == pytest.approx(
        100 * np.mean((np.tanh(x @ w1.T + b1) @ w2.T + b2 - x) ** 2), rel=1e-5
    )


def test_evaluation_preprocesses_as_training_does_and_counts_nan_as_wrong():
    spec = describe_run("cifar80sec", size=20, iterations=1)
    train(spec, "run")
    subset = load_dataset("digits").subset(20, spec.seeds.subset)
    model = Model.of_run("run")
    model.net.params["fc2"][1].data[5] = np.nan
    assert model.error(subset) == 100
    fed = caffe.Net("run/train.prototxt", caffe.TRAIN).forward(["data"])["data"]
    assert (np.sort(fed, axis=0) == np.sort(model.net.blobs["input/centre"].data, axis=0)).all()


def test_methods_are_paired_in_subset_order_weights_and_masks():
    train(describe_run("lenet", "dropout", iterations=12, seed=3), "dropout")
    train(describe_run("lenet", "shakeout", c=0, iterations=12, seed=3), "shakeout")
    train(describe_run("lenet", "dropout", iterations=12, seed=4), "other")
    assert (weights(trained("dropout")) == weights(trained("shakeout"))).all()
    assert (weights(trained("dropout")) != weights(trained("other"))).any()


def test_diverged_run_is_recorded_without_weights():
    record = train(describe_run("lenet", iterations=50, learning_rate=1e20), "run")
    assert "iteration" in record.divergence
    assert record.test_error is None
    assert not list(Path("run").rglob("*.caffemodel"))
    with pytest.raises(ShakeoutError, match="no weights"):
        evaluate("run")


def test_folder_is_never_taken_from_another_run_or_from_the_user():
    spec = describe_run("lenet", iterations=2)
    assert train(spec, "run") == train(spec, "run")
    with pytest.raises(ShakeoutError, match="another regulariser"):
        train(describe_run("lenet", tau=0.3, iterations=2), "run")
    write("mine/solver.prototxt", "mine")
    with pytest.raises(ShakeoutError, match="not a run's"):
        train(spec, "mine")
    write("run/record.json", "{")
    with pytest.raises(ShakeoutError, match=r"record.json is damaged"):
        read_record("run")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"net": "vgg"}, "unknown net 'vgg'.*lenet"),
        ({"method": "bp", "tau": 0.5}, "tau has no meaning"),
        ({"method": "dropout", "c": 0.5}, "c has no meaning"),
        ({"tau": 1}, "tau"),
        ({"tau": 1 - 1e-12}, "tau"),
        ({"c": float("nan")}, "c: "),
        ({"size": 2001}, "size must be from 1 to 2000"),
        ({"iterations": 0}, "iterations"),
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 501}, "batch_size"),
    ],
)
def test_bad_setting_is_named(settings, cause):
    with pytest.raises(ShakeoutError, match=cause):
        describe_run(**settings)


def test_stopped_command_carries_on_to_the_same_weights():
    arguments = ("train", "--net", "lenet", "--iterations", 900, "--batch-size", 20, "--out")
    log = Path("stopped/caffe.log")
    for number, iteration in ((signal.SIGTERM, 100), (signal.SIGKILL, 300), (signal.SIGINT, 500)):
        process = subprocess.Popen(
            command("shakeout", *arguments, "stopped"),
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while process.poll() is None and not (
            log.exists() and f"Iteration {iteration}," in log.read_text()
        ):
            time.sleep(0.005)
        process.send_signal(number)
        assert process.wait(60) != 0
    printed = run("shakeout", *arguments, "stopped")
    assert log.read_text().count("Iteration 0,") == 1
    assert "Iteration" not in printed
    run("shakeout", *arguments, "whole")
    assert (weights(trained("stopped")) == weights(trained("whole"))).all()
    curves = [
        [point.training_loss for point in read_record(name).curve] for name in ("stopped", "whole")
    ]
    assert curves[0] == pytest.approx(curves[1], rel=1e-4)
    assert f"{read_record('whole').test_error:.2f}% on 2,000" in run(
        "shakeout", "evaluate", "whole"
    )
