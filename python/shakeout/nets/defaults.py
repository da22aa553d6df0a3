"""Fills in the settings that a user left out, and refuses those that cannot apply."""

import math
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from ..errors import ShakeoutError, explain, look_up
from ..record import Noise, Schedule
from .architectures import Architecture

Method = Literal["bp", "dropout", "shakeout"]
METHODS: dict[str, Method] = {"bp": "bp", "dropout": "dropout", "shakeout": "shakeout"}
SETTINGS_OF_METHOD = {"bp": (), "dropout": ("tau",), "shakeout": ("tau", "c", "k")}
BATCH_SIZE = 100

M = TypeVar("M", bound=BaseModel)


def filled(kind: type[M], defaults: dict[str, Any], given: dict[str, Any]) -> M:
    try:
        return kind(
            **defaults | {name: value for name, value in given.items() if value is not None}
        )
    except ValidationError as error:
        raise ShakeoutError(explain(error)) from None


def choose_noise(
    net: Architecture,
    method: str,
    tau: float | None = None,
    c: float | None = None,
    k: float | None = None,
) -> Noise:
    method = look_up("method", method, METHODS)
    used, given = SETTINGS_OF_METHOD[method], {"tau": tau, "c": c, "k": k}
    for name, value in given.items():
        if value is not None and name not in used:
            raise ShakeoutError(f"{name} has no meaning for the method {method}")
    usual = {name: value for name, value in (("tau", 0.5), ("c", net.c)) if name in used}
    return filled(Noise, {"method": method, "tau": 0, "c": 0, "k": 1} | usual, given)


def choose_schedule(
    net: Architecture,
    size: int,
    iterations: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
) -> Schedule:
    fewest, most = net.iteration_range
    batch = batch_size or min(BATCH_SIZE, size)
    defaults = {
        "policy": net.policy,
        "iterations": min(max(math.ceil(net.epochs * size / batch), fewest), most),
        "batch_size": batch,
        "learning_rate": net.learning_rate,
        "momentum": 0.9,
        "weight_decay": net.weight_decay,
    }
    given = {
        "iterations": iterations,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "weight_decay": weight_decay,
    }
    if batch > size:
        raise ShakeoutError(f"batch_size {batch} is larger than the {size} training examples")
    return filled(Schedule, defaults, given)
