"""Architectures and methods to prototxt."""

from .architectures import ARCHITECTURES, Architecture
from .defaults import METHODS, choose_noise, choose_schedule
from .files import write_net
from .prototxt import Feed, deploy_net, solver, training_net

__all__ = [
    "ARCHITECTURES",
    "METHODS",
    "Architecture",
    "Feed",
    "choose_noise",
    "choose_schedule",
    "deploy_net",
    "solver",
    "training_net",
    "write_net",
]
