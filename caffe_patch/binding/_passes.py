"""What a net's passes take from Python: arrays that fit their blobs, and a range of layers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Shape = tuple[int, ...]


def as_array(values: Any) -> Any:
    """Leaves alone whatever has a shape, so that an HDF5 dataset is read a batch at a time."""
    return values if hasattr(values, "shape") else np.asarray(values)


def same_layout(given: Shape, wanted: Shape) -> bool:
    """Axes of size one change neither the number of values nor their order."""
    return [size for size in given if size != 1] == [size for size in wanted if size != 1]


def fitted(name: str, values: Any, shape: Shape) -> Any:
    values = np.asarray(values)
    if values.dtype.kind == "c":
        raise ValueError(f"the array for '{name}' is complex, but a blob holds real numbers")
    if values.shape == shape:
        return values
    same_batch = values.shape[:1] == shape[:1] or (not shape and values.size == 1)
    if not (same_batch and same_layout(values.shape, shape)):
        raise ValueError(
            f"the array for '{name}' has the shape {values.shape}, but the blob has {shape}"
        )
    return values.reshape(shape)


def require_names(given: Mapping[str, Any], wanted: Sequence[str], kind: str) -> None:
    if given.keys() != set(wanted):
        raise ValueError(f"arrays were given for {list(given)}, but the net's {kind} are {wanted}")


def fill(blobs: Mapping[str, Any], field: str, arrays: Mapping[str, Any]) -> None:
    """Copies each array into its blob's "data" or "diff". If one does not fit, none is copied."""
    ready = []
    for name, values in arrays.items():
        target = getattr(blobs[name], field)
        ready.append((target, fitted(name, values, target.shape)))
    for target, values in ready:
        target[...] = values


def blob_names(net: Any, indices: Sequence[int]) -> list[str]:
    """`net.blobs` cannot be indexed: every unnamed top is called "(automatic)"."""
    if not hasattr(net, "_blob_name_list"):
        net._blob_name_list = net._blob_names
    return [net._blob_name_list[index] for index in indices]


def require_order(net: Any, first: int, last: int) -> None:
    if first > last >= 0:
        names = net._layer_names
        raise ValueError(
            f"no layer lies between start and end: '{names[first]}' comes after '{names[last]}'"
        )


def memory_labels(labels: Any) -> Any:
    """One label for each example, on the four axes that a MemoryData layer wants."""
    labels = np.asarray(labels)
    if not labels.size:
        raise ValueError("the arrays hold no examples")
    if labels.ndim and labels.size == len(labels):
        return np.ascontiguousarray(labels.reshape(-1, 1, 1, 1))
    return labels
