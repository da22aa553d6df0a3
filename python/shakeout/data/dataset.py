"""Labelled examples in memory, and their seeded splits."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..description import DataSpec
from ..errors import ShakeoutError

SPLIT_SEED = 0


@dataclass(frozen=True, eq=False)
class Examples:
    images: NDArray[Any]  # Examples × channels × height × width: uint8 pixels or float32 features.
    labels: NDArray[Any]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: slice | NDArray[np.int64]) -> "Examples":
        return Examples(self.images[which], self.labels[which])

    def split(self, count: int, seed: int) -> tuple["Examples", "Examples"]:
        """`count` examples at random, and the rest."""
        # RandomState's stream is frozen, so a seed means the same in every numpy.
        order = np.random.RandomState(seed).permutation(len(self))
        return self[order[:count]], self[order[count:]]

    @cached_property
    def digest(self) -> str:
        sha = hashlib.sha256(str(self.images.shape).encode())
        sha.update(np.ascontiguousarray(self.images).data)
        sha.update(np.ascontiguousarray(self.labels).data)
        return sha.hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Three parts that share no example. Training subsets are drawn from `train`."""

    spec: DataSpec
    train: Examples
    validation: Examples
    test: Examples

    @cached_property
    def digest(self) -> str:
        parts = self.train.digest + self.validation.digest + self.test.digest
        return hashlib.sha256(parts.encode()).hexdigest()[:16]

    def subset(self, size: int, seed: int) -> Examples:
        """Under one seed, a smaller subset is part of each larger one."""
        if not 1 <= size <= len(self.train):
            raise ShakeoutError(f"size must be from 1 to {len(self.train)} for {self.spec.name}")
        if size == len(self.train):
            return self.train
        return self.train[
            np.sort(np.random.RandomState(seed % 2**32).permutation(len(self.train))[:size])
        ]
