"""A walk along ladders, which costs the sum of the axes' lengths where a grid costs the product."""

import itertools
import math
from collections.abc import Iterable

from .base import Axis, Candidate, Search


class Climb(Search):
    """Scores the neighbours of the best candidate so far, and the step that joins every move which
    helped. Each axis that has a choice earns its space an equal share of the budget."""

    def ask(self) -> list[Candidate]:
        free = {space: free_axes(axes) for space, axes in self.spaces.items()}
        shares = {space: self.budget * n // sum(free.values()) for space, n in free.items() if n}
        return [
            candidate
            for space, share in shares.items()
            if share > 1  # A lone candidate needs no score.
            for candidate in self.next_in(space)[: share - len(self.scored(space))]
        ]

    def best(self, space: str) -> Candidate:
        return min(self.scored(space), key=self.scores.__getitem__, default=self.start(space))

    def start(self, space: str) -> Candidate:
        return Candidate(space, tuple(a.first[len(a.first) // 2] for a in self.spaces[space]))

    def scored(self, space: str) -> list[Candidate]:
        return [candidate for candidate in self.scores if candidate.space == space]

    def next_in(self, space: str) -> list[Candidate]:
        best, axes = self.best(space), self.spaces[space]
        lines = [line_through(best, place, axis) for place, axis in enumerate(axes)]
        # One move on every axis before a second on any, in case the budget ends between them.
        moves = [move for rank in itertools.zip_longest(*lines) for move in rank if move]
        wanted = dict.fromkeys([best, self.joined(space), *moves])
        return [candidate for candidate in wanted if candidate not in self.scores]

    def joined(self, space: str) -> Candidate:
        """On each axis, the best value among those tried from the start."""
        start = self.start(space)
        return Candidate(
            space,
            tuple(
                min(
                    [start, *line_through(start, place, axis)],
                    key=lambda candidate: self.scores.get(candidate, math.inf),
                ).values[place]
                for place, axis in enumerate(self.spaces[space])
            ),
        )


def free_axes(axes: Iterable[Axis]) -> int:
    return sum(len(axis.ladder) > 1 for axis in axes)


def line_through(candidate: Candidate, place: int, axis: Axis) -> list[Candidate]:
    """Its neighbours on one axis. Values that were given are all neighbours."""
    here, values = axis.ladder.index(candidate.values[place]), candidate.values
    return [
        Candidate(candidate.space, (*values[:place], value, *values[place + 1 :]))
        for rung, value in enumerate(axis.ladder)
        if rung != here and (axis.is_given or abs(rung - here) == 1)
    ]
