"""Reads an image file of any mode as grey or RGB values."""

import io
import os
import struct
from typing import IO, Any
from urllib.request import urlopen

import numpy as np
import tifffile
from PIL import Image, ImageOps, UnidentifiedImageError
from skimage.color import rgb2gray
from skimage.util import img_as_float

from ._layouts import Array

Source = str | os.PathLike[str] | IO[bytes]
URL_STARTS = ("http://", "https://", "ftp://", "file://")
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
DAMAGE = (OSError, SyntaxError, ValueError, IndexError, struct.error, tifffile.TiffFileError)
# For each EXIF orientation: whether to swap rows with columns, and then the axes to reverse.
ORIENTATIONS = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}


def load(source: Source, color: bool) -> Array:
    """The first frame, upright and without its alpha, as H x W x K floats."""
    content = _content(source)
    try:
        pixels = _deep_tiff(content) if content.startswith(TIFF_STARTS) else None
        if pixels is None:
            pixels = _with_pillow(content)
    except UnidentifiedImageError:
        raise OSError(f"{source} is not an image in a known format") from None
    except DAMAGE as error:
        raise OSError(f"{source} cannot be read as an image: {error}") from error
    values: Array = img_as_float(np.atleast_3d(pixels))
    if values.shape[2] == 3 and not color:
        values = rgb2gray(values)[..., None]
    elif values.shape[2] == 1 and color:
        values = np.repeat(values, 3, axis=2)
    elif values.shape[2] > 1 and not color:
        raise ValueError(f"{source} has {values.shape[2]} bands, which have no one grey value")
    return values.astype(np.float32)


def _content(source: Source) -> bytes:
    if isinstance(source, str) and source.startswith(URL_STARTS):
        with urlopen(source) as response:
            return bytes(response.read())
    if isinstance(source, str | os.PathLike):
        with open(os.path.expanduser(source), "rb") as file:
            return file.read()
    return source.read()


def _with_pillow(content: bytes) -> Array:
    with Image.open(io.BytesIO(content)) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
            return np.asarray(image).astype(np.uint16)
        if image.mode in ("L", "RGB", "I", "F"):
            return np.asarray(image)
        if image.mode in ("1", "LA"):
            return np.asarray(image.convert("L"))
        with_alpha = image.convert("RGBA") if image.mode in ("P", "PA") else image
        return np.asarray(with_alpha.convert("RGB"))


def _deep_tiff(content: bytes) -> Array | None:
    """Pillow reads colour at 8 bits and four bands at most. None for a TIFF that it should read."""
    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        page: Any = tiff.pages[0]
        is_rgb = page.photometric == tifffile.PHOTOMETRIC.RGB
        is_plain = is_rgb or page.photometric == tifffile.PHOTOMETRIC.MINISBLACK
        is_deep = page.bitspersample in (16, 32, 64) or page.samplesperpixel > (4 if is_rgb else 2)
        if not (is_plain and is_deep and page.compression in tifffile.TIFF.DECOMPRESSORS):
            return None
        pixels: Array = page.asarray()
        if "S" in page.axes:
            pixels = np.moveaxis(pixels, page.axes.index("S"), -1)
            if pixels.shape[-1] == (4 if is_rgb else 2):
                pixels = pixels[..., :-1]
        swap, reverse = ORIENTATIONS.get(page.tags.valueof("Orientation"), (False, ()))
        return np.flip(pixels.swapaxes(0, 1) if swap else pixels, reverse)
