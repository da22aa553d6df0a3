"""Folders of image files, with a subfolder for each class."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ..errors import ShakeoutError
from .labels import as_labels
from .raw import Raw, check_size

SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
log = logging.getLogger("shakeout")


def decode(file: Path | IO[bytes], name: object) -> NDArray[np.uint8]:
    """Channels × height × width: grey, or RGB."""
    try:
        with Image.open(file) as opened:
            if opened.mode.startswith(("I", "F")):
                raise ShakeoutError(
                    f"{name} has more than 8 bits a pixel: convert it, or use an .npz"
                )
            image = ImageOps.exif_transpose(opened)
            pixels = np.asarray(image.convert("L" if image.mode in ("1", "L", "LA") else "RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ShakeoutError(f"{name} cannot be read as an image: remove it ({error})") from None
    return np.atleast_3d(pixels).transpose(2, 0, 1)


def stack(named: Iterable[tuple[object, NDArray[np.generic]]], count: int) -> NDArray[np.generic]:
    """Grey images among colour ones become colour."""
    images: list[NDArray[np.generic]] = []
    for name, image in named:
        if not images:
            first = name
            check_size(count * image.nbytes, f"{count:,} examples like {name}")
        elif image.shape[1:] != images[0].shape[1:] or (
            image.shape != images[0].shape and {len(image), len(images[0])} != {1, 3}
        ):
            sizes = [" × ".join(map(str, each.shape)) for each in (image, images[0])]
            raise ShakeoutError(
                f"{name} is {sizes[0]}, but {first} is {sizes[1]}: give all one size"
            )
        images.append(image)
    shape = max(image.shape for image in images)
    return np.stack([np.broadcast_to(image, shape) for image in images])


def is_system_file(path: Path) -> bool:
    return any(part.startswith(".") or part.lower() in SYSTEM_FILES for part in path.parts)


def read_images(folder: Path, labelled: bool) -> Raw:
    found = sorted(
        Path(entry.name) / inner.relative_to(entry) if entry.is_dir() else Path(entry.name)
        for entry in folder.iterdir()  # rglob would not enter a class's folder that is a link.
        for inner in (entry.rglob("*") if entry.is_dir() else [entry])
        if not inner.is_dir()
    )
    files = [path for path in found if not is_system_file(path)]
    if skipped := [str(path) for path in found if is_system_file(path)]:
        log.warning(
            "Passing over %d hidden or system files in %s: %s",
            len(skipped),
            folder,
            ", ".join(skipped[:5]),
        )
    if not files:
        raise ShakeoutError(f"{folder} holds no images")
    if labelled and (loose := [path for path in files if len(path.parts) == 1]):
        raise ShakeoutError(f"{folder / loose[0]} is in no class's folder: move or remove it")
    values = stack(
        ((folder / path, decode(folder / path, folder / path)) for path in files), len(files)
    )
    labels = as_labels([path.parts[0] for path in files], folder) if labelled else None
    return Raw(values, labels, names=tuple(map(str, files)))
