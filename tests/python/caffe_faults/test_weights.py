from pathlib import Path

import caffe
import pytest

from support.building import (
    classifier,
    data_layer,
    dense,
    inputs,
    layer,
    make_lmdb,
    open_net,
    solver_file,
    weights,
    write,
)

X = inputs(x=(2, 3))
TESTED = "test_iter: 1 test_interval: 1000 test_initialization: false"


@pytest.fixture(params=["save", "save_hdf5"])
def saved(request):
    net = open_net(X + dense("a", "x", 4) + dense("b", "a", 2))
    getattr(net, request.param)("model")
    return net


@pytest.mark.usefixtures("saved")
def test_file_that_fills_no_layer_is_an_error():
    with pytest.raises(caffe.Error, match=r"'model'.*no layer was filled.*other"):
        open_net(X + dense("other", "x", 4)).copy_from("model")


def test_fine_tuning_fills_the_old_layers_and_reports_the_new(saved):
    net = open_net(X + dense("a", "x", 4) + dense("new_head", "a", 7), seed=2)
    with caffe.log_to("log"):
        net.copy_from("model")
    assert (net.params["a"][0].data == saved.params["a"][0].data).all()
    assert "keep the weights they had: new_head" in Path("log").read_text()


@pytest.mark.usefixtures("saved")
def test_shape_mismatch_loads_nothing():
    net = open_net(X + dense("a", "x", 4) + dense("b", "a", 5), seed=2)
    before = weights(net)
    with pytest.raises(caffe.Error, match=r"'b'.*shape mismatch"):
        net.copy_from("model")
    assert (weights(net) == before).all()


@pytest.mark.parametrize("share", [0, 0.5, 0.9])
def test_truncated_model_is_an_error(saved, share):
    content = Path("model").read_bytes()
    Path("model").write_bytes(content[: int(len(content) * share)])
    with pytest.raises(caffe.Error, match="'model'"):
        saved.copy_from("model")


@pytest.mark.parametrize(
    "second", [dense("a", "a", 4).replace('top: "a"', 'top: "b"'), layer("a", "ReLU", "a")]
)
def test_weights_that_could_not_be_told_apart_are_refused(second):
    with pytest.raises(caffe.Error, match="several layers are named 'a'"):
        open_net(X + dense("a", "x", 4) + second)


@pytest.mark.parametrize("save", ["save", "save_hdf5"])
def test_shared_weights_round_trip(save):
    shared = 'param { name: "w" } param { name: "b" }'
    text = X + dense("a", "x", 3, body=shared) + dense("b", "a", 3, body=shared)
    first, second = open_net(text, seed=1), open_net(text, seed=2)
    getattr(first, save)("model")
    second.copy_from("model")
    assert (weights(first) == weights(second)).all()


def test_test_nets_see_the_trained_weights_also_through_a_shared_name():
    text = classifier(data_layer(make_lmdb())).replace(
        'name: "hidden"', 'name: "hidden" param { name: "w" } param { name: "b" }'
    )
    text += dense(
        "twin", "data", 8, body='param { name: "w" } param { name: "b" } include { phase: TEST }'
    )
    solver = caffe.get_solver(solver_file(text, TESTED))
    solver.step(3)
    for name in ("hidden", "twin"):
        assert (
            solver.test_nets[0].params[name][0].data == solver.net.params["hidden"][0].data
        ).all()


def test_test_layer_that_nothing_trains_is_refused_unless_it_is_loaded():
    text = classifier(data_layer(make_lmdb())) + dense(
        "extra", "hidden", 2, body="include { phase: TEST }"
    )
    with pytest.raises(caffe.Error, match=r"'extra'.*untrained"):
        caffe.get_solver(solver_file(text, TESTED))
    source = caffe.Net(write("net", text), caffe.TEST)
    source.save("model")
    solver = caffe.get_solver(solver_file(text, TESTED, weights='"model"'))
    assert (weights(solver.test_nets[0]) == weights(source)).all()
