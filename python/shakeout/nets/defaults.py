"""Fills in the settings that a user left out, and refuses those that cannot apply."""

import math
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ..description import SETTINGS_OF_METHOD, Method, Regulariser, Schedule
from ..errors import ShakeoutError, explain, look_up
from .architectures import Architecture

METHODS: dict[str, Method] = {method: method for method in SETTINGS_OF_METHOD}
BATCH_SIZE = 100

M = TypeVar("M", bound=BaseModel)


def filled(kind: type[M], defaults: dict[str, Any], given: dict[str, Any]) -> M:
    try:
        return kind(
            **defaults | {name: value for name, value in given.items() if value is not None}
        )
    except ValidationError as error:
        raise ShakeoutError(explain(error)) from None


def choose_regulariser(net: Architecture, method: str, **given: float | None) -> Regulariser:
    name = look_up("method", method, METHODS)
    used = SETTINGS_OF_METHOD[name]
    for setting, value in given.items():
        if value is not None and setting not in used:
            raise ShakeoutError(f"{setting} has no meaning for the method {name}")
    usual = {"tau": 0.5, "c": net.c, "k": 1, "l1": 1e-5, "l2": 1e-3, "prior": 1e-6}
    return filled(
        Regulariser, {"method": name} | {setting: usual[setting] for setting in used}, given
    )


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
