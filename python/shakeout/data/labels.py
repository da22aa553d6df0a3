"""What is to be predicted: classes under the names that they were given, or numbers."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..description import LabelType
from ..errors import ShakeoutError, quoted

WHOLE_NUMBER = re.compile(r"([-+]?[0-9]{1,15})(\.0*)?")
LABEL_TYPES: dict[str, LabelType] = {"b": "bool", "i": "int", "u": "int", "f": "float"}
ALWAYS_CLASSES = 5
FEW_CLASSES = 20
FEWEST_IN_A_CLASS = 3


@dataclass(frozen=True, eq=False)
class Labels:
    """Example i has the label `distinct[codes[i]]`. Where those are all numbers, `numbers` has
    their values."""

    distinct: NDArray[Any]
    codes: NDArray[np.intp]
    numbers: NDArray[np.float64] | None

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def type(self) -> LabelType:
        return LABEL_TYPES.get(self.distinct.dtype.kind, "str")

    def texts(self) -> list[str]:
        return [label_text(value) for value in self.distinct.tolist()]

    def are_quantities(self) -> bool:
        """Numbers are classes if they are a few, or if they count off classes of like size."""
        if self.numbers is None:
            return False
        values, places = np.unique(self.numbers, return_inverse=True)
        counts = np.bincount(places[self.codes])
        if len(values) <= ALWAYS_CLASSES:
            return False
        if counts.min() < FEWEST_IN_A_CLASS or (values % 1).any():
            return True
        count_off = values[0] in (0, 1) and (np.diff(values) == 1).all()
        return len(values) > FEW_CLASSES and not (count_off and counts.max() <= 2 * counts.min())


def label_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    # macOS spells accents as two characters, and other systems as one.
    return unicodedata.normalize("NFC", text.strip())


def label_key(text: str) -> str:
    """1, 1.0 and 01 are one class."""
    whole = WHOLE_NUMBER.fullmatch(text)
    return str(int(whole[1])) if whole else text


def typed_label(name: str, label_type: LabelType) -> str | int | float | bool:
    if label_type == "bool":
        return name == "True"
    return name if label_type == "str" else int(name) if label_type == "int" else float(name)


def as_labels(labels: ArrayLike, source: object) -> Labels:
    array = np.asarray(labels)
    if array.ndim == 0 or array.size != len(array):
        raise ShakeoutError(
            f"{source}: give one label for each example, not the shape {array.shape}"
        )
    array = array.ravel()
    if array.dtype == object:
        import pandas  # Slow to import.

        missing = pandas.isna(array)
        array = pandas.Series(array, dtype=object).infer_objects().to_numpy()
        array = np.frompyfunc(label_text, 1, 1)(array) if array.dtype == object else array
    else:
        missing = ~np.isfinite(array) if array.dtype.kind == "f" else np.zeros(len(array), bool)
    distinct, codes = np.unique(array[~missing], return_inverse=True)
    is_numeric = distinct.dtype.kind in "iuf"
    if not is_numeric:
        missing[~missing] = np.array([not label_text(value) for value in distinct], bool)[codes]
    if missing.any():
        raise ShakeoutError(f"{source}: example {missing.argmax() + 1} has no label")
    return Labels(distinct, codes, distinct.astype(np.float64) if is_numeric else None)


def class_names(labels: Labels, fewest: int, source: object) -> tuple[str, ...]:
    """Whole numbers in their order, or words in the alphabet's."""
    names: dict[str, str] = {}
    counts: dict[str, int] = {}
    spellings: dict[str, str] = {}
    found = zip(labels.texts(), np.bincount(labels.codes).tolist(), strict=True)
    for text, count in sorted(found, key=lambda pair: (len(pair[0]), pair[0])):
        key = label_key(text)
        names.setdefault(key, text)
        counts[key] = counts.get(key, 0) + count
        if (other := spellings.setdefault(key.casefold(), key)) != key:
            raise ShakeoutError(
                f"{source}: the labels {quoted(other)} and {quoted(key)} differ only in letter case"
            )
    rarest = min(counts, key=counts.__getitem__)
    if len(names) < 2:
        raise ShakeoutError(f"{source} has only the class {quoted(names[rarest])}")
    if counts[rarest] < fewest:
        raise ShakeoutError(
            f"{source}: the class {quoted(names[rarest])} has {counts[rarest]} of the {fewest} "
            "examples that it needs to be in every split"
            + ". If the labels are amounts, use --task regression"
            * (labels.numbers is not None)
        )
    are_whole = all(WHOLE_NUMBER.fullmatch(key) for key in names)
    return tuple(names[key] for key in (sorted(names, key=int) if are_whole else sorted(names)))


def as_targets(labels: Labels, classes: tuple[str, ...], source: object) -> NDArray[Any]:
    """Each example's place in `classes` or, without classes, its number."""
    if not classes:
        if labels.numbers is None:
            raise ShakeoutError(f"{source}: regression needs labels that are numbers")
        return labels.numbers[labels.codes]
    places = {label_key(name): place for place, name in enumerate(classes)}
    keys = [label_key(text) for text in labels.texts()]
    if unknown := [key for key in keys if key not in places]:
        raise ShakeoutError(
            f"{source}: the class {quoted(unknown[0])} is not among those trained on"
        )
    return np.array([places[key] for key in keys], np.int32)[labels.codes]
