"""forward, backward and their batched forms, against NumPy."""

import caffe
import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.building import assert_close, dense, inputs, layer, open_net

RANDOM = np.random.default_rng(0)
LOSS = layer("cost", "EuclideanLoss", "w y")


def linear(net, x):
    weights, bias = (blob.data for blob in net.params["w"])
    return x.reshape(len(x), weights.shape[1]) @ weights.T + bias


def regression(batch=2):
    return open_net(inputs(x=(batch, 3), y=(batch, 4)) + dense("w", "x", 4) + LOSS)


@pytest.mark.parametrize(
    "shape", [(3,), (3, 1), (3, 4, 4), (3, 1, 4, 4), (3, 3, 1, 1), (3, 4, 4, 3), (1, 3, 4, 4), ()]
)
def test_arrays_that_numpy_would_spread_are_refused(shape):
    net = open_net(inputs(x=(3, 3, 4, 4)) + layer("y", "Power", "x"))
    with pytest.raises(ValueError, match=r"'x' has the shape .* but the blob has \(3, 3, 4, 4\)"):
        net.forward(x=np.ones(shape))
    with pytest.raises(ValueError, match="'y' has the shape"):
        net.backward(y=np.ones(shape))


def test_axes_of_size_one_lists_and_strides_do_not_matter():
    net, x = open_net(inputs(x=(2, 1, 3, 4)) + dense("w", "x", 2)), RANDOM.normal(size=(2, 3, 4))
    for given_x in (x, x[:, None], x[..., None], x.tolist(), np.asfortranarray(x)):
        assert_close(net.forward(x=given_x)["w"], linear(net, x))


def test_a_refused_call_changes_no_blob():
    net = regression()
    for bad in ({"y": np.ones((2, 1))}, {"y": np.ones((2, 4), complex)}, {"z": np.ones((2, 4))}):
        with pytest.raises(ValueError, match="'y'"):
            net.forward(x=np.ones((2, 3)), **bad)
    assert not net.blobs["x"].data.any()


def test_a_loss_takes_a_number_as_its_diff():
    net, x, y = regression(), RANDOM.normal(size=(2, 3)), RANDOM.normal(size=(2, 4))
    net.forward(x=x, y=y)
    assert_close(net.backward(cost=3)["y"], 3 * (y - linear(net, x)) / 2)


@given(st.integers(1, 4), st.integers(0, 9))
def test_batched_passes_give_each_example_its_own_row(batch, count):
    first_blob = layer("other", "DummyData", body="dummy_data_param { shape { dim: 7 } }")
    silence = layer("silence", "Silence", "other", tops="")
    net = open_net(first_blob + silence + inputs(x=(batch, 2, 3)) + dense("w", "x", 4))
    x, top = RANDOM.normal(size=(count, 2, 3)), RANDOM.normal(size=(count, 4))
    out = net.forward_all(["x"], x=x)
    assert_close(out["w"], linear(net, x))
    assert_close(out["x"], x)
    out, diffs = net.forward_backward_all(x=x, w=top)
    assert_close(out["w"], linear(net, x))
    assert_close(diffs["x"], (top @ net.params["w"][0].data).reshape(x.shape))
    assert_close(net.params["w"][0].diff, top.T @ x.reshape(count, 6))


def test_an_hdf5_dataset_serves_as_an_array():
    net, x = open_net(inputs(x=(2, 3)) + dense("w", "x", 4)), RANDOM.normal(size=(5, 3))
    with h5py.File("x.h5", "w") as file:
        assert_close(net.forward_all(x=file.create_dataset("x", data=x))["w"], linear(net, x))


@pytest.mark.parametrize("method", ["forward_all", "forward_backward_all"])
@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"x": (4, 3), "y": (6, 4)}, "lengths differ"),
        ({"x": (3,), "y": (3, 4)}, r"'x' has the shape \(3,\), but N examples have \(N, 3\)"),
        ({"x": (4, 3), "y": (4, 1)}, "'y' has the shape"),
        ({"x": (4, 3), "y": (4, 4), "typo": (4, 4)}, "typo"),
        ({"x": (4, 3)}, "inputs are"),
        ({}, "arrays were given"),
    ],
)
def test_examples_that_do_not_fit_are_refused(method, shapes, message):
    with pytest.raises(ValueError, match=message):
        getattr(regression(), method)(**{name: np.ones(shape) for name, shape in shapes.items()})


def test_inputs_with_two_batch_sizes_are_refused():
    with pytest.raises(ValueError, match="batch sizes differ"):
        open_net(inputs(x=(2, 3), y=(1, 3))).forward_all(x=np.ones((2, 3)), y=np.ones((2, 3)))


