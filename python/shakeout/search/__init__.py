"""Strategies that ask for candidates and are told their scores. They know nothing of nets."""

from .base import Axis, Candidate, Search
from .climb import Climb
from .grid import SharedGrid

__all__ = ["Axis", "Candidate", "Climb", "Search", "SharedGrid"]
