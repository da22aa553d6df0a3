"""NetSpec, coord_map and draw. Caffe's own passes and Graphviz's output are the oracles."""

from pathlib import Path
from xml.etree import ElementTree

import caffe
import numpy as np
import pytest
from caffe import coord_map, draw
from caffe import layers as L
from caffe.proto import caffe_pb2
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st

from support.building import REPOSITORY, open_net

ONES = {"weight_filler": {"type": "constant", "value": 1}, "num_output": 1}


def image():
    return L.Input(shape={"dim": [1, 1, 15, 15]})


@pytest.mark.parametrize(
    ("keywords", "shape"),
    [
        ({}, (1, 2)),
        ({"axis": 2, "transpose": True}, (1, 1, 2)),
        ({"inner_product_param": {"bias_term": False}}, (1, 2)),
        ({"kernel_size": 3, "stride": 2}, (1, 2, 7, 7)),
        ({"convolution_param": {"kernel_h": 3, "kernel_w": 1}}, (1, 2, 13, 15)),
        ({"kernel_size": 3, "operate_layer_type": "Deconvolution"}, (1, 2, 17, 17)),
    ],
)
def test_shakeout_takes_the_plain_layers_keywords(keywords, shape):
    spec = caffe.NetSpec()
    spec.y = L.Shakeout(image(), num_output=2, dropout_ratio=0.25, param={"lr_mult": 3}, **keywords)
    made = spec.to_proto().layer[-1]
    assert (made.shakeout_param.dropout_ratio, made.param[0].lr_mult) == (0.25, 3)
    assert open_net(str(spec.to_proto())).blobs["y"].shape == shape


def test_shakeout_refuses_keywords_of_two_kinds():
    with pytest.raises(ValueError, match="Convolution has no transpose"):
        L.Shakeout(image(), num_output=2, kernel_size=3, transpose=True).to_proto()


STEPS = {
    "flat": lambda x: L.Shakeout(x, kernel_size=3, pad=2, **ONES),
    "split": lambda x: L.Shakeout(x, pad=3, convolution_param={"kernel_size": 3, **ONES}),
    "h and w": lambda x: L.Convolution(
        x, convolution_param={"kernel_size": 3, "pad_h": 1, "pad_w": 4, **ONES}
    ),
    "deconvolution": lambda x: L.Shakeout(
        x, kernel_size=3, operate_layer_type="Deconvolution", **ONES
    ),
    "pooling": lambda x: L.Pooling(x, pooling_param={"pool": 1, "kernel_size": 3, "pad": 2}),
    "concat": lambda x: L.Concat(x, L.ReLU(x)),
    "clip": lambda x: L.Clip(x, min=0, max=1e9),
}


@given(st.lists(st.sampled_from(list(STEPS)), min_size=1, max_size=4))
def test_a_cropped_impulse_response_is_centred_on_the_impulse(steps):
    spec = caffe.NetSpec()
    top = spec.x = image()
    for step in steps:
        top = STEPS[step](top)
    spec.y = coord_map.crop(top, spec.x)
    impulse = np.zeros((1, 1, 15, 15))
    impulse[..., 6, 8] = 1
    response = open_net(str(spec.to_proto()), caffe.TEST).forward(x=impulse)["y"][0, 0]
    assert np.argwhere(response > 0).mean(axis=0).tolist() == [6, 8]


@pytest.mark.parametrize(
    "step",
    [
        lambda x: L.Concat(x, x, axis=2),
        lambda x: L.Concat(x, x, concat_param={"concat_dim": 3}),
        lambda x: L.Shakeout(x, num_output=3),
        lambda x: L.Pooling(x, global_pooling=True),
    ],
)
def test_layers_that_move_pixels_otherwise_have_no_map(step):
    x = image()
    with pytest.raises(RuntimeError, match="Could not compute map"):
        coord_map.crop(step(x), x)


def test_each_layer_of_a_dense_net_is_mapped_once_for_each_bottom(monkeypatch):
    calls, plain = [], coord_map.coord_map
    monkeypatch.setattr(coord_map, "coord_map", lambda fn: calls.append(fn) or plain(fn))
    top = x = image()
    for _ in range(12):
        top = L.Concat(top, L.Convolution(top, kernel_size=3, pad=1))
    assert coord_map.coord_map_from_to(top, x)[1:] == (1, 0)
    assert len(calls) <= 12 * 3


def drawn_text(net, **options):
    picture = ElementTree.fromstring(draw.draw_net(net, "LR", "svg", **options))
    return [element.text for element in picture.iter("{http://www.w3.org/2000/svg}text")]


def test_a_drawing_shows_a_shakeouts_settings():
    top = L.Shakeout(image(), num_output=17, kernel_h=3, kernel_w=5, param={"lr_mult": 2})
    top = L.Shakeout(top, num_output=23, dropout_ratio=0.3, shakeout_scale=0.01)
    assert set(drawn_text(top.to_proto(), display_lrm=True)) >= {
        *("(Shakeout Convolution)", "17", "kernel size: 3x5", "lr mult: 2.0, 1.0"),
        *("(Shakeout InnerProduct)", "23", "tau: 0.3", "c: 0.01"),
    }


@pytest.mark.parametrize(
    "name", ['a" [color=red] "', "a:b", "{a|b}", "<b>", "a\\N\\", "node", "&lt;", "conv/1x1", "τ"]
)
def test_names_are_drawn_as_they_are(name):
    net = caffe_pb2.NetParameter(name=name)
    net.layer.add(name=name, type="Input", top=[name])
    net.layer.add(name="next", type="TanH", bottom=[name], top=["out"])
    assert sorted(drawn_text(net)) == sorted([name, name, "(Input)", "next", "(TanH)", "out"])


def test_a_failed_drawing_keeps_the_last_one(monkeypatch):
    text = (REPOSITORY / "prototxt/lenet/shakeout_train.prototxt").read_text()
    net, path = text_format.Parse(text, caffe_pb2.NetParameter()), Path("net.png")
    draw.draw_net_to_file(net, path)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OSError, match="dot"):
        draw.draw_net_to_file(net, path)
    assert path.read_bytes().startswith(b"\x89PNG")
