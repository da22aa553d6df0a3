"""caffe.io's arrays, against NumPy and Pillow."""

import numpy as np
import pytest
from caffe import io
from caffe.proto import caffe_pb2
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from support.building import assert_close

RANDOM = np.random.default_rng(0)


def transformer(shape=(3, 4, 6), **settings):
    made = io.Transformer({"x": (1, *shape)})
    for name, value in settings.items():
        getattr(made, f"set_{name}")("x", value)
    return made


def halved(image):
    height, width, channels = image.shape
    return image.reshape(height // 2, 2, width // 2, 2, channels).mean(axis=(1, 3))


@given(st.lists(st.integers(1, 4), min_size=3, max_size=4), st.data())
def test_preprocess_follows_its_definition_and_deprocess_undoes_it(shape, data):
    order = data.draw(st.permutations(range(len(shape))))
    swap = data.draw(st.permutations(range(shape[0])))
    mean, scale = RANDOM.random((2, shape[0])) + 1
    made = transformer(
        shape, transpose=order, channel_swap=swap, raw_scale=9, mean=mean, input_scale=scale
    )
    example = RANDOM.random(shape)
    image = example.transpose(np.argsort(order))
    expected = np.stack([(9 * example[swap[k]] - mean[k]) * scale[k] for k in range(shape[0])])
    assert_close(made.preprocess("x", image), expected, 1e-4)
    assert_close(made.deprocess("x", expected), image)
    assert_close(made.deprocess("x", expected[None]), image)
    assert_close(made.deprocess("x", np.stack([expected] * 3)), np.stack([image] * 3))


@pytest.mark.parametrize("order", [(2, 0, 1), (2, 1, 0), (0, 1, 2), (-1, 0, 1), None])
def test_resizing_finds_the_rows_and_columns_in_any_layout(order):
    example = RANDOM.random((3, 8, 12))
    settings = {"transpose": order} if order else {}
    image = example.transpose(np.argsort(np.mod(order or (0, 1, 2), 3)))
    expected = halved(example.transpose(1, 2, 0)).transpose(2, 0, 1)[::-1]
    assert_close(transformer(channel_swap=(2, 1, 0), **settings).preprocess("x", image), expected)


def test_grey_images_need_no_channel_axis_and_untransposed_ones_keep_their_layout():
    image = RANDOM.random((8, 12, 1))
    small, grey = halved(image), (1, 4, 6)
    out = transformer(grey, transpose=(2, 0, 1), mean=[1]).preprocess("x", image[..., 0])
    assert_close(out, small.transpose(2, 0, 1) - 1)
    assert_close(transformer(grey, mean=[1]).preprocess("x", image), small - 1)
    assert_close(transformer(grey).preprocess("x", image[..., 0]), small[..., 0])
    assert_close(transformer(grey, mean=[1]).deprocess("x", out), small[..., 0])


@pytest.mark.parametrize(
    ("settings", "shape", "message"),
    [
        ({"transpose": (2, 0, 1)}, (3, 4, 6), "has 3 channels"),
        ({"transpose": (2, 0, 1)}, (4, 6, 1), "has 3 channels"),
        ({"transpose": (2, 0, 1), "channel_swap": (2, 1, 0)}, (4, 6, 4), "has 3 channels"),
        ({"transpose": (2, 0, 1)}, (4, 6), "not one example"),
        ({"transpose": (2, 0, 1)}, (2, 4, 6, 3), "not one example"),
        ({"channel_swap": (2, 1, 0)}, (4, 6, 3), "set_transpose"),
        ({"mean": [1, 2, 3]}, (4, 6, 3), "set_transpose"),
        ({}, (4, 6, 2), "has 3 channels"),
        ({"transpose": (0, 0, 1)}, (4, 6, 3), "not an order"),
        ({"channel_swap": (1, 2, 3)}, (3, 4, 6), "not an order"),
        ({"raw_scale": [1] * 6}, (3, 4, 6), "6 scale factors"),
    ],
)
def test_what_does_not_fit_is_refused(settings, shape, message):
    with pytest.raises(ValueError, match=message):
        transformer(**settings).preprocess("x", np.ones(shape))


def test_deprocess_refuses_what_it_cannot_undo():
    with pytest.raises(ValueError, match="has 3 channels"):
        transformer(transpose=(2, 0, 1)).deprocess("x", np.ones((4, 6, 3)))
    with pytest.raises(ValueError, match="not an order"):
        transformer(channel_swap=(0, 0, 0)).deprocess("x", np.ones((3, 4, 6)))


@pytest.mark.parametrize(
    "shape", [(3, 1, 1), (3, 4, 6), (1, 3, 4, 6), (4, 6), (1, 4, 6), (3, 1, 6)]
)
def test_a_mean_that_broadcasts_is_subtracted_as_it_is(shape):
    mean = RANDOM.integers(0, 256, shape, np.uint8)
    out = transformer(mean=mean).preprocess("x", np.zeros((3, 4, 6)))
    assert (out == -mean.astype(float)).all()


@pytest.mark.parametrize("mean", [RANDOM.random((3, 8, 12)), np.full((3, 8, 12), 7.0)])
def test_a_larger_mean_is_resized(mean):
    out = transformer(mean=mean).preprocess("x", np.zeros((3, 4, 6)))
    assert_close(out.transpose(1, 2, 0), -halved(mean.transpose(1, 2, 0)))


@pytest.mark.parametrize("shape", [(4, 6, 3), (1, 1, 3), (1, 3), (3, 1), (4,), (2, 3, 4, 6), ()])
def test_a_mean_of_another_layout_is_refused(shape):
    with pytest.raises(ValueError, match="a mean of"):
        transformer(mean=np.ones(shape))


@pytest.mark.parametrize("kind", [np.uint8, np.int8, np.int16, bool, np.float16, np.float64])
def test_resize_image_agrees_with_pillow_for_any_type(kind):
    image = RANDOM.integers(-128, 128, (6, 8)).clip(0 if kind is bool else None, 127).astype(kind)
    expected = np.asarray(Image.fromarray(image.astype("f")).reduce(2))
    assert_close(io.resize_image(image, (3, 4)), expected)
    assert_close(io.resize_image(np.dstack([image] * 3), (3, 4, 3)), np.dstack([expected] * 3))


@pytest.mark.parametrize(
    ("image", "dims"),
    [
        (np.ones((2, 4, 4, 3)), (2, 2)),
        (np.ones((4, 4, 3)), (3, 2, 2)),
        (np.ones((4, 4, 3)), (0, 2)),
        (np.ones((0, 4, 3)), (2, 2)),
        (np.array([[[1.0], [np.nan]]]), (2, 2)),
    ],
)
def test_resize_image_refuses(image, dims):
    with pytest.raises(ValueError, match="cannot resize"):
        io.resize_image(image, dims)


def test_oversample_gives_corners_centre_and_mirrors():
    image = RANDOM.random((6, 9, 3)).astype("f")
    crops = [image[y : y + 4, x : x + 5] for y, x in ((0, 0), (0, 4), (2, 0), (2, 4), (1, 2))]
    assert (io.oversample(iter([image]), (4, 5)) == crops + [c[:, ::-1] for c in crops]).all()
    for images, dims, message in (
        (image, (2, 2), "single image"),
        ([image[..., 0]], (2, 2), "not H x W x K"),
        ([image[:5], image], (2, 2), "image 1 has the shape"),
        ([image[:1]], (2, 2), "does not fit"),
        ([], (2, 2), "no images"),
    ):
        with pytest.raises(ValueError, match=message):
            io.oversample(images, dims)


@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.float32, ">f8"])
def test_datums_and_blobs_hold_values_in_their_logical_order(kind):
    array = RANDOM.integers(0, 200, (4, 5, 3)).astype(kind).transpose(2, 0, 1)[::-1]
    datum = io.array_to_datum(array)
    assert list(datum.data or datum.float_data) == array.ravel().tolist()
    assert (io.datum_to_array(datum) == array).all()
    assert (io.blobproto_to_array(io.array_to_blobproto(array, array), True) == array).all()


def test_datums_and_blobs_refuse_what_they_cannot_hold():
    with pytest.raises(ValueError, match=r"K x H x W, not \(2, 2\)"):
        io.array_to_datum(np.ones((2, 2)))
    with pytest.raises(ValueError, match="complex"):
        io.array_to_datum(np.ones((1, 2, 2), complex))
    with pytest.raises(ValueError, match="the diff has the shape"):
        io.array_to_blobproto(np.ones((2, 3)), np.ones((3, 2)))
    with pytest.raises(ValueError, match="holds an image file"):
        io.datum_to_array(caffe_pb2.Datum(data=b"x", channels=1, height=1, width=1, encoded=True))
