"""Architectures and methods to prototxt."""

from .architectures import ARCHITECTURES, Architecture, architecture_of, choose_net
from .defaults import METHODS, choose_regulariser, choose_schedule
from .files import write_net
from .prototxt import Feed, NetPlan, solver

__all__ = [
    "ARCHITECTURES",
    "METHODS",
    "Architecture",
    "Feed",
    "NetPlan",
    "architecture_of",
    "choose_net",
    "choose_regulariser",
    "choose_schedule",
    "solver",
    "write_net",
]
