"""A test pass never changes the model, and statistics are used only once gathered."""

from pathlib import Path

import caffe
import numpy as np
import pytest

from support.building import (
    assert_close,
    classifier,
    data_layer,
    inputs,
    layer,
    make_lmdb,
    open_net,
    solver_file,
    weights,
)

FROZEN = "batch_norm_param { use_global_stats: true }"


@pytest.fixture(autouse=True, params=["DEFAULT", "CAFFE"])
def _engine(request):
    caffe.set_engine(request.param)


def normalized(body):
    return classifier(data_layer(make_lmdb()), layer("norm", "BatchNorm", "hidden", body, "hidden"))


@pytest.mark.parametrize(
    "body", ["", "batch_norm_param { use_global_stats: false }", "phase: TRAIN"]
)
def test_testing_changes_no_weight(body):
    def trained(tests):
        solver = caffe.get_solver(solver_file(normalized(body), tests))
        solver.step(6)
        return weights(solver.net)

    assert (trained("test_iter: 3 test_interval: 2") == trained("")).all()


def test_without_statistics_a_test_net_uses_the_batchs_and_says_so():
    net = open_net(inputs(x=(6, 3)) + layer("y", "BatchNorm", "x"), caffe.TEST)
    x = np.random.default_rng(0).normal(2, 3, (6, 3))
    with caffe.log_to("log"):
        assert_close(net.forward(x=x)["y"], (x - x.mean(0)) / x.std(0))
    assert "layer 'y': no statistics" in Path("log").read_text()
    assert not weights(net).any()

    for blob, value in zip(net.params["y"], (2, 8, 2), strict=True):
        blob.data[...] = value
    assert_close(net.forward(x=x)["y"], (x - 1) / 2)


def test_frozen_statistics_must_be_loaded_before_training():
    gathering = caffe.get_solver(solver_file(normalized("")))
    gathering.step(3)
    gathering.net.save("model")
    solver = caffe.get_solver(solver_file(normalized(FROZEN)))
    with pytest.raises(caffe.Error, match=r"'norm'.*no statistics"):
        solver.step(1)
    solver.net.copy_from("model")
    solver.step(2)
    assert (solver.net.params["norm"][1].data == gathering.net.params["norm"][1].data).all()
