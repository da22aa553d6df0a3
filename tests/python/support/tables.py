"""Small tables that a net can learn: one with numbers of very different sizes, and a messy one."""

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


def orders(rows=150, seed=0):
    """With an identifier, text, a boolean and gaps. `late` and `days` both follow from the rest."""
    import pandas

    random = np.random.default_rng(seed)
    carrier, weight = random.choice(["air", "Rail", "sea"], rows), random.lognormal(size=rows)
    express = random.random(rows) < 0.5
    days = (
        1000 + 5 * (carrier == "sea") - 4 * express + np.log(weight) + random.normal(0, 0.3, rows)
    )
    return pandas.DataFrame(
        {
            "order_id": 7 * np.arange(rows) ** 2,
            "carrier": pandas.Series(carrier).mask(random.random(rows) < 0.06),
            "weight": pandas.Series(weight.round(3)).mask(random.random(rows) < 0.1),
            "express": express,
            "placed": 1_700_000_000 + random.integers(0, 50, rows),
            "days": days.round(2),
            "late": np.where(days > 1000, "yes", "no"),
        }
    )


def write_table(path="flowers.csv", rows=90, seed=0):
    return write(path, table_text(rows, seed))
