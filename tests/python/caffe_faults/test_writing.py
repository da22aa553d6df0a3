import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import caffe
import h5py
import pytest

from support.building import (
    classifier,
    data_layer,
    dense,
    inputs,
    layer,
    make_images,
    make_lmdb,
    open_net,
    run,
    solver_file,
    weights,
    write,
)


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limit_files(500)
    try:
        with caffe.log_to("/dev/null"):
            yield
    finally:
        limit_files(before)


def files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize("form", ["BINARYPROTO", "HDF5"])
def test_full_disk_leaves_every_previous_file(form):
    solver = caffe.get_solver(
        solver_file(classifier(data_layer(make_lmdb())), snapshot_format=form)
    )
    saves = (
        solver.snapshot,
        lambda: solver.net.save("model"),
        lambda: solver.net.save_hdf5("model.h5"),
    )
    for save in saves:
        save()
    before = files()
    solver.net.params["hidden"][0].data[...] = 1
    for save in saves:
        with pytest.raises(caffe.Error, match=r"cannot write .*too large"), full_disk():
            save()
    assert files() == before


def test_saving_keeps_a_link_and_the_files_mode():
    write("real", "").chmod(0o600)
    Path("link").symlink_to("real")
    open_net(inputs(x=(1, 2)) + dense("y", "x", 2)).save("link")
    assert Path("link").is_symlink()
    assert Path("real").stat().st_size > 0
    assert Path("real").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("prefix", "model"), [("a/b/run", "a/b/run_iter_20"), ("a/", "a/solver_iter_20")]
)
def test_missing_snapshot_folder_is_created(prefix, model):
    caffe.get_solver(
        solver_file(classifier(data_layer(make_lmdb())), snapshot_prefix=f'"{prefix}"')
    ).solve()
    assert Path(model + ".caffemodel").exists()


def test_unwritable_snapshot_folder_is_found_before_training():
    write("a file", "")
    solver = caffe.get_solver(
        solver_file(classifier(data_layer(make_lmdb())), snapshot_prefix='"a file/run"')
    )
    with pytest.raises(caffe.Error, match="a file"):
        solver.solve()
    assert solver.iter == 0


def test_hdf5_takes_slashes_in_names_and_repeated_names_without_weights():
    relu = layer("relu", "ReLU", "a/b", tops="a/b")
    text = inputs(x=(1, 2)) + dense("a/b", "x", 2) + relu + relu + dense("a", "a/b", 2)
    saved, loaded = open_net(text, seed=1), open_net(text, seed=2)
    saved.save_hdf5("model.h5")
    loaded.copy_from("model.h5")
    assert (weights(saved) == weights(loaded)).all()


def test_hdf5_output_replaces_its_file_only_with_a_whole_batch():
    write("out.h5", "earlier")
    body = 'hdf5_output_param { file_name: "out.h5" }'
    net = open_net(inputs(x=(2, 3), t=(2, 1)) + layer("save", "HDF5Output", "x t", body, tops=""))
    assert Path("out.h5").read_text() == "earlier"
    net.blobs["x"].data[...] = 4
    net.forward()
    with h5py.File("out.h5") as file:
        assert (file["data"][...] == 4).all()


def test_failed_conversion_leaves_no_database_and_never_replaces_one():
    lines = make_images()
    write("broken.png", "not an image")
    write("bad list", "\n".join([*lines, "broken.png 1"]))
    assert "broken.png" in run("convert_imageset", ".", "bad list", "db", fails=True)
    assert not list(Path().glob("db*"))
    write("list", "\n".join(lines))
    run("convert_imageset", ".", "list", "db", fails=True, preexec_fn=lambda: limit_files(10_000))
    assert not list(Path().glob("db*"))

    write("db.partial/new/data.mdb", "left by a killed run")
    run("convert_imageset", ".", "list", "db")
    assert [path.name for path in Path().glob("db*")] == ["db"]
    assert "already exists" in run("convert_imageset", ".", "list", "db", fails=True)
