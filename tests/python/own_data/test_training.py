import shutil
from pathlib import Path

import caffe
import numpy as np
import pytest
from scipy.stats import norm

from shakeout import ShakeoutError, describe_run, evaluate, load_dataset, train
from shakeout.training.evaluation import Evaluator
from shakeout.training.weight_sharing import MixturePrior
from support.building import classifier, data_layer, dense, inputs, layer, run, weights, write
from support.tables import flowers, write_table

QUICK = {"widths": [16], "iterations": 200}


def test_features_are_standardised_from_the_training_split_alone():
    record = train(describe_run(data=write_table(), **QUICK), "run")
    assert record.spec.net.name == "mlp"
    assert record.test_error < 15
    net, examples = Evaluator.of_run("run").net, load_dataset("flowers.csv").train.images
    net.blobs["data"].reshape(*examples.shape)
    standardised = net.forward(["input/scale"], data=examples)["input/scale"]
    np.testing.assert_allclose(standardised.mean(0), 0, atol=1e-5)
    np.testing.assert_allclose(standardised.std(0), 1, rtol=1e-5)


def test_run_finds_its_data_again_or_says_that_it_changed(monkeypatch, tmp_path):
    monkeypatch.setenv("SHAKEOUT_CACHE", str(tmp_path / "cache"))
    record = train(describe_run(data=write_table(), **QUICK), "run")
    shutil.rmtree("cache")
    assert evaluate("run").error == record.test_error
    assert evaluate("run", data=write_table("more.csv", 31, seed=1)).examples == 31
    shutil.rmtree("cache")
    write_table(seed=2)
    with pytest.raises(ShakeoutError, match="has changed"):
        evaluate("run")
    with pytest.raises(ShakeoutError, match="another data"):
        train(describe_run(data="flowers.csv", **QUICK), "run")


def test_built_in_net_fits_the_shape_and_classes():
    images = np.random.default_rng(0).integers(0, 256, (20, 3, 20, 24), np.uint8)
    train(describe_run("lenet", data=(images, np.arange(20) % 4), iterations=2), "run")
    assert Evaluator.of_run("run").outputs(images).shape == (20, 4)
    with pytest.raises(ShakeoutError, match="needs images"):
        describe_run("lenet", data=flowers())


DROPOUT = layer("drop", "Dropout", "hidden", tops="hidden")
OWN_NETS = {
    "with Shakeout": classifier(data_layer("gone")),
    "with Dropout": classifier(data_layer("gone"), DROPOUT).replace("Shakeout", "InnerProduct"),
    "deploy": inputs(x=(1, 3))
    + dense("hidden", "x", 8)
    + dense("scores", "hidden", 3)
    + layer("p", "Softmax", "scores"),
}


@pytest.mark.parametrize("form", OWN_NETS)
@pytest.mark.parametrize(
    ("method", "types"),
    [
        ("bp", ["InnerProduct"] * 2),
        ("dropout", ["InnerProduct", "Dropout", "InnerProduct"]),
        ("shakeout", ["InnerProduct", "Shakeout"]),
    ],
)
def test_users_prototxt_gets_each_method(form, method, types):
    record = train(
        describe_run(
            write("mine.prototxt", OWN_NETS[form]), method, data=flowers(), iterations=300
        ),
        "run",
    )
    assert [each.type for each in Evaluator.of_run("run").net.layers][3:-1] == types
    assert record.test_error < 15


def test_users_net_with_the_wrong_number_of_outputs_is_refused():
    path = write("mine.prototxt", inputs(x=(1, 3)) + dense("scores", "x", 10))
    with pytest.raises(ShakeoutError, match="3 outputs"):
        train(describe_run(path, data=flowers()), "run")


def trained_weights(method, iterations=1, **settings):
    spec = describe_run(
        None,
        method,
        data=flowers(),
        widths=[16],
        iterations=iterations,
        learning_rate=0.1,
        **settings,
    )
    train(spec, spec.name)
    return Evaluator.of_run(spec.name).net.params["fc1"][0].data


