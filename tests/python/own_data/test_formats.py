import gzip
import shutil
import struct
from pathlib import Path

import caffe
import numpy as np
import pytest
from skimage.io import imsave

from shakeout import ShakeoutError, load_dataset
from support.building import make_lmdb, write

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 3, 6, 5), np.uint8)
LABELS = np.arange(12) // 4 + 1


def as_npz():
    np.savez("data.npz", X=IMAGES.transpose(0, 2, 3, 1), y=LABELS)
    return "data.npz"


def as_folder():
    for index, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        Path(f"images/{label}").mkdir(parents=True, exist_ok=True)
        imsave(f"images/{label}/{index:02}.PNG", image.transpose(1, 2, 0), check_contrast=False)
    return "images"


def as_idx():
    Path("idx").mkdir()
    Path("idx/my-images-idx4-ubyte.gz").write_bytes(
        gzip.compress(struct.pack(">HBB4I", 0, 8, 4, *IMAGES.shape) + IMAGES.tobytes())
    )
    Path("idx/my-labels-idx1-ubyte.gz").write_bytes(
        gzip.compress(struct.pack(">HBBI12i", 0, 12, 1, 12, *LABELS))
    )
    return "idx"


def as_lmdb():
    return make_lmdb(
        count=12,
        make_record=lambda i: caffe.io.array_to_datum(
            IMAGES[i], int(LABELS[i])
        ).SerializeToString(),
    )


@pytest.mark.parametrize("save", [as_npz, as_folder, as_idx, as_lmdb])
def test_every_format_gives_what_the_arrays_give(save):
    dataset, expected = load_dataset(save()), load_dataset((IMAGES, LABELS))
    assert (dataset.spec.kind, dataset.spec.shape, dataset.spec.classes) == (
        "pixels",
        (3, 6, 5),
        ("1", "2", "3"),
    )
    assert dataset.digest == expected.digest
    for image, label in zip(dataset.train.images, dataset.train.labels, strict=True):
        assert label + 1 == LABELS[(image == IMAGES).all(axis=(1, 2, 3))]


def test_test_sets_that_come_with_the_data_are_kept():
    np.savez("split.npz", x_train=IMAGES, y_train=LABELS, x_test=IMAGES[:5], y_test=LABELS[:5])
    assert (load_dataset("split.npz").test.images == IMAGES[:5]).all()
    for part in ("train", "test"):
        shutil.copytree(as_folder(), f"split/{part}")
    assert (load_dataset("split").test.images == IMAGES).all()


def test_system_files_are_reported_and_other_strays_refused(caplog):
    write(Path(as_folder(), "1/.DS_Store"), "")
    assert load_dataset("images").spec.train_size == 6
    assert ".DS_Store" in caplog.text
    for stray in ("images/2/notes.txt", "images/README"):
        with pytest.raises(ShakeoutError, match=write(stray, "text").name):
            load_dataset("images")
        Path(stray).unlink()


def test_grey_among_colour_is_taken_and_another_size_refused():
    imsave(Path(as_folder(), "1/grey.png"), IMAGES[0, 0], check_contrast=False)
    assert load_dataset("images").spec.shape == (3, 6, 5)
    imsave("images/2/wide.png", np.zeros((6, 9), np.uint8), check_contrast=False)
    with pytest.raises(ShakeoutError, match=r"wide.png is 1 × 6 × 9"):
        load_dataset("images")


class Trap:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_nothing_is_unpickled():
    np.savez("data.npz", x=IMAGES, y=np.array([Trap()] * 12))
    with pytest.raises(ShakeoutError, match="never unpickled"):
        load_dataset("data.npz")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("shape", "cause"), [((2**31, 2**31, 9), "limit of 16 GiB"), ((10**6, 28, 28), "does not hold")]
)
def test_false_idx_header_is_refused(shape, cause):
    Path("images-idx3-ubyte").write_bytes(struct.pack(">HBB3I", 0, 8, 3, *shape))
    with pytest.raises(ShakeoutError, match=cause):
        load_dataset("images-idx3-ubyte")


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (np.full((12, 2, 2), np.nan), LABELS, "example 1 has a NaN"),
        (IMAGES, LABELS[:5], "12 examples but 5 labels"),
        (IMAGES, np.eye(12), "one label for each"),
        (IMAGES, np.where(LABELS == 2, np.nan, LABELS), "example 5 has no label"),
    ],
)
def test_unusable_arrays_are_named(x, y, cause):
    with pytest.raises(ShakeoutError, match=cause):
        load_dataset((x, y))
