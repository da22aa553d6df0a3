"""Dropout (Srivastava and others, 2014)."""

from typing import Any

from ..graph import INPUT_NOISE
from ._base import Method, Setting, Values

TAU = Setting(
    "tau",
    0.5,
    ladder=(0.02, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.98),
    grid=(0.3, 0.5, 0.7, 0.9),
    start=lambda scale: 0.3,
    symbol="τ",
)
INPUT_TAU = Setting(
    "input_tau",
    0,
    ladder=(0, 0.03, 0.1, 0.3, 0.5, 0.7),
    start=lambda scale: 0.1,
    symbol="input τ",
    shown_at_default=False,
)


class Dropout(Method):
    def place_noise(self, layers: Any, values: Values) -> None:
        for layer in layers:
            if layer.type == "Dropout":
                setting = INPUT_TAU if layer.name == INPUT_NOISE else TAU
                layer.dropout_param.dropout_ratio = values[setting.name]


METHOD = Dropout("dropout", "Dropout", "#0072B2", place=1, settings=(TAU, INPUT_TAU))
