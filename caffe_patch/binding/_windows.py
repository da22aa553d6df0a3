"""What Classifier and Detector ask of their net, and of the windows that they crop."""

from typing import Any

import numpy as np

from ._layouts import Array


def require_image_input(net: Any) -> None:
    shapes = {name: net.blobs[name].shape for name in net.inputs}
    if [len(shape) for shape in shapes.values()] != [4]:
        raise ValueError(f"the net needs one input of N x K x H x W, but its inputs are {shapes}")


def require_channels(net: Any, images: list[Array]) -> None:
    channels = net.blobs[net.inputs[0]].channels
    for index, image in enumerate(images):
        if image.shape[2] != channels:
            raise ValueError(
                f"image {index} has the shape {image.shape}, but the net takes H x W x {channels}"
            )


def require_room_for_context(net: Any, context_pad: int) -> None:
    height, width = net.blobs[net.inputs[0]].shape[2:]
    if height != width or not 0 < 2 * context_pad < width:
        raise ValueError(
            f"a context_pad of {context_pad} needs a square input more than twice as wide, not "
            f"{height} x {width}"
        )


def checked_window(window: Any, image: Array, with_context: bool) -> Array:
    corners: Array = np.asarray(window)
    if corners.shape != (4,) or (corners != np.round(corners)).any():
        raise ValueError(f"the window {window} is not four whole numbers: ymin, xmin, ymax, xmax")
    corners = corners.astype(int)
    sides = np.minimum(corners[2:], image.shape[:2]) - np.maximum(corners[:2], 0)
    if sides.min() < (0 if with_context else 1):
        raise ValueError(f"the window {window} is empty, or outside an image of {image.shape}")
    return corners


def cut_out(image: Array, window: Array) -> Array:
    """The part of the window inside the image. A negative index would count from the far side."""
    top, left, bottom, right = np.maximum(window, 0)
    return image[top:bottom, left:right]
