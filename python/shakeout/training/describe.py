"""A user's few choices to a complete run description."""

from ..data import SOURCES
from ..errors import ShakeoutError, look_up
from ..nets import ARCHITECTURES, choose_noise, choose_schedule
from ..record import RunSpec, Seeds

BUILT_IN_DATA = "digits"
BUILT_IN_SIZE = 500


def describe_run(
    net: str = "fc4096",
    method: str = "shakeout",
    *,
    data: str = BUILT_IN_DATA,
    size: int | None = None,
    tau: float | None = None,
    c: float | None = None,
    k: float | None = None,
    iterations: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    seed: int | Seeds = 0,
    score_test: bool = True,
) -> RunSpec:
    """What is left out gets the net's default; `size` is all the data, or 500 built-in digits."""
    architecture = look_up("net", net, ARCHITECTURES)
    source = look_up("data set", data, SOURCES)
    if size is None:
        size = BUILT_IN_SIZE if source.name == BUILT_IN_DATA else source.train_size
    if not 1 <= size <= source.train_size:
        raise ShakeoutError(f"size must be from 1 to {source.train_size} for {source.name}")
    return RunSpec(
        data=source.name,
        net=architecture.name,
        size=size,
        noise=choose_noise(architecture, method, tau, c, k),
        schedule=choose_schedule(
            architecture, size, iterations, batch_size, learning_rate, weight_decay
        ),
        seeds=seed if isinstance(seed, Seeds) else Seeds.derived_from(seed),
        score_test=score_test,
    )
