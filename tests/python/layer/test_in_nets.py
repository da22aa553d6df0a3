import caffe
import numpy as np
import pytest
from caffe.proto import caffe_pb2

from support import oracle
from support.building import (
    assert_close,
    convolution,
    dense,
    inputs,
    layer,
    open_net,
    solver_file,
    weights,
)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ("dropout_ratio: 1", "dropout_ratio"),
        ("dropout_ratio: -0.1", "dropout_ratio"),
        ("dropout_ratio: nan", "dropout_ratio"),
        ("shakeout_scale: -1", "shakeout_scale"),
        ("shakeout_scale: inf", "shakeout_scale"),
        ("tanh_smooth_scale: 0", "tanh_smooth_scale"),
        ('operate_layer_type: "Pooling"', "operate_layer_type"),
        ('operate_layer_type: "Convolution"', "operate_layer_type.*convolution_param"),
    ],
)
@pytest.mark.parametrize("phase", [caffe.TRAIN, caffe.TEST])
def test_bad_settings_name_the_layer_and_field(body, field, phase):
    with pytest.raises(caffe.Error, match=f"'culprit'.*{field}"):
        open_net(
            inputs(x=(2, 3)) + dense("culprit", "x", 2, "Shakeout", f"shakeout_param {{ {body} }}"),
            phase,
        )


def test_in_place_top_and_missing_inner_layer_are_refused():
    with pytest.raises(caffe.Error, match=r"'s'.*top.*in place"):
        open_net(
            inputs(x=(2, 3))
            + layer("s", "Shakeout", "x", "inner_product_param { num_output: 3 }", "x")
        )
    with pytest.raises(caffe.Error, match=r"'s'.*inner_product_param and convolution_param"):
        open_net(inputs(x=(2, 3)) + layer("s", "Shakeout", "x"))


def test_schema_is_the_authors():
    assert caffe_pb2.LayerParameter.DESCRIPTOR.fields_by_name["shakeout_param"].number == 10000
    fields = caffe_pb2.ShakeoutParameter.DESCRIPTOR.fields
    assert [(field.name, field.number, field.default_value) for field in fields] == [
        ("dropout_ratio", 1, 0.5),
        ("shakeout_scale", 2, pytest.approx(0.1)),
        ("tanh_smooth_scale", 3, 1),
        ("operate_layer_type", 4, ""),
    ]


def two_layers(convolution_kind, dense_kind):
    return (
        inputs(x=(2, 2, 4, 4))
        + convolution("a", "x", 3, kind=convolution_kind)
        + dense("b", "a", 2, dense_kind)
    )


@pytest.mark.parametrize("direction", [1, -1])
def test_weights_move_between_shakeout_and_plain_layers(direction):
    texts = [two_layers("Shakeout", "Shakeout"), two_layers("Convolution", "InnerProduct")][
        ::direction
    ]
    source, target = open_net(texts[0], caffe.TEST, seed=1), open_net(texts[1], caffe.TEST, seed=2)
    source.save("model")
    target.copy_from("model")
    x = np.random.default_rng(0).standard_normal((2, 2, 4, 4))
    assert (source.forward(x=x)["b"] == target.forward(x=x)["b"]).all()


def test_one_seed_gives_the_plain_nets_initial_weights():
    noisy, plain = two_layers("Shakeout", "Shakeout"), two_layers("Convolution", "InnerProduct")
    assert (weights(open_net(noisy)) == weights(open_net(plain))).all()


def test_shared_weights_get_both_layers_gradients():
    shared = 'param { name: "w" } param { name: "b" }'
    net = open_net(
        inputs(x=(4, 5)) + dense("p", "x", 3, body=shared) + dense("s", "x", 3, "Shakeout", shared)
    )
    x, dy = np.random.default_rng(0).standard_normal((4, 5)), np.ones((4, 3))
    caffe.set_random_seed(3)
    net.forward(x=x)
    net.backward(p=dy, s=dy)
    links, r = oracle.dense_connections(4, 5, 3, False), oracle.first_mask(3, x.shape, 0.5)
    dw = oracle.shakeout(links, x, net.params["p"][0].data, dy, r, 0.1, 1)[2]
    assert_close(net.params["p"][0].diff, dw + dy.T @ x)


def test_iter_size_averages_the_gradients_of_its_passes():
    text = (
        inputs(x=(4, 5), t=(4, 3))
        + dense("y", "x", 3, "Shakeout")
        + layer("loss", "EuclideanLoss", "y t")
    )
    stepped, by_hand = (caffe.get_solver(solver_file(text, iter_size=3)) for _ in range(2))
    for solver in (stepped, by_hand):
        solver.net.blobs["x"].data[...] = np.arange(20).reshape(4, 5) / 20
    gradients = []
    for _ in range(3):
        by_hand.net.clear_param_diffs()
        by_hand.net.forward()
        by_hand.net.backward()
        gradients.append(by_hand.net.params["y"][0].diff.copy())
    stepped.step(1)
    expected = by_hand.net.params["y"][0].data - 0.02 * np.mean(gradients, axis=0)
    assert_close(stepped.net.params["y"][0].data, expected)


def test_a_loss_weight_on_the_top_counts_once():
    net = open_net(inputs(x=(4, 5)) + dense("y", "x", 3, "Shakeout", "loss_weight: 2"))
    net.blobs["x"].data[...] = 1
    loss = net._forward(0, 1)
    assert loss == pytest.approx(2 * net.blobs["y"].data.sum(), rel=1e-5)
