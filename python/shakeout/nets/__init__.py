"""Architectures and methods to prototxt."""

from .architectures import ARCHITECTURES, Architecture, architecture_of, choose_net
from .defaults import choose_regulariser, choose_schedule
from .files import write_net
from .prototxt import Feed, MemoryFeed, NetPlan
from .solvers import solver_message

__all__ = [
    "ARCHITECTURES",
    "Architecture",
    "Feed",
    "MemoryFeed",
    "NetPlan",
    "architecture_of",
    "choose_net",
    "choose_regulariser",
    "choose_schedule",
    "solver_message",
    "write_net",
]
