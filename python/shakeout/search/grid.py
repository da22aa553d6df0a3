"""A full grid that grows at its edges."""

import itertools
import math
from collections.abc import Mapping, Sequence

from ..errors import ShakeoutError
from .base import Axis, Candidate, Search

Grid = dict[str, tuple[float, ...]]


class SharedGrid(Search):
    """Axes of one name have the same values in every space. Wherever a space's best value lies
    at the grid's edge, the grid grows, as far as the budget allows."""

    def __init__(self, spaces: Mapping[str, Sequence[Axis]], budget: int) -> None:
        super().__init__(spaces, budget)
        axes = {axis.name: axis for space in spaces.values() for axis in space}
        self.free = {name: axis.ladder for name, axis in axes.items() if not axis.is_given}
        self.grid = {name: axis.first for name, axis in axes.items()}
        while len(self.candidates(self.grid)) > budget:
            longest = max(self.free, key=lambda name: len(self.grid[name]), default=None)
            if longest is None or len(self.grid[longest]) == 1:
                raise ShakeoutError("the values given need more runs than the budget allows")
            values = self.grid[longest]
            self.grid[longest] = values[1:] if len(values) % 2 else values[:-1]

    def options(self, space: str, grid: Grid) -> list[Candidate]:
        points = itertools.product(*(grid[axis.name] for axis in self.spaces[space]))
        return [Candidate(space, values) for values in points]

    def candidates(self, grid: Grid) -> list[Candidate]:
        """A lone option needs no score."""
        by_space = (self.options(space, grid) for space in self.spaces)
        return [option for options in by_space if len(options) > 1 for option in options]

    def unscored(self) -> list[Candidate]:
        return [each for each in self.candidates(self.grid) if each not in self.scores]

    def ask(self) -> list[Candidate]:
        while not self.unscored() and (wider := self.widened()) != self.grid:
            self.grid = wider
        return self.unscored()

    def best(self, space: str) -> Candidate:
        options = self.options(space, self.grid)
        return options[best_place([self.scores.get(option, math.inf) for option in options])]

    def widened(self) -> Grid:
        picks = {
            (axis.name, value)
            for space, axes in self.spaces.items()
            for axis, value in zip(axes, self.best(space).values, strict=True)
        }
        grid = dict(self.grid)
        for name, ladder in self.free.items():
            first, last = grid[name][0], grid[name][-1]
            low = ladder.index(first) - ((name, first) in picks)
            high = ladder.index(last) + ((name, last) in picks)
            wider = grid | {name: ladder[max(low, 0) : high + 1]}
            if len(self.candidates(wider)) <= self.budget:
                grid = wider
        return grid


def best_place(scores: Sequence[float]) -> int:
    """A tie goes to the place nearest the middle."""
    return min(range(len(scores)), key=lambda i: (scores[i], abs(2 * i + 1 - len(scores))))
