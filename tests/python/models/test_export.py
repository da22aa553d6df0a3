import json
import subprocess
from pathlib import Path

import caffe
import numpy as np
import onnxruntime
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from shakeout import ShakeoutError, describe_run, export, predict, train, write_net
from shakeout.nets import ARCHITECTURES
from support.building import (
    BUILD,
    assert_close,
    classifier,
    convolution,
    data_layer,
    dense,
    inputs,
    layer,
    make_lmdb,
    open_net,
    write,
)
from support.tables import CLASSES, flowers, write_table


def assert_onnx_matches(path):
    caffe.set_random_seed(1)
    net = caffe.Net(path, caffe.TEST)
    random = np.random.default_rng(0)
    for weights, *bias in net.params.values():
        weights.data[...] = (
            random.standard_normal(weights.shape) * (2 / weights.data[0].size) ** 0.5
        )
        for blob in bias:
            blob.data[...] = random.standard_normal(blob.shape) / 10
    net.save("model")
    export(path, "model", "model.onnx", overwrite=True)
    session, (name,) = onnxruntime.InferenceSession("model.onnx"), net.inputs
    for batch in (1, 3):
        x = random.standard_normal((batch, *net.blobs[name].shape[1:]), np.float32)
        net.blobs[name].reshape(*x.shape)
        for theirs, ours in zip(
            session.run(net.outputs, {name: x}), net.forward(**{name: x}).values(), strict=True
        ):
            assert_close(theirs, ours, 1e-4)


@pytest.mark.parametrize("net", ARCHITECTURES)
def test_papers_nets_in_onnx(net):
    assert_onnx_matches(write_net(net, "shakeout")[1])


def test_alexnet_in_onnx():
    assert_onnx_matches(BUILD / "pristine/models/bvlc_alexnet/deploy.prototxt")


@given(
    st.sampled_from(["MAX", "AVE"]),
    st.tuples(*[st.integers(4, 9)] * 2),
    st.integers(1, 4),
    st.integers(1, 3),
    st.integers(0, 2),
    st.sampled_from(["CEIL", "FLOOR"]),
)
def test_poolings_edges_in_onnx(method, size, kernel, stride, pad, rounding):
    assume(pad < kernel and stride <= kernel)
    body = f"""pooling_param {{ pool: {method} kernel_size: {kernel} stride: {stride}
        pad: {pad} round_mode: {rounding} }}"""
    assert_onnx_matches(
        write(
            "net",
            inputs(x=(1, 2, *size)) + convolution("a", "x", 2) + layer("y", "Pooling", "a", body),
        )
    )


def test_runs_model_takes_raw_features_and_carries_its_names():
    train(describe_run(data=write_table(), iterations=50), "run")
    export("run/deploy.prototxt", "run/weights.caffemodel", "model.onnx")
    session, x = (
        onnxruntime.InferenceSession("model.onnx"),
        flowers(7, seed=5)[0].astype(np.float32),
    )
    assert_close(
        session.run(None, {"data": x[:, :, None, None]})[0], predict("run", x).probabilities, 1e-4
    )
    metadata = session.get_modelmeta().custom_metadata_map
    assert (json.loads(metadata["classes"]), json.loads(metadata["columns"])) == (
        CLASSES,
        ["length", "mass", "hue"],
    )


def stock_protoc(mode, content):
    command = [
        "protoc",
        f"--{mode}=caffe.NetParameter",
        "-I",
        BUILD / "pristine/src/caffe/proto",
        "caffe.proto",
    ]
    return subprocess.run(command, input=content, capture_output=True, check=True).stdout


def test_caffe_files_fit_upstreams_own_schema():
    net = open_net(classifier(data_layer(make_lmdb(), options="shuffle: true")), caffe.TEST)
    net.save("model")
    export("net.prototxt", "model", "stock.prototxt")
    assert b"Shakeout" not in stock_protoc("encode", Path("stock.prototxt").read_bytes())
    decoded = stock_protoc("decode", Path("stock.caffemodel").read_bytes())
    assert b"Shakeout" not in stock_protoc("encode", decoded)  # An unknown field would not encode.
    stock = caffe.Net("stock.prototxt", caffe.TEST, weights="stock.caffemodel")
    stock.forward()
    net.blobs["data"].data[...] = stock.blobs["data"].data
    assert (net.forward(start="hidden", end="scores")["scores"] == stock.blobs["scores"].data).all()


def test_other_layers_and_missing_weights_are_refused_by_name():
    text = inputs(x=(1, 2)) + dense("a", "x", 2)
    open_net(text).save("model")
    with pytest.raises(ShakeoutError, match=r"'odd' \(ELU\)"):
        export(write("net", text + layer("odd", "ELU", "a")), "model", "model.onnx")
    for out in ("model.onnx", "stock.prototxt"):
        with pytest.raises(ShakeoutError, match="no usable weights for the layer 'b'"):
            export(write("net", text + dense("b", "a", 2)), "model", out)
        assert not Path(out).exists()
