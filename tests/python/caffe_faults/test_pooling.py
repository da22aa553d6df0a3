"""Every pooling window holds a part of the image."""

import caffe
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from support.building import inputs, layer, open_net, write


@pytest.mark.parametrize("engine", ["DEFAULT", "CAFFE"])
@given(st.integers(1, 12), st.integers(1, 4), st.integers(1, 6), st.integers(0, 3), st.booleans())
def test_windows_against_a_list_of_them(engine, size, kernel, stride, pad, ceil_mode):
    assume(pad < kernel <= size)
    caffe.set_engine(engine)
    window = f"kernel_size: {kernel} stride: {stride} pad: {pad} ceil_mode: {ceil_mode}"
    net = open_net(
        inputs(x=(1, 1, size, size)) + layer("y", "Pooling", "x", f"pooling_param {{ {window} }}")
    )
    x = np.random.default_rng(0).normal(size=(size, size)).astype(np.float32)
    overhang = stride - 1 if ceil_mode else 0
    starts = [s for s in range(-pad, size, stride) if s + kernel <= size + pad + overhang]
    spans = [slice(max(start, 0), start + kernel) for start in starts]
    expected = [[x[rows, columns].max() for columns in spans] for rows in spans]
    assert net.forward(x=x[None, None])["y"][0, 0].tolist() == expected


def test_a_saved_net_says_round_mode_as_stock_caffe_does():
    body = "pooling_param { kernel_size: 3 ceil_mode: false }"
    path = write("net", inputs(x=(1, 1, 4, 4)) + layer("y", "Pooling", "x", body))
    caffe.Net(path, caffe.TEST).save("model")
    with open("model", "rb") as file:
        saved = str(caffe.proto.caffe_pb2.NetParameter.FromString(file.read()))
    assert "round_mode: FLOOR" in saved
    assert "ceil_mode" not in saved
