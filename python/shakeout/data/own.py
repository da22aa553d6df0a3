"""A user's examples to a Dataset: numbered classes and stratified splits, kept in the cache."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..description import DataSpec, Origin
from ..errors import ShakeoutError
from ..files import cache_folder, ensure_folder
from .dataset import SPLIT_SEED, Dataset, Examples
from .raw import Raw

HELD_OUT_SHARE = 0.2
MAX_HELD_OUT = 10_000
PARTS = ("train", "validation", "test")


def class_names(labels: NDArray[np.str_], fewest: int, name: str) -> tuple[str, ...]:
    """Whole numbers in their order, or words in the alphabet's."""
    distinct, counts = np.unique(labels, return_counts=True)
    names: list[str] = distinct.tolist()
    spellings: dict[str, str] = {}
    for each in names:
        if (other := spellings.setdefault(each.casefold(), each)) != each:
            raise ShakeoutError(
                f"{name}: the labels '{other}' and '{each}' differ only in letter case"
            )
    if len(names) < 2:
        raise ShakeoutError(f"{name} has only the class '{names[0]}'")
    if counts.min() < fewest:
        raise ShakeoutError(
            f"{name}: the class '{names[counts.argmin()]}' has {counts.min()} of the {fewest} "
            "examples that it needs to be in every split"
        )
    return tuple(
        sorted(names, key=int) if all(n.removeprefix("-").isdecimal() for n in names) else names
    )


def numbered(raw: Raw, classes: tuple[str, ...], name: str) -> Examples:
    if raw.labels is None:
        raise ShakeoutError(f"{name} has no labels")
    distinct, places = np.unique(raw.labels, return_inverse=True)
    numbers = {each: number for number, each in enumerate(classes)}
    if unknown := [each for each in distinct.tolist() if each not in numbers]:
        raise ShakeoutError(f"{name}: the class '{unknown[0]}' is not among those trained on")
    return Examples(as_input(raw), np.array([numbers[each] for each in distinct], np.int32)[places])


def as_input(raw: Raw) -> NDArray[Any]:
    return np.ascontiguousarray(
        raw.values, np.uint8 if raw.values.dtype == np.uint8 else np.float32
    )


def conformed(raw: Raw, data: DataSpec, name: object) -> Raw:
    """`raw` as examples like those of `data`, or an error that says how it differs."""
    values, is_pixels = raw.values, raw.values.dtype == np.uint8
    if is_pixels and values.shape[1] == 1 and data.shape[0] == 3:
        values = values.repeat(3, axis=1)
    if values.shape[1:] != data.shape or is_pixels != (data.kind == "pixels"):
        found = f"{'pixels (bytes)' if is_pixels else 'features'} of shape {values.shape[1:]}"
        raise ShakeoutError(
            f"{name} holds {found}, but {data.name} has {data.kind} of shape {data.shape}"
        )
    return dataclasses.replace(raw, values=values)


def check_precision(raw: Raw, name: str) -> None:
    if raw.values.dtype.itemsize <= 4:
        return
    flat = raw.values.reshape(len(raw.values), -1)
    low, high = flat.min(axis=0), flat.max(axis=0)
    blurred = (high > low) & (high - low < 1e-5 * np.abs(high))
    if blurred.any():
        place = int(blurred.argmax())
        raise ShakeoutError(
            f"{name}: feature '{raw.columns[place] if raw.columns else place}' varies too little "
            f"for its size to survive single precision: subtract {low[place]:.0f} from it"
        )


def stratified(examples: Examples, held_out_parts: int) -> list[Examples]:
    """The training part, then the held-out ones, each with every class in proportion."""
    share = min(HELD_OUT_SHARE, MAX_HELD_OUT / len(examples))
    order = np.random.RandomState(SPLIT_SEED).permutation(len(examples))
    by_class = order[np.argsort(examples.labels[order], kind="stable")]
    part_of = np.zeros(len(examples), int)
    for members in np.split(by_class, np.cumsum(np.bincount(examples.labels))[:-1]):
        each = max(1, round(share * len(members)))
        part_of[members[: each * held_out_parts]] = np.repeat(range(1, held_out_parts + 1), each)
    return [examples[order[part_of[order] == part]] for part in range(held_out_parts + 1)]


def make_dataset(raw: Raw, test: Raw | None, name: str, origin: Origin | None) -> Dataset:
    if raw.labels is None:
        raise ShakeoutError(f"{name} has no labels")
    check_precision(raw, name)
    held_out_parts = 1 if test else 2
    classes = class_names(raw.labels, held_out_parts + 1, name)
    parts = stratified(numbered(raw, classes, name), held_out_parts)
    _, channels, height, width = raw.values.shape
    tested = len(test.values) if test else len(parts[2])
    spec = DataSpec(
        name=name,
        origin=origin,
        kind="pixels" if raw.values.dtype == np.uint8 else "features",
        shape=(channels, height, width),
        columns=raw.columns,
        classes=classes,
        train_size=len(parts[0]),
        validation_size=len(parts[1]),
        test_size=tested,
        test_description=f"{tested:,} examples "
        + ("of the given test set" if test else "held out at random"),
    )
    if test:
        parts.append(numbered(conformed(test, spec, "the test set"), classes, "the test set"))
    digest = hashlib.sha256("".join(part.digest for part in parts).encode()).hexdigest()[:16]
    return Dataset(spec.model_copy(update={"digest": digest}), *parts)


def stored_folder(data: DataSpec) -> Path:
    return cache_folder() / "datasets" / str(data.digest)


def store(dataset: Dataset) -> None:
    """So that workers, and later commands, need not read the user's files again."""

    def fill(folder: Path) -> None:
        folder.mkdir()
        for part in PARTS:
            np.save(folder / f"{part}-values.npy", getattr(dataset, part).images)
            np.save(folder / f"{part}-labels.npy", getattr(dataset, part).labels)

    ensure_folder(stored_folder(dataset.spec), fill)


def load_stored(data: DataSpec) -> Dataset:
    def mapped(name: str) -> Any:
        return np.load(stored_folder(data) / f"{name}.npy", mmap_mode="r", allow_pickle=False)

    return Dataset(data, *(Examples(mapped(f"{p}-values"), mapped(f"{p}-labels")) for p in PARTS))
