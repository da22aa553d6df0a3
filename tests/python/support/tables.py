"""A small table that a net can learn, with features of very different sizes."""

import numpy as np

from .building import write

CLASSES = ["large", "medium", "small"]


def flowers(rows=90, seed=0):
    random = np.random.default_rng(seed)
    classes = np.arange(rows) % 3
    features = (random.standard_normal((rows, 3)) * 0.3 + np.eye(3)[classes]) * [1, 500, 0.01] + [
        0,
        9000,
        0,
    ]
    return features.round(5), np.array(CLASSES)[classes]


def table_text(rows=90, seed=0):
    lines = [f"{a},{label},{b},{c}" for (a, b, c), label in zip(*flowers(rows, seed), strict=True)]
    return "\n".join(["length,label,mass,hue", *lines]) + "\n"


def write_table(path="flowers.csv", rows=90, seed=0):
    return write(path, table_text(rows, seed))
