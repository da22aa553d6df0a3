"""Users' files, the cache, moved runs, and what earlier releases stored."""

import io
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas
import pytest

import shakeout
from shakeout import ShakeoutError, Sweeper, describe_run, evaluate, read_record, train
from shakeout.description import RunSpec
from shakeout.training import provenance
from shakeout.training.model import Model
from support.building import REPOSITORY, dense, inputs, layer, run, weights, write
from support.tables import flowers, orders, write_table

IMAGES = np.random.default_rng(0).integers(0, 256, (30, 1, 4, 4), np.uint8), np.arange(30) % 2
QUICK = {"widths": 4, "iterations": 20}
COMPARED = {"methods": "bp", "seeds": 2, "size": 20, "out": ".", "jobs": 1, **QUICK}


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SHAKEOUT_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("name", ["runs.csv", "summary.csv", "tuning.png", "report.html"])
def test_compare_refuses_before_training_to_replace_a_users_file(name):
    mine = write(name, "run,size\nmine,1\n")
    with pytest.raises(ShakeoutError, match=f"{name} was not written by this command"):
        shakeout.compare(data=flowers(), **COMPARED)
    assert mine.read_text() == "run,size\nmine,1\n"
    assert not Path("runs").exists()


def test_commands_replace_their_own_files_and_those_of_format_1():
    published = {
        "summary.csv": "table2.csv",
        "runs.csv": "table2-runs.csv",
        "tuning.png": "table2.png",
    }
    for name, source in published.items():
        shutil.copy(REPOSITORY / "docs/results" / source, name)
    for _ in range(2):
        shakeout.compare(data=flowers(), **COMPARED)
    assert len(pandas.read_csv("summary.csv")) == 1
    assert not Path("tuning.png").exists()
    write("table2-digits.png", "mine")
    with pytest.raises(ShakeoutError, match="not written by this command"):
        shakeout.reproduce("table2", ".", data="digits")


@pytest.mark.parametrize(
    ("data", "pattern"),
    [
        ("orders.csv", "datasets/*/train-values.npy"),
        ("orders.csv", "datasets/*/test-labels.npy"),
        ("orders.csv", "datasets/*/categories.json"),
        ("images.npz", "lmdb/*/data.mdb"),
    ],
)
@pytest.mark.parametrize("damage", ["header", "middle", "cut", "gone"])
def test_damaged_cache_rebuilds_itself(data, pattern, damage):
    orders().rename(columns={"late": "label"}).to_csv("orders.csv")
    np.savez("images.npz", *IMAGES)
    spec = describe_run(data=data, **QUICK)
    good, (path,) = train(spec, "first"), Path("cache").glob(pattern)
    whole = path.read_bytes()
    content = bytearray(whole[:-3] if damage == "cut" else whole)
    if damage in ("header", "middle"):
        content[22 if damage == "header" else len(content) * 3 // 4] ^= 0x01
    path.unlink()
    if damage != "gone":
        path.write_bytes(content)
    assert train(spec, "second").curve == good.curve
    assert path.read_bytes() != content or damage == "gone"


def test_full_disk_leaves_nothing_in_the_cache():
    data = np.random.default_rng(0).normal(size=(850, 1)), np.arange(850) % 2
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (4096, limits[1])
    )  # The largest file has 4,208 bytes.
    try:
        with pytest.raises(OSError, match="too large"):
            describe_run(data=data)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not list(Path("cache").rglob("*.npy"))


def test_cache_keeps_to_its_limit_and_drops_first_what_a_file_can_rebuild(monkeypatch):
    monkeypatch.setenv("SHAKEOUT_CACHE_GIB", str(100_000 / 2**30))
    mine = write("cache/datasets/mine/notes.txt", "x" * 200_000)
    only_copy = describe_run(data=flowers(), **QUICK)
    specs = [describe_run(data=write_table(f"{n}.csv", seed=n), **QUICK) for n in range(1, 7)]
    kept = {path.name for path in Path("cache/datasets").glob("[0-9a-f]*")}
    assert {only_copy.data.digest, specs[-1].data.digest} <= kept
    assert sum(p.stat().st_size for p in Path("cache").rglob("*.npy")) <= 100_000
    assert specs[0].data.digest not in kept
    assert train(specs[0], "run").test_error is not None
    assert mine.exists()


def test_run_that_moves_with_its_tables_needs_no_cache():
    data, test = write_table("project/data/t.csv"), write_table("project/u.csv", seed=1)
    record = train(describe_run(data=data, test=test, **QUICK), "project/runs/first")
    Path("project").rename("moved")
    write_table("moved/runs/t.csv", seed=2)
    shutil.rmtree("cache")
    assert evaluate("moved/runs/first").scores == record.test_scores


@pytest.fixture
def format1():
    shutil.copytree(REPOSITORY / "tests/python/fixtures/format1", ".", dirs_exist_ok=True)


@pytest.mark.usefixtures("format1")
def test_run_of_format_1_opens_whole():
    record = read_record("finished")
    assert (record.format_version, len(record.curve)) == (1, 20)
    assert evaluate("finished").error == record.test_error
    found = pandas.read_csv(io.StringIO(shakeout.predict("finished", "flowers.csv").csv()))
    pandas.testing.assert_frame_equal(found, pandas.read_csv("predictions.csv"), atol=1e-5)
    assert shakeout.prune("finished", "pruned", sparsity=0.5).curve[0] == record.validation_error
    assert shakeout.export("pruned", "model.onnx")[0].stat().st_size > 0


@pytest.mark.usefixtures("format1")
def test_checkpoint_of_format_1_carries_on_to_the_weights_of_its_release():
    assert "earlier release" in run("shakeout", "train", "--resume", "--out", "stopped")
    found, expected = (weights(Model.of_run(name).net) for name in ("stopped", "finished"))
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)
    curves = (read_record(name).to_frame() for name in ("stopped", "finished"))
    pandas.testing.assert_frame_equal(*curves, rtol=1e-4)


def test_new_field_renames_no_run():
    class Later(RunSpec):
        novelty: int = 0

    spec = describe_run()
    assert Later(**dict(spec)).name == spec.name != Later(**dict(spec), novelty=1).name


def test_run_is_not_reused_under_other_arithmetic_or_precision(monkeypatch):
    spec, sweeper = describe_run(data=flowers(), **QUICK), Sweeper("runs")
    folder = sweeper.folder_of(spec)
    record = train(spec, folder)
    assert not sweeper.unfinished([spec])
    monkeypatch.setenv("CAFFE_TF32", "1")
    assert provenance.provenance_of(spec, "cpu") == record.provenance
    assert provenance.provenance_of(spec, "gpu").run_name(spec) != record.name
    monkeypatch.setattr(provenance, "ARITHMETIC", provenance.ARITHMETIC + 1)
    assert sweeper.unfinished([spec])
    with pytest.raises(ShakeoutError, match="before a change of the arithmetic"):
        train(spec, folder)
    assert shakeout.resume(folder) == record


def test_edited_python_layer_makes_another_run(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    gain = layer("g", "Python", "x", 'python_param { module: "gain" layer: "Gain" }')
    spec = describe_run(write("net", inputs(x=(1, 3)) + gain + dense("w", "g", 3)), data=flowers())
    folders = set()
    for source in ("FACTOR = 1", "FACTOR = 0", "FACTOR = 1"):
        write("gain.py", source)
        folders.add(Sweeper("runs").folder_of(spec))
    assert len(folders) == 2
