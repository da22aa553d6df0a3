"""A user's examples as they were read, before classes are numbered and splits are made."""

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import ShakeoutError

MAX_BYTES = 16 << 30


@dataclass(frozen=True, eq=False)
class Raw:
    values: NDArray[Any]  # Examples × channels × height × width: uint8 pixels, or floats.
    labels: NDArray[np.str_] | None
    columns: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # Of the examples, where they have any.


def check_size(size: int, source: object) -> None:
    if size > MAX_BYTES:
        raise ShakeoutError(f"{source} holds more than the limit of {MAX_BYTES >> 30} GiB")


def label_text(value: object) -> str:
    """1, 1.0 and " 01" are one class."""
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    try:
        number = float(text)
    except ValueError:
        return text
    return str(int(number)) if number.is_integer() and abs(number) < 2**53 else text


def as_labels(labels: ArrayLike, source: object) -> NDArray[np.str_]:
    array = np.asarray(labels)
    if array.ndim == 0 or array.size != len(array):
        raise ShakeoutError(
            f"{source}: give one label for each example, not the shape {array.shape}"
        )
    distinct, places = np.unique(
        array.astype(str) if array.dtype == object else array, return_inverse=True
    )
    # macOS spells accents as two characters, and other systems as one.
    names = [unicodedata.normalize("NFC", label_text(value)) for value in distinct]
    texts = np.array(names, dtype=str)[places.ravel()]
    missing = np.isin(texts, ["", "nan", "None"] if array.dtype.kind in "fO" else [""])
    if missing.any():
        raise ShakeoutError(f"{source}: example {missing.argmax() + 1} has no label")
    return texts


def from_arrays(x: ArrayLike, y: ArrayLike | None, source: object = "the arrays") -> Raw:
    """Bytes with three or four axes are pixels; colour may come first or last."""
    values = np.asarray(x)
    if values.dtype.kind not in "biuf" or not 2 <= values.ndim <= 4 or values.size == 0:
        raise ShakeoutError(
            f"{source}: the examples must be numbers with 2 to 4 axes, "
            f"not {values.dtype} of shape {values.shape}"
        )
    if values.dtype != np.uint8 or values.ndim == 2:
        values = values if values.dtype.kind == "f" else values.astype(np.float64)
        usable = (np.abs(values) <= np.finfo(np.float32).max).reshape(len(values), -1).all(axis=1)
        if not usable.all():
            raise ShakeoutError(
                f"{source}: example {usable.argmin() + 1} has a NaN or infinite value"
            )
    if values.ndim == 2:
        values = values[:, :, None, None]
    elif values.ndim == 3:
        values = values[:, None]
    elif values.shape[3] in (1, 3) and values.shape[1] not in (1, 3) and values.shape[2] > 1:
        values = values.transpose(0, 3, 1, 2)
    labels = None if y is None else as_labels(y, source)
    if labels is not None and len(labels) != len(values):
        raise ShakeoutError(f"{source}: there are {len(values)} examples but {len(labels)} labels")
    return Raw(values, labels)