@pytest.mark.parametrize(
    ("method", "settings"),
    [("l1", {"l1": 0.01}), ("l2", {"l2": 0.2}), ("elastic-net", {"l1": 0.01, "l2": 0.2})],
)
def test_penalties_add_their_gradient(method, settings):
    plain, penalised = trained_weights("bp"), trained_weights(method, **settings)
    start = (plain - trained_weights("l2", l2=1)) / 0.1
    expected = settings.get("l1", 0) * np.sign(start) + settings.get("l2", 0) * start
    np.testing.assert_allclose((plain - penalised) / 0.1, expected, atol=1e-5)


def test_early_stopping_keeps_the_best_point_of_the_curve():
    random = np.random.default_rng(0)
    noise = random.standard_normal((1000, 30))
    record = train(
        describe_run(
            None,
            "early-stopping",
            data=(noise, noise[:, 0] + random.standard_normal(1000) > 0),
            iterations=400,
        ),
        "run",
    )
    errors = [point.validation_error for point in record.curve]
    assert record.validation_error == min(errors) < errors[-1]
    assert evaluate("run", "validation").error == min(errors)


def test_mixture_prior_has_the_right_gradient_and_finds_clusters():
    random = np.random.default_rng(0)
    w = np.concatenate([random.normal(0, 0.02, 3000), random.normal(1, 0.05, 1000)]).astype(
        np.float32
    )
    prior = MixturePrior.spanning(w)
    shares, means, variances = prior.components()

    def penalty(values):
        return -np.log(shares @ norm.pdf(values, means[:, None], np.sqrt(variances)[:, None]))

    np.testing.assert_allclose(
        prior.step(w),
        (penalty(w + np.float64(1e-5)) - penalty(w - np.float64(1e-5))) / 2e-5,
        atol=1e-4,
    )
    for _ in range(600):
        prior.step(w)
    shares, means, _ = prior.components()
    assert shares[np.abs(means) < 0.05].sum() == pytest.approx(0.75, abs=0.01)
    assert shares[np.abs(means - 1) < 0.1].sum() == pytest.approx(0.25, abs=0.01)


def test_soft_weight_sharing_draws_the_weights_together():
    def occupied(values):
        return np.count_nonzero(np.histogram(values, np.arange(-3, 3, 0.05))[0])

    assert (
        occupied(trained_weights("soft-weight-sharing", 900, prior=1e-3))
        < occupied(trained_weights("bp", 900)) / 2
    )


@pytest.mark.parametrize("method", ["soft-weight-sharing", "early-stopping"])
def test_methods_with_state_resume_exactly(method, monkeypatch):
    spec = describe_run(None, method, data=flowers(), **QUICK)
    train(spec, "whole")
    step = caffe.SGDSolver.step

    def interrupted(solver, iterations):
        step(solver, iterations)
        if solver.iter == 120:
            raise KeyboardInterrupt

    monkeypatch.setattr(caffe.SGDSolver, "step", interrupted, raising=False)
    with pytest.raises(KeyboardInterrupt):
        train(spec, "stopped")
    train(spec, "stopped")
    assert (
        weights(Evaluator.of_run("whole").net) == weights(Evaluator.of_run("stopped").net)
    ).all()


def test_compare_on_a_table_ends_with_a_verdict_and_a_block_that_caffe_takes():
    printed = run(
        "shakeout",
        "compare",
        "--data",
        write_table(),
        "--methods",
        "all",
        "--widths",
        16,
        "--iterations",
        40,
        "--budget",
        30,
        "--seeds",
        2,
        "--out",
        "out",
    )
    assert "95% interval" in printed
    block = printed[printed.index("shakeout_param {") : printed.rindex("}") + 1]
    assert (
        caffe.Net(
            write("net", inputs(x=(1, 2)) + dense("y", "x", 2, "Shakeout", block)), caffe.TRAIN
        )
        .layers[1]
        .type
        == "Shakeout"
    )
    assert len(Path("out/summary.csv").read_text().splitlines()) == 9
    assert 0 < Path("out/runs.csv").read_text().count(",validation,") <= 30
    assert Path("out/tuning.png").stat().st_size > 0
