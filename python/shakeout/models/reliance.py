"""How much a table's model relies on each column."""

import numpy as np
from numpy.typing import NDArray

from ..data import Examples
from ..training.model import Model

MOST_COLUMNS = 1_000  # Each costs a pass over all of them.
MOST_CELLS = 30_000


def reliance(model: Model, table: Examples) -> NDArray[np.float64]:
    """For each column and row, how far the loss rises when it gets another row's value there."""
    assert model.encoding
    count, metric = len(table.categories), model.spec.task.smooth
    table = model.inputs(table[: min(MOST_CELLS // count, 1_000)])
    inputs, swapped = table.images, np.roll(table.images, 1, axis=0)
    columns = np.array(model.encoding.columns)[:, None, None]
    plain = metric.by_example(model.outputs(inputs), table.labels)
    moved = (model.outputs(np.where(columns == n, swapped, inputs)) for n in range(count))
    return np.array([metric.by_example(outputs, table.labels) - plain for outputs in moved])
