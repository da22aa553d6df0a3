"""Generates the Shakeout paper's nets, trains them in Caffe and compares regularisers."""

from .data import load_dataset, write_data
from .errors import ShakeoutError
from .experiments.compare import Comparison, compare
from .nets import write_net
from .record import RunRecord, RunSpec, Seeds, read_record
from .training import Score, describe_run, evaluate, train

__all__ = [
    "Comparison",
    "RunRecord",
    "RunSpec",
    "Score",
    "Seeds",
    "ShakeoutError",
    "compare",
    "describe_run",
    "evaluate",
    "load_dataset",
    "read_record",
    "train",
    "write_data",
    "write_net",
]
