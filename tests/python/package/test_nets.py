from pathlib import Path

import caffe
import numpy as np
import pytest
from caffe.proto import caffe_pb2
from google.protobuf import text_format

from shakeout import ShakeoutError, load_dataset, write_net
from shakeout.data import Examples, write_mean
from shakeout.data.databases import write_lmdb
from shakeout.methods import PAPER_METHODS
from shakeout.nets import ARCHITECTURES
from support.building import REPOSITORY, run, write

WEIGHT_SHAPES = {
    "autoencoder": [(256, 784), (784, 256)],
    "fc4096": [(4096, 784), (10, 4096)],
    "lenet": [(20, 1, 5, 5), (50, 20, 5, 5), (500, 800), (10, 500)],
    "cifar80sec": [(32, 3, 5, 5), (32, 32, 5, 5), (64, 32, 5, 5), (64, 1024), (10, 64)],
}


def parsed(folder):
    return {
        path.relative_to(folder): text_format.Parse(
            path.read_text(),
            caffe_pb2.SolverParameter() if "solver" in path.name else caffe_pb2.NetParameter(),
        )
        for path in folder.rglob("*.prototxt")
    }


def test_committed_files_are_the_generators():
    run("shakeout", "net")
    assert len(parsed(Path("prototxt"))) == 36
    assert parsed(Path("prototxt")) == parsed(REPOSITORY / "prototxt")


@pytest.fixture(scope="module")
def databases(tmp_path_factory):
    """Where `shakeout data` would put MNIST and CIFAR-10: digits, in either shape."""
    root, digits = tmp_path_factory.mktemp("databases"), load_dataset("digits").train[:200]
    coloured = np.pad(digits.images, [(0, 0), (0, 0), (2, 2), (2, 2)]).repeat(3, axis=1)
    for name, examples in (("mnist", digits), ("cifar10", Examples(coloured, digits.labels))):
        write_mean(examples, root / name / "mean.binaryproto")
        for part in ("train", "test"):
            write_lmdb(examples, root / name / f"{part}_lmdb")
    return root


@pytest.mark.parametrize("net", ARCHITECTURES)
@pytest.mark.parametrize("method", PAPER_METHODS)
def test_each_committed_solver_trains(net, method, databases):
    Path("data").symlink_to(databases)
    Path("prototxt").symlink_to(REPOSITORY / "prototxt")
    solver = caffe.get_solver(f"prototxt/{net}/{method}_solver.prototxt")
    assert [blobs[0].shape for blobs in solver.net.params.values()] == WEIGHT_SHAPES[net]
    before = float(solver.test_nets[0].forward()["loss"])
    solver.step(60)
    assert solver.test_nets[0].forward()["loss"] < 0.8 * before
    solver.net.save("model")
    deployed = caffe.Net(f"prototxt/{net}/{method}_deploy.prototxt", caffe.TEST, weights="model")
    assert deployed.params.keys() == solver.net.params.keys()


def test_data_then_net_then_plain_caffe():
    run("shakeout", "data", "digits", "--out", "my 'data'", "--size", 300)
    run(
        "shakeout",
        "net",
        "lenet",
        "--method",
        "shakeout",
        "--data",
        "digits",
        "--databases",
        "my 'data'",
    )
    solver = Path("prototxt/lenet/shakeout_solver.prototxt")
    write(solver, solver.read_text().replace("max_iter: 6000", "max_iter: 100"))
    run("caffe", "train", "-solver", solver)
    model = "snapshots/lenet_shakeout_iter_100.caffemodel"
    log = run(
        "caffe", "test", "-model", "prototxt/lenet/shakeout_train.prototxt", "-weights", model
    )
    assert "all 2000 examples" in log
    assert float(log.rpartition("] accuracy = ")[2].split()[0]) > 0.75


def test_edited_file_is_not_overwritten_unless_asked():
    path = write_net("lenet", "bp")[2]
    write(path, "# mine")
    with pytest.raises(ShakeoutError, match="--overwrite"):
        write_net("lenet", "bp")
    write_net("lenet", "bp", overwrite=True)
    assert "max_iter" in path.read_text()
