"""A run's description to its record, one at a time or in sweeps."""

from .describe import describe_run
from .evaluation import Score, evaluate
from .run import resume, train
from .sweep import Estimate, Sweeper

__all__ = ["Estimate", "Score", "Sweeper", "describe_run", "evaluate", "resume", "train"]
