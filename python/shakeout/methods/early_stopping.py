"""Keeps the weights of the learning curve's best point."""

from ._base import Method

METHOD = Method("early-stopping", "early stopping", "#000000", place=6, stops_early=True)
