"""Brings what a Transformer is given to the layout of one example of its blob, channels first."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._layouts import Array, Shape, floating

Resize = Callable[[Array, Shape], Array]
Restore = Callable[[Array], Array]


def _unchanged(array: Array) -> Array:
    return array


def channels_first(
    transformer: Any, name: str, data: Array, transpose: Shape | None
) -> tuple[Array, Restore]:
    """The example, and what takes it back to the caller's layout where none is transposed."""
    shape = tuple(transformer.inputs[name][1:])
    channels, given = shape[0], data.shape
    if data.ndim == len(shape) - 1 and channels == 1:
        return data[None], (lambda array: array[0]) if transpose is None else _unchanged
    if data.ndim != len(shape):
        raise ValueError(f"an array of shape {given} is not one example of '{name}', {shape}")
    if transpose is not None:
        if given[transpose[0]] != channels:
            raise ValueError(
                f"'{name}' has {channels} channels, but axis {transpose[0]} of an array of shape "
                f"{given}, where they belong, has {given[transpose[0]]}"
            )
        return data.transpose(transpose), _unchanged
    if given == shape or given[0] == channels != given[-1]:
        return data, _unchanged
    if given[-1] != channels:
        raise ValueError(f"'{name}' has {channels} channels, but the array has the shape {given}")
    if np.size(transformer.mean.get(name)) > 1 or len(transformer.channel_swap.get(name, ())) > 1:
        raise ValueError(
            f"an array of shape {given} has its channels last, but the mean and the channel swap "
            f"need them first: call set_transpose('{name}', (2, 0, 1))"
        )
    return np.moveaxis(data, -1, 0), lambda array: np.moveaxis(array, 0, -1)


def resized(example: Array, dims: Shape, resize: Resize) -> Array:
    if example.shape[1:] == tuple(dims):
        return example
    return np.moveaxis(resize(np.moveaxis(example, 0, -1), tuple(dims)), -1, 0)


def _by_channel(values: Array, shape: Shape) -> Array:
    return values.reshape(-1, *[1] * (len(shape) - 1))


def scale_for(scale: Any, shape: Shape) -> Any:
    """A list of factors belongs to the channels; numpy would spread it over the columns."""
    if np.ndim(scale) != 1:
        return scale
    if len(scale) not in (1, shape[0]):
        raise ValueError(f"{len(scale)} scale factors do not fit {shape[0]} channels")
    return _by_channel(np.asarray(scale), shape)


def mean_for(values: Any, shape: Shape, resize: Resize) -> Array:
    """A mean that can be subtracted from an example of this shape."""
    mean, channels = floating(values, "the mean"), shape[0]
    given = mean.shape
    if mean.ndim == 1:
        if len(mean) != channels:
            raise ValueError(f"a mean of {len(mean)} values does not fit {channels} channels")
        return _by_channel(mean, shape)
    if mean.ndim == len(shape) + 1 and len(mean) == 1:  # As a mean file holds it.
        mean = mean[0]
    elif mean.ndim == len(shape) - 1:
        mean = mean[None]
    if mean.ndim == len(shape) and len(mean) in (1, channels):
        if all(size in (1, wanted) for size, wanted in zip(mean.shape, shape, strict=True)):
            return mean
        channels_last = len(mean) != channels == mean.shape[-1]
        if 1 not in mean.shape[1:] and not channels_last:
            return resized(mean, shape[1:], resize)
    raise ValueError(
        f"a mean of shape {given} does not fit examples of shape {shape}: give a value for each "
        "channel, or an image with its channels first"
    )
