"""Databases, lists and prototxt files: ordinary ones work, and broken ones are named."""

import os
from pathlib import Path

import caffe
import h5py
import numpy as np
import pytest
from caffe.proto import caffe_pb2

from support.building import (
    data_layer,
    dense,
    inputs,
    layer,
    make_images,
    make_lmdb,
    need_opencv,
    open_net,
    pixels,
    record,
    run,
    run_python,
    write,
)


def datum(**fields):
    return caffe_pb2.Datum(**{"channels": 1, "height": 6, "width": 6} | fields).SerializeToString()


BAD_RECORDS = {
    "no data": b"",
    "holds 35 values": datum(data=bytes(35)),
    "holds 2 values": datum(float_data=[1, 2]),
    "holds 36 values": datum(data=bytes(36), height=2**30),
    "corrupt": b"\xff\xff\xff",
    "differs": datum(data=bytes(25), height=5, width=5),
    "decoded": datum(data=b"no image", encoded=True),
}


@pytest.mark.parametrize("engine", ["DEFAULT", "CAFFE"], ids=["on demand", "prefetched"])
@pytest.mark.parametrize("cause", BAD_RECORDS)
def test_bad_record_is_named_every_time(cause, engine):
    if cause == "decoded":
        need_opencv()
    caffe.set_engine(engine)
    make_lmdb(make_record=lambda index: BAD_RECORDS[cause] if index == 7 else record(index))
    net = open_net(data_layer("db"))
    net.forward()
    for _ in range(2):
        with pytest.raises(caffe.Error, match=f"'data'.*'db'.*'0007'.*{cause}"):
            net.forward()


def test_missing_empty_truncated_and_mistyped_databases():
    make_lmdb("empty", 0)
    os.truncate(Path(make_lmdb("cut", 500), "data.mdb"), 12288)
    for source, cause in {
        "nowhere": "No such file",
        "empty": "no records",
        "cut": "truncated",
    }.items():
        with pytest.raises(caffe.Error, match=f"'{source}'.*{cause}"):
            open_net(data_layer(source))
    with pytest.raises(caffe.Error, match="backend: LMDB"):
        open_net(data_layer(make_lmdb(), backend="LEVELDB"))
    assert sorted(os.listdir("db")) == ["data.mdb", "lock.mdb"]


def test_read_only_lmdb():
    write("net", data_layer(make_lmdb()))
    Path("db/lock.mdb").unlink()
    Path("db").chmod(0o555)
    Path().chmod(0o755)
    printed = run_python("""import caffe, os
if os.geteuid() == 0: os.seteuid(65534)
print(caffe.Net("net", caffe.TEST).forward()["label"])""")
    assert "[0. 1. 2. 0. 1.]" in printed


@pytest.mark.parametrize("engine", ["DEFAULT", "CAFFE"])
def test_shuffled_epochs_each_hold_every_record_once(engine):
    caffe.set_engine(engine)
    make_lmdb(count=15, make_record=lambda index: datum(data=bytes(36), label=index))
    net = open_net(data_layer("db", batch=4, options="shuffle: true"))
    epochs = np.concatenate([net.forward()["label"].copy() for _ in range(15)]).reshape(4, 15)
    assert (np.sort(epochs) == np.arange(15)).all()
    assert len({tuple(epoch) for epoch in epochs}) == 4


SPELLINGS = {
    "plain": lambda text: text,
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank lines and spaces": lambda text: "\n\n" + text.replace("\n", " \t\n\n"),
}
IMAGE_DATA = layer(
    "data",
    "ImageData",
    body='image_data_param { source: "list" batch_size: 7 is_color: 0 }',
    tops="data label",
)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_prototxt_as_people_save_it(spelling):
    path = write(
        'l\'été "1"/a net.prototxt',
        SPELLINGS[spelling]("# A net.\n" + inputs(x=(1, 2)) + dense("y", "x", 3)),
    )
    net = caffe.Net(path, caffe.TEST)
    net.save(path.with_name("modèle"))
    assert caffe.Net(path, caffe.TEST, weights=path.with_name("modèle")).blobs["y"].shape == (1, 3)


@pytest.mark.parametrize("separator", [" ", "\t", ", ", ";", "   "])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_image_list_as_people_save_it(spelling, separator):
    lines = [separator.join(line.rsplit(" ", 1)) for line in make_images(name="l'été {}.png")]
    write("list", SPELLINGS[spelling]("\n".join(lines) + "\n"))
    batch = open_net(IMAGE_DATA).forward()
    assert list(batch["label"]) == [0, 1, 2, 0, 1, 2, 0]
    assert (batch["data"] == [pixels(index, 8) for index in range(7)]).all()


@pytest.mark.parametrize(
    "line", ["image 0.png", "image 0.png cat", "image 0.png 1.5", "gone.png 1"]
)
def test_unusable_list_line_is_named(line):
    write("list", "\n".join([*make_images(2), "", line]))
    with pytest.raises(caffe.Error, match="list:4: "):
        open_net(IMAGE_DATA)
    assert "list:4: " in run("convert_imageset", ".", "list", "db", fails=True)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("# 5\nimage 0.png\n3\n8\n8\n0\n", 1),
        ("# 0\nimage 0.png\n3\n8\n8\n1\n1 0.9 0 0\n", 7),
        ("# 0\nimage 0.png\n3\n8\n8\n2000000000\n", 6),
    ],
)
def test_unusable_window_line_is_named(text, line):
    need_opencv()
    write("list", text)
    body = 'window_data_param { source: "list" batch_size: 4 } transform_param { crop_size: 4 }'
    with pytest.raises(caffe.Error, match=f"list:{line}: "):
        open_net(layer("data", "WindowData", body=body, tops="data label"))


@pytest.mark.parametrize(("second", "cause"), [((4, 2), "another shape"), ((0, 3), "at least one")])
def test_hdf5_file_that_does_not_match_the_first_is_named(second, cause):
    for name, shape in (("a.h5", (4, 3)), ("b.h5", second)):
        with h5py.File(name, "w") as file:
            file["x"] = np.zeros(shape)
    write("list", "\ufeffa.h5 \r\n\r\nb.h5\r\n")
    net = open_net(layer("x", "HDF5Data", body='hdf5_data_param { source: "list" batch_size: 3 }'))
    net.forward()
    with pytest.raises(caffe.Error, match=f"b.h5.*{cause}"):
        net.forward()
    with pytest.raises(caffe.Error, match="could not be read"):
        net.forward()


def test_prototxt_mistakes_name_the_file_and_line():
    with pytest.raises(caffe.Error, match=r"net.prototxt:3:.*num_ouput"):
        open_net(inputs(x=(1, 2)) + dense("y", "x", 3).replace("num_output", "num_ouput"))
    with pytest.raises(caffe.Error, match=r"net.prototxt.*has no layers"):
        open_net("")
    Path("wide").write_bytes(inputs(x=(1, 2)).encode("utf-16"))
    with pytest.raises(caffe.Error, match=r"'wide'.*UTF-16"):
        caffe.Net("wide", caffe.TEST)


def test_mean_of_many_images_is_exact():
    need_opencv()
    make_lmdb(count=80_000, make_record=lambda index: datum(data=b"\xff", height=1, width=1))
    run("compute_image_mean", "db", "mean")
    assert list(caffe_pb2.BlobProto.FromString(Path("mean").read_bytes()).data) == [255]
