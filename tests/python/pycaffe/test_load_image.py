"""load_image on every mode, against the pixels that were saved."""

import io
from pathlib import Path

import numpy as np
import pytest
import tifffile
from caffe.io import load_image
from PIL import Image, ImageOps

RANDOM = np.random.default_rng(0)
LUMINANCE = [0.2125, 0.7154, 0.0721]
# Sizes of 3 and 4 are the ones that a reader may take for channels.
SIZES = [(5, 7), (3, 7), (4, 5), (7, 3), (7, 4), (1, 1)]


def noise(*shape, kind=np.uint8):
    return RANDOM.integers(0, np.iinfo(kind).max, shape, kind, endpoint=True)


def assert_loads_as(source, values, tolerance=1e-6):
    rgb = np.broadcast_to(np.atleast_3d(values), (*values.shape[:2], 3))
    for color, expected in ((True, rgb), (False, (rgb @ LUMINANCE)[..., None])):
        loaded = load_image(source, color)
        assert (loaded.shape, loaded.dtype) == (expected.shape, np.float32)
        np.testing.assert_allclose(loaded, expected, atol=tolerance)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("bands", [1, 2, 3, 4])
def test_grey_and_colour_with_and_without_alpha(bands, suffix, size):
    pixels = noise(*size, bands)
    Image.fromarray(pixels[..., 0] if bands == 1 else pixels).save(f"a.{suffix}")
    assert_loads_as(f"a.{suffix}", pixels[..., : 3 if bands > 2 else 1] / 255)


@pytest.mark.parametrize("suffix", ["png", "gif", "tif", "bmp"])
def test_palette_and_one_bit(suffix):
    indices, palette = noise(5, 7), noise(256, 3)
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    image.save(f"a.{suffix}", **({"transparency": bytes(range(256))} if suffix == "png" else {}))
    assert_loads_as(f"a.{suffix}", palette[indices] / 255)
    Image.fromarray(indices > 127).save(f"b.{suffix}")
    assert_loads_as(f"b.{suffix}", 1.0 * (indices > 127))


@pytest.mark.parametrize(
    ("mode", "suffix"), [("CMYK", "jpg"), ("CMYK", "tif"), ("YCbCr", "jpg"), ("RGB", "webp")]
)
def test_other_colour_spaces(mode, suffix):
    pixels = np.full((16, 16, 3), (200, 30, 90), np.uint8)
    Image.fromarray(pixels).convert(mode).save(f"a.{suffix}")
    assert_loads_as(f"a.{suffix}", pixels / 255, tolerance=0.02)


def test_sixteen_bits_and_floats():
    grey, colour = noise(5, 7, kind=np.uint16), noise(5, 7, 4, kind=np.uint16)
    Image.fromarray(grey).save("a.png")
    Image.fromarray(grey).save("lzw.tif", compression="tiff_lzw")
    tifffile.imwrite("big-endian.tif", grey, byteorder=">")
    Path("a.pgm").write_bytes(b"P5 7 5 65535\n" + grey.astype(">u2").tobytes())
    Image.fromarray((grey / 65535).astype("f")).save("float.tif")
    for name in ("a.png", "lzw.tif", "big-endian.tif", "a.pgm", "float.tif"):
        assert_loads_as(name, grey / 65535)
    rgb = colour[..., :3] / 65535
    tifffile.imwrite("rgba.tif", colour, photometric="rgb")
    tifffile.imwrite("planes.tif", rgb.transpose(2, 0, 1), photometric="rgb", planarconfig=2)
    for name in ("rgba.tif", "planes.tif"):
        assert_loads_as(name, rgb)


def test_a_tiff_of_many_bands_keeps_them():
    bands = noise(5, 7, 6)
    tifffile.imwrite("a.tif", bands, photometric="minisblack", planarconfig="contig")
    np.testing.assert_allclose(load_image("a.tif"), bands / 255, atol=1e-6)
    with pytest.raises(ValueError, match="6 bands"):
        load_image("a.tif", color=False)


@pytest.mark.parametrize("suffix", ["gif", "png", "tif"])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_the_first_of_several_frames(suffix, count):
    frames = noise(count, 5, 7)
    first, *others = map(Image.fromarray, frames)
    first.save(f"a.{suffix}", save_all=True, append_images=others)
    assert_loads_as(f"a.{suffix}", frames[0] / 255)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photographs_are_turned_upright(orientation):
    pixels, exif = noise(5, 7, 3), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(pixels).save("a.png", exif=exif)
    tag = [(0x0112, "H", 1, orientation)]
    tifffile.imwrite("deep.tif", pixels.astype(np.uint16) * 257, photometric="rgb", extratags=tag)
    tifffile.imwrite("a.tif", pixels, photometric="rgb", extratags=tag)
    with Image.open("a.png") as image:
        upright = np.asarray(ImageOps.exif_transpose(image)) / 255
    for name in ("a.png", "deep.tif", "a.tif"):
        assert_loads_as(name, upright)


def test_paths_open_files_and_urls():
    pixels, path = noise(5, 7, 3), Path("no suffix").absolute()
    Image.fromarray(pixels).save(path, "png")
    for source in (path, path.as_uri(), io.BytesIO(path.read_bytes())):
        np.testing.assert_allclose(load_image(source), pixels / 255, atol=1e-6)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("share", [0, 0.002, 0.6])
def test_a_truncated_file_is_named(suffix, share):
    path = Path(f"cut.{suffix}")
    Image.fromarray(noise(40, 40, 3)).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(OSError, match=path.name):
        load_image(path)
