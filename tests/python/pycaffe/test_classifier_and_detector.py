"""The nets here return their input, so that a prediction shows what the net was given."""

import caffe
import numpy as np
import pytest
from PIL import Image

from support.building import assert_close, inputs, layer, open_net

PIXELS = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
IMAGE = PIXELS / 255


def identity(kind, shape=(3, 3, 4, 4), more="", **settings):
    net = open_net(inputs(x=shape) + layer("out", "Scale", "x") + more)
    net.save("net.caffemodel")
    return kind("net.prototxt", "net.caffemodel", **settings)


def test_classifier_crops_swaps_and_subtracts():
    mean, dims = np.array([1, 2, 3]), np.array([8, 8])
    net = identity(
        caffe.Classifier, image_dims=dims, mean=mean, raw_scale=255, channel_swap=(2, 1, 0)
    )
    expected = (PIXELS[..., ::-1] - mean).transpose(2, 0, 1)
    assert_close(net.predict(iter([IMAGE] * 4), False), np.stack([expected[:, 2:6, 2:6]] * 4))
    crops = [expected[:, y : y + 4, x : x + 4] for y, x in ((0, 0), (0, 4), (4, 0), (4, 4), (2, 2))]
    both_ways = np.mean(crops + [crop[..., ::-1] for crop in crops], axis=0)
    assert_close(net.predict([IMAGE]), both_ways.reshape(1, -1))


@pytest.mark.parametrize(
    ("images", "settings", "message"),
    [
        (IMAGE, {}, "single image"),
        ([IMAGE.transpose(2, 0, 1)], {}, "takes H x W x 3"),
        ([IMAGE, IMAGE[..., :1]], {}, "image 1 has the shape"),
        ([IMAGE], {"image_dims": (1, 4)}, "does not fit"),
        ([], {}, "no images"),
        ([IMAGE], {"shape": (1, 48)}, "needs one input"),
        ([IMAGE] * 3, {"more": layer("sum", "Reduction", "out")}, "'sum', of shape"),
    ],
)
def test_classifier_refuses(images, settings, message):
    with pytest.raises(ValueError, match=message):
        identity(caffe.Classifier, **settings).predict(images, oversample=False)


def test_detector_takes_iterators_and_clips_windows_to_the_image():
    Image.fromarray(PIXELS).save("a.png")
    windows = [(2, 1, 6, 5), np.array([-1.0, -2, 4, 4]), [4, 4, 9, 9]]
    found = identity(caffe.Detector).detect_windows(zip(["a.png"], [iter(windows)], strict=True))
    predictions = np.stack([each["prediction"].transpose(1, 2, 0) for each in found])
    assert_close(predictions, np.stack([IMAGE[2:6, 1:5], IMAGE[:4, :4], IMAGE[4:, 4:]]))
    assert identity(caffe.Detector).detect_windows([("a.png", [])]) == []


def test_detector_reads_grey_for_a_grey_net():
    Image.fromarray(PIXELS[..., 0]).save("a.png")
    (found,) = identity(caffe.Detector, (2, 1, 4, 4)).detect_windows([("a.png", [(0, 0, 4, 4)])])
    assert_close(found["prediction"][0], IMAGE[:4, :4, 0])


def test_detector_pads_context_with_the_mean():
    Image.new("RGB", (20, 20), (50, 60, 70)).save("a.png")
    settings = {"mean": np.array([1, 2, 3]), "raw_scale": 255, "channel_swap": np.array([2, 1, 0])}
    net = identity(caffe.Detector, (1, 3, 8, 8), context_pad=2, **settings)
    (found,) = net.detect_windows([("a.png", [(0, 0, 9, 9)])])
    np.testing.assert_allclose(found["prediction"][:, 0, 0], 0, atol=1e-4)
    np.testing.assert_allclose(found["prediction"][:, 4, 4], [69, 58, 47], atol=1e-3)
    with pytest.raises(ValueError, match="square input"):
        identity(caffe.Detector, (1, 3, 8, 6), context_pad=2)


@pytest.mark.parametrize(
    "window", [(6, 0, 2, 4), (9, 9, 12, 12), (0, 0, 0.5, 0.5), (0, 4), (2, 2, 2, 2)]
)
def test_detector_names_a_window_that_it_cannot_crop(window):
    Image.fromarray(PIXELS).save("a.png")
    with pytest.raises(ValueError, match="the window"):
        identity(caffe.Detector).detect_windows([("a.png", [window])])