def test_a_loss_is_returned_only_where_it_is_right():
    x, y = RANDOM.normal(size=(5, 3)), RANDOM.normal(size=(5, 4))
    net = regression()
    costs = ((linear(net, x) - y) ** 2).sum(axis=1) / 2
    assert list(net.forward_all(["w"], x=x, y=y)) == ["w"]
    assert net.forward_all(x=x[:2], y=y[:2])["cost"] == pytest.approx(costs[:2].mean(), 1e-5)
    assert_close(regression(batch=1).forward_all(x=x, y=y)["cost"], costs)
    for blobs in ([], ["w", "cost"]):
        with pytest.raises(ValueError, match="'cost', of shape"):
            net.forward_all(blobs, x=x, y=y)


def test_padding_never_reaches_the_gradient_of_a_loss():
    net, x, y = regression(), RANDOM.normal(size=(4, 3)), RANDOM.normal(size=(4, 4))
    with pytest.raises(ValueError, match=r"not a multiple .* 'cost'"):
        net.forward_backward_all(x=x[:3], y=y[:3])
    _, diffs = net.forward_backward_all(x=x, y=y)
    assert_close(diffs["y"], (y - linear(net, x)) / 2)
    assert_close(net.params["w"][1].diff, (linear(net, x) - y).sum(axis=0) / 2)


@pytest.mark.parametrize(
    "last",
    [
        layer("out", "Reshape", "x", "reshape_param { shape { dim: [-1, 1] } }"),
        layer("out", "Reshape", "x", "reshape_param { shape { dim: [1, -1] } }"),
        layer("accuracy", "Accuracy", "x y", tops="accuracy out"),
    ],
)
def test_an_output_without_a_batch_axis_is_refused(last):
    net = open_net(inputs(x=(2, 2), y=(2,)) + last)
    with pytest.raises(ValueError, match="'out', of shape"):
        net.forward_all(x=np.ones((4, 2)), y=np.zeros(4))


def test_names_stay_with_their_blobs_after_several_unnamed_tops():
    unnamed = "".join(layer(name, "EuclideanLoss", "x y", tops="") for name in "abc")
    net = open_net(inputs(x=(2, 3), y=(2, 3)) + unnamed + inputs(z=(2, 3)) + dense("w", "z", 4))
    assert (net.inputs, net.outputs) == (["x", "y", "z"], ["w"])
    assert (net.bottom_names["w"], net.top_names["w"]) == (["z"], ["w"])
    z = RANDOM.normal(size=(2, 3))
    assert_close(net.forward(x=z, y=z, z=z, end="w")["w"], linear(net, z))


def test_a_partial_pass_returns_the_tops_that_it_computed():
    twins = layer("twin", "AbsVal", "x", tops="a") + layer("twin", "TanH", "a", tops="b")
    net = open_net(inputs(x=(1, 1)) + twins)
    assert {k: v.item() for k, v in net.forward(x=[[-2]], end="twin").items()} == {"a": 2}
    with pytest.raises(ValueError, match="'twin' comes after 'x'"):
        net.forward(start="twin", end="x")
    with pytest.raises(ValueError, match="'twin' comes after 'x'"):
        net.backward(start="x", end="twin")


def test_memory_data_takes_one_label_for_each_example():
    sizes = "memory_data_param { batch_size: 2 channels: 3 height: 4 width: 5 }"
    net = open_net(layer("data", "MemoryData", body=sizes, tops="x y"))
    x, y = RANDOM.normal(size=(4, 3, 4, 5)).astype("f"), np.arange(8, dtype="f")[::2]
    for labels in (y, y[:, None], y.reshape(4, 1, 1, 1)):
        net.set_input_arrays(x, labels)
        net.forward()
        out = net.forward()
        assert (out["x"] == x[2:]).all()
        assert out["y"].ravel().tolist() == [4, 6]
    for data, labels, message in (
        (x.transpose(0, 2, 3, 1).copy(), y, "data array must have the shape"),
        (x[0], y, "data array must have the shape"),
        (np.asfortranarray(x), y, "contiguous"),
        (x, np.eye(4, dtype="f"), "labels array must have the shape"),
        (x, y[:2], "same first dimension"),
        (x, [0, 1, 2, 3], "float32"),
        (x[:0], y[:0], "no examples"),
    ):
        with pytest.raises((caffe.Error, ValueError), match=message):
            net.set_input_arrays(data, labels)
