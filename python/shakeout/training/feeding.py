"""Batches from arrays in memory, in an order that depends on the seed and the iteration alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_VALUES_AT_ONCE = 1 << 18  # They then stay in the processor's cache.


class ArrayFeeder:
    """Hands a MemoryData layer its batches in blocks. A restored solver finds its own place in
    the block."""

    def __init__(
        self, features: NDArray[Any], targets: NDArray[Any], batch: int, seed: int
    ) -> None:
        self.features, self.targets = features, targets.astype(np.float32)
        self.batch = batch
        self.steps = max(1, min(50, MOST_VALUES_AT_ONCE // (batch * features.shape[1])))
        self.block = -1
        self.shuffler = np.random.RandomState(seed)  # Its stream is frozen.
        self.order, self.order_start = np.empty(0, np.intp), 0

    def rows(self, start: int, stop: int) -> NDArray[np.intp]:
        """Of the endless sequence of epochs. Calls must not go back."""
        while self.order_start + len(self.order) < stop:
            passed = min(start - self.order_start, len(self.order))
            epoch = self.shuffler.permutation(len(self.features))
            self.order = np.concatenate([self.order[passed:], epoch])
            self.order_start += passed
        return self.order[start - self.order_start : stop - self.order_start]

    def prepare(self, solver: Any) -> int:
        """Returns the number of steps that may follow."""
        block, done = divmod(int(solver.iter), self.steps)
        if block != self.block:
            size = self.steps * self.batch
            rows = self.rows(block * size, (block + 1) * size)
            solver.net.set_input_arrays(self.features.take(rows, axis=0), self.targets[rows])
            self.block = block
        return self.steps - done
