"""Generates the Shakeout paper's nets, trains them in Caffe and compares regularisers."""

from . import theory
from .data import load_dataset, write_data
from .description import RunSpec, Seeds
from .errors import ShakeoutError
from .experiments.compare import Comparison, compare
from .experiments.reproduce import reproduce
from .models import Prediction, convert, export, predict, prune
from .nets import write_net
from .record import RunRecord, read_record
from .training import Score, Sweeper, describe_run, evaluate, train

__all__ = [
    "Comparison",
    "Prediction",
    "RunRecord",
    "RunSpec",
    "Score",
    "Seeds",
    "ShakeoutError",
    "Sweeper",
    "compare",
    "convert",
    "describe_run",
    "evaluate",
    "export",
    "load_dataset",
    "predict",
    "prune",
    "read_record",
    "reproduce",
    "theory",
    "train",
    "write_data",
    "write_net",
]
