"""What a net is asked to do: its target, loss, metrics and baseline."""

from .base import Answers, Measured, Metric, Task
from .classification import Classification
from .reconstruction import Reconstruction
from .regression import Regression

TASKS: dict[str, Task] = {
    task.name: task for task in (Classification(), Regression(), Reconstruction())
}
METRICS = tuple(dict.fromkeys(name for task in TASKS.values() for name in task.metrics))

__all__ = ["METRICS", "TASKS", "Answers", "Measured", "Metric", "Task"]
