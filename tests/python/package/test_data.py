import dataclasses
import gzip
import hashlib
import io
import struct
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import caffe
import numpy as np
import pytest
from caffe.proto import caffe_pb2
from hypothesis import given
from hypothesis import strategies as st

from shakeout import ShakeoutError, load_dataset, write_data
from shakeout.data import cached_lmdb, publications, sources
from support.building import data_layer, open_net

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 3, 32, 32), np.uint8)
LABELS = np.array([3, 1, 4, 1, 5], np.uint8)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def published(real, contents, downloads):
    """Like the real publication, with these files, which are written to its folder."""
    for name, content in downloads.items():
        Path("server").mkdir(exist_ok=True)
        Path("server", name).write_bytes(content)
    return dataclasses.replace(
        real,
        url="set by the test that serves it",
        contents={name: sha256(content) for name, content in contents.items()},
        downloads={name: f"sha256:{sha256(content)}" for name, content in downloads.items()},
    )


def idx_set():
    images = b"\0\0\x08\x03" + struct.pack(">3I", 5, 32, 32) + IMAGES[:, 0].tobytes()
    labels = b"\0\0\x08\x01" + struct.pack(">I", 5) + LABELS.tobytes()
    contents = dict(zip(publications.MNIST.contents, [images, labels] * 2, strict=True))
    packed = {f"{name}.gz": gzip.compress(content) for name, content in contents.items()}
    return published(publications.MNIST, contents, packed), contents, sources.read_idx_set


def cifar_set():
    batch = b"".join(
        bytes([label]) + image.tobytes() for label, image in zip(LABELS, IMAGES, strict=True)
    )
    contents, archive = dict.fromkeys(publications.CIFAR10.contents, batch), io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name in contents:
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}")
            member.size = len(batch)
            tar.addfile(member, io.BytesIO(batch))
    packed = {"cifar-10-binary.tar.gz": archive.getvalue()}
    return published(publications.CIFAR10, contents, packed), contents, sources.read_cifar


def assert_right(parts):
    train, test = parts
    for examples in (train[:5], test):
        assert (examples.images == IMAGES[:, : examples.images.shape[1]]).all()
        assert (examples.labels == LABELS).all()


@pytest.fixture(params=[idx_set, cifar_set])
def tiny(request):
    return request.param()


@pytest.fixture
def url(monkeypatch, tmp_path):
    monkeypatch.setenv("SHAKEOUT_CACHE", str(tmp_path / "cache"))
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "server")
    )
    threading.Thread(target=server.serve_forever).start()
    yield f"http://127.0.0.1:{server.server_port}/"
    server.shutdown()
    server.server_close()


def test_folder_may_hold_the_downloads_or_their_unpacked_files(tiny):
    publication, contents, read = tiny
    assert_right(read(publication, Path("server")))
    Path("unpacked", publication.folder).mkdir(parents=True)
    for name, content in contents.items():
        Path("unpacked", publication.folder, name).write_bytes(content)
    assert_right(read(publication, Path("unpacked")))
    assert_right(read(publication, Path("unpacked", publication.folder)))


def test_truncated_altered_and_missing_files_are_refused_by_name(tiny):
    publication, contents, read = tiny
    packed = Path("server", next(iter(publication.downloads)))
    packed.write_bytes(packed.read_bytes()[:-400])
    with pytest.raises(ShakeoutError, match=f"{packed.name} is truncated"):
        read(publication, Path("server"))
    first, content = next(iter(contents.items()))
    with pytest.raises(ShakeoutError, match=f"{first} is in neither"):
        read(publication, Path())
    Path(first).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(ShakeoutError, match=f"{first} is truncated, corrupt"):
        read(publication, Path())


def test_download_is_checked_and_then_cached(tiny, url):
    publication, _, read = tiny
    publication = dataclasses.replace(publication, url=url)
    served = Path("server", next(iter(publication.downloads)))
    content = served.read_bytes()
    served.write_bytes(content[:-1])
    with pytest.raises(ShakeoutError, match=f"(?s){served.name}.*--data-dir"):
        read(publication, None)
    served.write_bytes(content)
    assert_right(read(publication, None))
    served.unlink()
    assert_right(read(publication, None))


def rows(examples):
    return {image.tobytes() for image in examples.images}


def test_built_in_digits_are_split_without_overlap_and_never_change():
    digits = load_dataset("Digits")
    parts = (digits.train, digits.validation, digits.test)
    assert [len(part) for part in parts] == [2000, 1000, 2000]
    assert len(set.union(*map(rows, parts))) == 5000
    assert all(set(part.labels) == set(range(10)) for part in parts)
    assert digits.digest == "d57dd10a749fb626"


@given(st.integers(1, 1000), st.integers(1, 1000), st.integers(0, 2**32 - 1))
def test_subsets_are_nested_and_without_repeats(size, more, seed):
    digits = load_dataset("digits")
    small, large = (rows(digits.subset(count, seed)) for count in (size, size + more))
    assert (len(small), len(large)) == (size, size + more)
    assert small < large <= rows(digits.train)


def test_lmdb_holds_the_examples_and_is_written_once():
    examples = load_dataset("digits").subset(12, seed=1)
    path = cached_lmdb(examples)
    written = (path / "data.mdb").stat().st_mtime_ns
    batch = open_net(data_layer(cached_lmdb(examples), batch=12)).forward()
    np.testing.assert_allclose(batch["data"], examples.images * 0.004, rtol=1e-6)
    assert (batch["label"] == examples.labels).all()
    assert (path / "data.mdb").stat().st_mtime_ns == written
    assert cached_lmdb(load_dataset("digits").subset(12, seed=2)) != path


def test_written_data_has_the_subsets_mean_and_is_never_replaced():
    folder = write_data("digits", size=30, subset_seed=4)
    mean = caffe.io.blobproto_to_array(
        caffe_pb2.BlobProto.FromString((folder / "mean.binaryproto").read_bytes())
    )
    np.testing.assert_allclose(
        mean[0], load_dataset("digits").subset(30, 4).images.mean(0), rtol=1e-6
    )
    assert write_data("digits", size=30, subset_seed=4) == folder
    with pytest.raises(ShakeoutError, match="already holds other data"):
        write_data("digits", size=31)


def test_failed_write_leaves_no_folder(monkeypatch):
    def fail(*arguments):
        raise OSError("disk full")

    monkeypatch.setattr(caffe.io, "array_to_datum", fail)
    with pytest.raises(OSError, match="disk full"):
        write_data("digits")
    assert not list(Path("data").iterdir())
