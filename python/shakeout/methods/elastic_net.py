"""The elastic net: adds l1·sign(w) + l2·w to the weights' gradient."""

from typing import Any

from ._base import Method, Setting, Values

L1 = Setting("l1", 1e-5, centre=lambda scale: 1e-4 * scale.scarcity)
L2 = Setting("l2", 1e-3, centre=lambda scale: 3e-3 * scale.scarcity)


class Penalty(Method):
    def adjust_solver(self, solver: Any, values: Values, decay: float) -> None:
        solver.weight_decay = decay + values.get("l2", 0)
        if values.get("l1"):
            solver.l1_decay = values["l1"]


METHOD = Penalty("elastic-net", "the elastic net", "#CC79A7", place=5, settings=(L1, L2))
