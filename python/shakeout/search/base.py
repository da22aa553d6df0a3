"""What the strategies share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    """A search starts with the values `first`, and may go on to any rung of `ladder`."""

    name: str
    ladder: tuple[float, ...]
    first: tuple[float, ...]

    @property
    def is_given(self) -> bool:
        return self.ladder == self.first


@dataclass(frozen=True)
class Candidate:
    """One value for each axis of the space that is named."""

    space: str
    values: tuple[float, ...]


class Search(ABC):
    """Finds the lowest score in each of several spaces, with at most `budget` candidates in all.

    A candidate that failed scores infinity.
    """

    def __init__(self, spaces: Mapping[str, Sequence[Axis]], budget: int) -> None:
        self.spaces, self.budget = spaces, budget
        self.scores: dict[Candidate, float] = {}

    def tell(self, scores: Mapping[Candidate, float]) -> None:
        self.scores |= scores

    @abstractmethod
    def ask(self) -> list[Candidate]:
        """Those to score next. None are left when the search is over."""

    @abstractmethod
    def best(self, space: str) -> Candidate:
        """So far. Before any score, it is a guess."""
