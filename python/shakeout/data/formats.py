"""Chooses the reader for what a user names."""

import re
from pathlib import Path

from ..errors import ShakeoutError
from .binary_formats import IDX_IMAGES, read_idx, read_idx_folder, read_lmdb, read_npz
from .raw import Raw

TABLE_NAME = re.compile(r"\.(csv|tsv|txt|tab)(\.(gz|bz2|xz))?$", re.IGNORECASE)
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}


def is_table_file(path: Path) -> bool:
    return TABLE_NAME.search(path.name) is not None and not path.is_dir()


def read_examples(path: Path, labelled: bool = True) -> tuple[Raw, Raw | None]:
    """Of any file but a table: the examples and, where it has one, its test set."""
    suffix = path.suffix.lower()
    if not path.exists():
        raise ShakeoutError(f"{path} does not exist")
    if path.is_dir():
        return read_folder(path, labelled)
    if suffix == ".npz":
        return read_npz(path)
    if IDX_IMAGES.search(path.name):
        return read_idx(path), None
    if suffix in IMAGE_SUFFIXES and not labelled:
        from .images import decode

        return Raw(decode(path, path)[None], None, names=(path.name,)), None
    raise ShakeoutError(
        f"cannot tell the format of {path}: give a .csv or .tsv table, an .npz, an idx file of "
        "images, an LMDB or a folder of images"
    )


def read_folder(folder: Path, labelled: bool) -> tuple[Raw, Raw | None]:
    from .images import is_system_file, read_images

    if (folder / "data.mdb").is_file():
        return read_lmdb(folder), None
    if idx := read_idx_folder(folder):
        return idx
    parts = {p.name.lower(): p for p in folder.iterdir() if not is_system_file(Path(p.name))}
    if labelled and "train" in parts and parts.keys() & {"test", "val", "valid", "validation"}:
        if parts.keys() != {"train", "test"}:
            raise ShakeoutError(
                f"{folder} holds splits, not classes: name two with --data and --test"
            )
        return read_folder(parts["train"], labelled)[0], read_folder(parts["test"], labelled)[0]
    return read_images(folder, labelled), None
