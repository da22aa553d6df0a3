"""Whatever layout the engines keep, Python sees what stock Caffe would show it."""

import caffe
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.building import assert_close, convolution, dense, inputs, layer, open_net


class Double(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = 2 * bottom[0].data[..., ::-1]

    def backward(self, top, propagate_down, bottom):
        bottom[0].diff[...] = 2 * top[0].diff[..., ::-1]


NET = (
    inputs(x=(3, 2, 6, 6))
    + convolution("a", "x", 4)
    + layer("squash", "TanH", "a", tops="a")
    + layer("b", "Pooling", "a", "pooling_param { pool: AVE kernel_size: 2 stride: 2 }")
    + layer("c", "Python", "b", f'python_param {{ module: "{__name__}" layer: "Double" }}')
    + convolution("d", "c", 4)
    + layer("e", "Eltwise", "b d")
    + layer("f", "Reshape", "e", "reshape_param { shape { dim: [0, 2, 6, 3] } }")
    + layer("g", "Pooling", "f", "pooling_param { pool: AVE kernel_size: 2 }")
    + dense("y", "g", 2)
)
LAYERS = ["a", "squash", "b", "c", "d", "e", "f", "g", "y"]
arrays = st.tuples(
    st.sampled_from([*"xabcdefgy", "a/0", "d/0", "y/0"]), st.sampled_from(["data", "diff"])
)
actions = st.one_of(
    st.tuples(
        st.sampled_from(["forward", "backward"]),
        st.lists(st.integers(0, 8), min_size=2, max_size=2),
    ),
    st.tuples(st.sampled_from(["forward", "backward"]), st.just([0, 8])),
    st.tuples(st.sampled_from(["read", "write", "hold", "release"]), arrays),
    st.just(("clear", None)),
)


def play(engine, script):
    """Everything seen on the way, through new arrays and through arrays held from earlier."""
    caffe.set_engine(engine)
    net, random, held, seen = open_net(NET), np.random.default_rng(0), {}, []

    def array(name, part):
        if (name, part) in held:
            return held[name, part]
        return getattr(net.params[name[0]][0] if "/" in name else net.blobs[name], part)

    start = [
        ("write", ("x", "data")),
        ("write", ("y", "diff")),
        ("forward", [0, 8]),
        ("backward", [0, 8]),
    ]
    end = [
        ("read", (name, part)) for name in net.blobs if len(name) == 1 for part in ("data", "diff")
    ]
    for action, target in [*start, *script, *end, ("read", ("a/0", "diff"))]:
        if action == "forward":
            net.forward(start=LAYERS[min(target)], end=LAYERS[max(target)])
        elif action == "backward":
            net.backward(start=LAYERS[max(target)], end=LAYERS[min(target)])
        elif action == "clear":
            net.clear_param_diffs()
        elif action == "write":
            array(*target)[0] = random.uniform(-0.5, 0.5, array(*target).shape[1:])
        elif action == "hold":
            held[target] = array(*target)
        elif action == "release":
            held.pop(target, None)
        else:
            seen.append(array(*target).copy())
        seen += [view.copy() for view in held.values()]
    return seen


@given(st.lists(actions, min_size=5, max_size=30))
def test_any_sequence_of_passes_reads_and_writes(script):
    for fast, stock in zip(play("DEFAULT", script), play("CAFFE", script), strict=True):
        assert_close(fast, stock)


@pytest.mark.parametrize("channels", [3, 8, 16, None])
def test_weights_changed_through_a_held_array_take_effect(channels):
    weighted = convolution("y", "x", 16) if channels else dense("y", "x", 40)
    net = open_net(inputs(x=(16, channels or 1, 12, 12)) + weighted, caffe.TEST)
    net.params["y"][1].data[...] = 0
    net.blobs["x"].data[...] = 1
    held = net.params["y"][0].data
    before = net.forward()["y"].copy()
    held *= 2
    assert (net.forward()["y"] == 2 * before).all()
    held *= 2
    del held
    assert (net.forward()["y"] == 4 * before).all()
