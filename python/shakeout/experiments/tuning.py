"""Chooses τ and c on validation data."""

import math
from collections.abc import Iterable, Sequence

from ..errors import ShakeoutError
from ..nets import Architecture, choose_noise
from ..record import Noise, RunRecord

TAUS = (0.3, 0.5, 0.7, 0.9)
C_AT_500_EXAMPLES = (0.01, 0.03, 0.1, 0.3)
TUNING_SEED = -1  # The runs that are reported count from 0.


def candidates(
    net: Architecture, method: str, size: int, tau: float | None, c: float | None
) -> list[Noise]:
    """Dropout and Shakeout get the same values of τ. More data needs a smaller c."""
    taus = TAUS if tau is None else (tau,)
    if method == "bp":
        return [choose_noise(net, method)]
    if method == "dropout":
        return [choose_noise(net, method, tau) for tau in taus]
    scaled = [float(f"{c * math.sqrt(500 / size):.2g}") for c in C_AT_500_EXAMPLES]
    return [
        choose_noise(net, method, t, value)
        for t in taus
        for value in (scaled if c is None else [c])
    ]


def best(options: Sequence[Noise], records: Iterable[RunRecord]) -> Noise:
    """The option with the lowest validation error. One that diverged is never chosen."""
    if len(options) == 1:
        return options[0]
    errors = {
        record.spec.noise: record.validation_error
        for record in records
        if record.spec.noise in options and record.validation_error is not None
    }
    if not errors:
        raise ShakeoutError(
            f"every validation run of {options[0].method} diverged: lower the learning rate"
        )
    return min(errors, key=errors.__getitem__)
