"""extract_features and the upgrade tools, as installed."""

from pathlib import Path

import caffe
import lmdb
import numpy as np
import pytest
from caffe.proto import caffe_pb2
from google.protobuf import text_format

from support.building import (
    assert_close,
    data_layer,
    dense,
    inputs,
    layer,
    make_lmdb,
    open_net,
    pixels,
    record,
    run,
    write,
)

OLD_INPUT = 'input: "x" input_dim: [1, 2, 1, 1]\n'
V1_NET = """layers { name: "w" type: INNER_PRODUCT bottom: "x" top: "w" blobs_lr: 3
  inner_product_param { num_output: 1 } }"""
V0_NET = 'layers { bottom: "x" top: "w" layer { name: "w" type: "innerproduct" num_output: 1 } }'


def files():
    paths = (path for path in Path().rglob("*") if path.name != "lock.mdb")
    return {path: path.is_file() and path.read_bytes() for path in paths}


def refused(*command):
    before = files()
    printed = run(*command, fails=True)
    assert files() == before
    return printed


def extraction(blobs="w", names="features", batches=3, backend="lmdb", device=()):
    return (
        "extract_features",
        "net.caffemodel",
        "net.prototxt",
        blobs,
        names,
        batches,
        backend,
        *device,
    )


@pytest.fixture
def net():
    deep = layer("deep", "Reshape", "w", "reshape_param { shape { dim: [0, 1, 1, 1, -1] } }")
    net = open_net(data_layer(make_lmdb()) + dense("w", "data", 4, "Shakeout") + deep, caffe.TEST)
    net.save("net.caffemodel")
    weights, bias = (blob.data for blob in net.params["w"])
    return lambda index: weights @ (0.004 * pixels(index).ravel()) + bias


@pytest.mark.parametrize(("backend", "batches"), [("lmdb", 3), ("leveldb", 3), ("lmdb", 200)])
def test_features_are_those_of_each_record(net, backend, batches):
    run(*extraction("w,label", "my features,labels/", batches, backend))
    count = 5 * batches
    for name, expected in (("my features", net), ("labels", lambda index: [index % 3])):
        source = data_layer(name, count + 1, backend=backend.upper()).replace("0.004", "1")
        stored = open_net(source).forward()["data"][..., 0, 0]
        indices = [*np.arange(count) % 23, 0]
        assert_close(stored, np.array([expected(index) for index in indices]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"blobs": "typo"}, "Unknown feature blob name typo"),
        ({"blobs": "deep"}, "'deep' has the shape"),
        ({"blobs": "w,label"}, "must be equal"),
        ({"blobs": "w,label", "names": "a,./a/"}, "named twice"),
        ({"blobs": "w,label", "names": "a,db"}, "'db' already exists"),
        ({"blobs": "w,label", "names": "a,"}, "empty"),
        ({"names": "missing/a"}, "cannot write 'missing/a'"),
        ({"batches": "1e3"}, "num_mini_batches must be a whole number"),
        ({"batches": 0}, "num_mini_batches must be a whole number"),
        ({"backend": "LMDB2"}, "lmdb or leveldb"),
        ({"device": ["gpu"]}, "CPU or GPU"),
    ],
)
@pytest.mark.usefixtures("net")
def test_extraction_refuses(arguments, message):
    assert message in refused(*extraction(**arguments))


@pytest.mark.usefixtures("net")
def test_extraction_that_fails_halfway_leaves_no_database():
    with lmdb.open("long", map_size=1 << 24) as database, database.begin(write=True) as writer:
        for index in range(1500):
            writer.put(b"%04d" % index, record(index)[: 9 if index == 1400 else None])
    write("net.prototxt", data_layer("long") + dense("w", "data", 4))
    assert "1400" in run(*extraction(batches=300), fails=True)
    assert not list(Path().glob("features*"))


@pytest.mark.usefixtures("net")
def test_extraction_needs_a_data_layer():
    write("net.prototxt", inputs(data=(1, 36)) + dense("w", "data", 4))
    assert "nothing fills the input 'data'" in refused(*extraction())


@pytest.mark.parametrize("old", [V0_NET, V1_NET])
def test_an_old_net_and_model_compute_the_same_after_their_upgrade(old):
    write("old.prototxt", f"\ufeff{OLD_INPUT}{old}".replace("\n", "\r\n"))
    model = text_format.Parse(old, caffe_pb2.NetParameter(input=["x"]))
    blobs = (model.layers[0].layer if old is V0_NET else model.layers[0]).blobs
    blobs.add(num=1, channels=1, height=1, width=2, data=[2, 3])
    blobs.add(num=1, channels=1, height=1, width=1, data=[5])
    Path("old.caffemodel").write_bytes(model.SerializeToString())
    run("upgrade_net_proto_text", "old.prototxt", "new.prototxt")
    run("upgrade_net_proto_binary", "old.caffemodel", "new.caffemodel")
    text = text_format.Parse(Path("new.prototxt").read_text(), caffe_pb2.NetParameter())
    binary = caffe_pb2.NetParameter.FromString(Path("new.caffemodel").read_bytes())
    assert [each.type for each in [*text.layer, *binary.layer]] == ["Input", *["InnerProduct"] * 2]
    net = caffe.Net("new.prototxt", caffe.TEST, weights="new.caffemodel")
    assert net.forward(x=[[10, 100]])["w"].item() == 325


def test_an_old_solver_gets_its_type():
    run("upgrade_solver_proto_text", write("old", "solver_type: NESTEROV base_lr: 0.0005"), "new")
    assert Path("new").read_text().split() == ["base_lr:", "0.0005", "type:", '"Nesterov"']


def model_of_a_fork():
    model = text_format.Parse(V1_NET, caffe_pb2.NetParameter())
    model.layers[0].MergeFromString(b"\xc0\x3e\x01")  # Field 1000.
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("tool", "content", "message"),
    [
        ("net_proto_text", "", "no layers"),
        ("net_proto_text", "base_lr: 1", "old:1:"),
        ("net_proto_text", 'input: "x" input_dim: 1', "four input_dim"),
        ("net_proto_text", 'input: "x"' + V1_NET, "four input_dim"),
        ("net_proto_text", V1_NET + layer("a", "TanH"), "mixes"),
        (
            "net_proto_text",
            OLD_INPUT + V0_NET.replace("innerproduct", "relu"),
            "nothing was written",
        ),
        ("net_proto_binary", V1_NET, "not a binary"),
        ("net_proto_binary", caffe.io.array_to_blobproto(np.ones(3)).SerializeToString(), "'old'"),
        ("net_proto_binary", model_of_a_fork(), "from a fork"),
        ("solver_proto_text", V1_NET, "old:1:"),
        ("solver_proto_text", 'solver_type: SGD type: "Adam"', "cannot be both"),
    ],
)
def test_a_failed_upgrade_changes_no_file(tool, content, message):
    Path("old").write_bytes(content.encode() if isinstance(content, str) else content)
    assert message in refused(f"upgrade_{tool}", "old", write("new", "precious"))


@pytest.mark.parametrize("tool", ["net_proto_text", "net_proto_binary", "solver_proto_text"])
def test_an_upgrade_never_replaces_its_input(tool):
    Path("link").symlink_to(write("old", "# A comment\n"))
    assert "is the input" in refused(f"upgrade_{tool}", "old", "link")
    assert "'missing'" in refused(f"upgrade_{tool}", "missing", "new")
