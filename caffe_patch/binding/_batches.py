"""Runs a net over any number of examples, a batch at a time."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ._passes import as_array, blob_names, require_names, same_layout

Arrays = dict[str, Any]
# The first axis of their tops is never the batch, even where it happens to be as long.
NOT_BY_EXAMPLE = ("Accuracy", "Parameter")


class Examples:
    """Arrays of equal length, each of whose rows fits a row of the blob of its name."""

    def __init__(self, net: Any, arrays: Mapping[str, Any]) -> None:
        if not arrays:
            raise ValueError("no arrays were given: name each after its blob")
        self.arrays = {name: as_array(values) for name, values in arrays.items()}
        shapes = {name: net.blobs[name].shape for name in arrays}
        for name, shape in shapes.items():
            given = tuple(self.arrays[name].shape)
            if not shape or not shape[0]:
                raise ValueError(f"the blob '{name}' has the shape {shape}, and so no batch")
            if not given or not same_layout(given[1:], shape[1:]):
                wanted = ", ".join(["N", *map(str, shape[1:])])
                raise ValueError(
                    f"the array for '{name}' has the shape {given}, but N examples have ({wanted})"
                )
        self.batch_size = _common("the blobs' batch sizes", {n: s[0] for n, s in shapes.items()})
        self.count = _common("the arrays' lengths", {n: len(a) for n, a in self.arrays.items()})

    def starts(self) -> range:
        return range(0, self.count, self.batch_size)

    def batch(self, start: int, names: Iterable[str]) -> Arrays:
        """The last one is filled up with zeros."""
        batch = {}
        for name in names:
            rows = np.asarray(self.arrays[name][start : start + self.batch_size])
            if missing := self.batch_size - len(rows):
                rows = np.concatenate([rows, np.zeros((missing, *rows.shape[1:]), rows.dtype)])
            batch[name] = rows
        return batch


def _common(what: str, sizes: Mapping[str, int]) -> int:
    if len(set(sizes.values())) > 1:
        raise ValueError(f"{what} differ: {sizes}")
    return next(iter(sizes.values()))


class Results:
    """Gathers each example's row of some blobs. `asked` are those that the caller named."""

    def __init__(
        self, net: Any, examples: Examples, asked: Sequence[str], usual: Sequence[str]
    ) -> None:
        if unknown := [name for name in asked if name not in net.blobs]:
            raise KeyError(f"the net has no blob '{unknown[0]}'")
        self.examples, self.asked = examples, asked
        self.not_by_example = _tops_not_by_example(net)
        self.rows: Arrays = {}
        if not examples.count:
            for name in (*usual, *asked):
                self.rows[name] = np.empty((0, *net.blobs[name].shape[1:]), np.float32)

    def add(self, start: int, batch: Mapping[str, Any]) -> None:
        count, batch_size = self.examples.count, self.examples.batch_size
        for name, values in batch.items():
            if not values.ndim and batch_size == 1:
                self._add_rows(name, start, values[None])
            elif values.shape[:1] == (batch_size,) and name not in self.not_by_example:
                self._add_rows(name, start, values)
            elif count == batch_size and name not in self.asked:
                self.rows[name] = values.copy()  # There is nothing to join or to cut off.
            elif values.size != 1 or name in self.asked:
                raise no_rows_error(name, values.shape, batch_size)

    def _add_rows(self, name: str, start: int, values: Any) -> None:
        if not start:
            self.rows[name] = np.empty((self.examples.count, *values.shape[1:]), values.dtype)
        if name not in self.rows or self.rows[name].shape[1:] != values.shape[1:]:
            raise ValueError(f"'{name}' changes its shape between batches: use forward on each")
        rows = self.rows[name][start : start + len(values)]
        rows[...] = values[: len(rows)]


def _tops_not_by_example(net: Any) -> frozenset[str]:
    if not hasattr(net, "_not_by_example"):
        net._not_by_example = frozenset(
            name
            for index, layer in enumerate(net.layers)
            if layer.type in NOT_BY_EXAMPLE
            for name in blob_names(net, net._top_ids(index))
        )
    tops: frozenset[str] = net._not_by_example
    return tops


def no_rows_error(name: str, shape: tuple[int, ...], batch_size: int) -> ValueError:
    return ValueError(
        f"'{name}', of shape {shape}, does not hold a row for each of a batch's {batch_size} "
        "examples, so batches cannot be joined: use forward on each"
    )


def _names(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def forward_all(net: Any, /, blobs: Iterable[str] | None = None, **arrays: Any) -> Arrays:
    """Runs the net forward over arrays, named after its inputs, that hold a row for each example.

    Returns each example's row of the outputs and of `blobs`. An output that is one number for the
    whole batch, such as a loss, is left out, unless the arrays are exactly one batch.
    """
    require_names(arrays, net.inputs, "inputs")
    examples, asked = Examples(net, arrays), _names(blobs)
    results = Results(net, examples, asked, net.outputs)
    for start in examples.starts():
        results.add(start, net.forward(blobs=asked, **examples.batch(start, arrays)))
    if net.outputs and not results.rows:
        raise no_rows_error(net.outputs[0], net.blobs[net.outputs[0]].shape, examples.batch_size)
    return results.rows


def forward_backward_all(
    net: Any,
    /,
    blobs: Iterable[str] | None = None,
    diffs: Iterable[str] | None = None,
    **arrays: Any,
) -> tuple[Arrays, Arrays]:
    """Like forward_all, with a backward pass after each batch.

    Arrays named after the net's outputs are their diffs; without them the loss is differentiated.
    Returns the blobs, and each example's diffs of the inputs and of `diffs`.
    """
    inputs = [name for name in arrays if name in net.inputs]
    outputs = [name for name in arrays if name in net.outputs]
    if unknown := [name for name in arrays if name not in inputs + outputs]:
        raise ValueError(f"'{unknown[0]}' is neither an input nor an output of the net")
    examples, blobs, diffs = Examples(net, arrays), _names(blobs), _names(diffs)
    if examples.count % examples.batch_size:
        _require_no_loss(net, outputs, examples)
    values = Results(net, examples, blobs, net.outputs)
    gradients = Results(net, examples, diffs, net.inputs)
    for start in examples.starts():
        values.add(start, net.forward(blobs=blobs, **examples.batch(start, inputs)))
        gradients.add(start, net.backward(diffs=diffs, **examples.batch(start, outputs)))
    return values.rows, gradients.rows


def _require_no_loss(net: Any, overwritten: Sequence[str], examples: Examples) -> None:
    for name, weight in zip(net._blob_names, net._blob_loss_weights, strict=True):
        if weight and name not in overwritten:
            raise ValueError(
                f"{examples.count} examples are not a multiple of the batch size, "
                f"{examples.batch_size}: through the loss '{name}', the zeros that fill up the "
                "last batch would add to the weights' gradients"
            )
