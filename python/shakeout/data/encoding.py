"""A table's columns to a net's inputs, by rules that are fitted on training rows alone."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ..stored import Stored
from .cells import category_key
from .dataset import Examples
from .own import recoded

FEWEST_IN_A_CATEGORY = 3
MOST_CATEGORIES = 100
SINGLE_PRECISION_RANGE = 1e-3  # Of a column's size. Below it, float32 would blur the column.


class NumberInput(Stored):
    """A missing value becomes `fill`, and `offset` is subtracted. `column` counts from 0."""

    column: int
    fill: float
    offset: float = 0
    flags_gaps: bool = False


class CategoryInput(Stored):
    """An input for each of `keys`, of which "" is a missing value. Any other value sets none.

    `spellings` are those that the table had.
    """

    column: int
    keys: tuple[str, ...]
    spellings: tuple[str, ...]


class Encoding(Stored):
    """The inputs are the numbers, then the flags for their gaps, and then the categories."""

    format_version: Literal[1] = 1
    numbers: tuple[NumberInput, ...]
    categories: tuple[CategoryInput, ...]

    @classmethod
    def fitted_on(cls, table: Examples) -> Self:
        columns = list(enumerate(zip(table.images[:, :, 0, 0].T, table.categories, strict=True)))
        return cls(
            numbers=tuple(fit_number(n, values) for n, (values, names) in columns if names is None),
            categories=tuple(
                fit_category(n, values, names)
                for n, (values, names) in columns
                if names is not None
            ),
        )

    @property
    def flagged(self) -> list[NumberInput]:
        return [number for number in self.numbers if number.flags_gaps]

    @property
    def columns(self) -> list[int]:
        """The column that each input comes from."""
        of_categories = [each.column for each in self.categories for _ in each.keys]
        return [number.column for number in (*self.numbers, *self.flagged)] + of_categories

    @property
    def changes_nothing(self) -> bool:
        return not self.categories and not any(n.offset or n.flags_gaps for n in self.numbers)

    def unknown_in(self, table: Examples) -> dict[int, int]:
        """For each column that has any, how many rows hold a category that sets no input."""
        counts = {}
        for each in self.categories:
            codes = table.images[:, each.column, 0, 0]
            places = places_among(each.keys, codes, table.categories[each.column])
            counts[each.column] = int(((places < 0) & ~np.isnan(codes)).sum())
        return {column: count for column, count in counts.items() if count}

    def encode(self, table: Examples, dtype: Any = np.float32) -> Examples:
        values = table.images[:, :, 0, 0]
        inputs = np.zeros((len(table), len(self.columns)), dtype)
        numbers = values[:, [number.column for number in self.numbers]]
        np.copyto(numbers, [number.fill for number in self.numbers], where=np.isnan(numbers))
        numbers -= [number.offset for number in self.numbers]
        inputs[:, : len(self.numbers)] = numbers
        end = len(self.numbers) + len(self.flagged)
        inputs[:, len(self.numbers) : end] = np.isnan(values[:, [n.column for n in self.flagged]])
        for each in self.categories:
            places = places_among(each.keys, values[:, each.column], table.categories[each.column])
            known = np.flatnonzero(places >= 0)
            inputs[known, end + places[known]] = 1
            end += len(each.keys)
        return dataclasses.replace(table, images=inputs[:, :, None, None], categories=())


def places_among(
    keys: Sequence[str], codes: NDArray[np.float64], spellings: Sequence[str] | None
) -> NDArray[np.intp]:
    """-1 for a value that is not among the keys."""
    places = {key: place for place, key in enumerate(keys)}
    found = recoded(codes, [places.get(category_key(text), -1) for text in spellings or ()])
    return np.nan_to_num(found, nan=places.get("", -1)).astype(np.intp)


def fit_number(column: int, values: NDArray[np.float64]) -> NumberInput:
    known = values[~np.isnan(values)]
    if not len(known):
        return NumberInput(column=column, fill=0)
    middle = float(np.median(known))
    is_blurred = 0 < np.ptp(known) < SINGLE_PRECISION_RANGE * abs(middle)
    return NumberInput(
        column=column, fill=middle, offset=middle * is_blurred, flags_gaps=len(known) < len(values)
    )


def fit_category(column: int, codes: NDArray[np.float64], names: Sequence[str]) -> CategoryInput:
    keys = sorted({"", *map(category_key, names)})
    counts = np.bincount(places_among(keys, codes, names), minlength=len(keys))
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    kept = {keys[place] for place in commonest if counts[place] >= FEWEST_IN_A_CATEGORY} or {""}
    return CategoryInput(
        column=column,
        keys=tuple(sorted(kept)),
        spellings=tuple(name for name in names if category_key(name) in kept),
    )
