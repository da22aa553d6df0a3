"""A user's few choices to a complete run description."""

from collections.abc import Sequence

from ..data import DataSource, describe_data
from ..data.loading import Arrays
from ..data.sources import DIGITS
from ..description import RunSpec, Seeds
from ..errors import ShakeoutError
from ..files import StrPath
from ..nets import architecture_of, choose_net, choose_regulariser, choose_schedule

BUILT_IN_SIZE = 500


def describe_run(
    net: StrPath | None = None,
    method: str = "shakeout",
    *,
    data: DataSource = "digits",
    label: str | None = None,
    test: StrPath | Arrays | None = None,
    widths: Sequence[int] = (),
    size: int | None = None,
    tau: float | None = None,
    c: float | None = None,
    k: float | None = None,
    l1: float | None = None,
    l2: float | None = None,
    prior: float | None = None,
    iterations: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    seed: int | Seeds = 0,
    score_test: bool = True,
) -> RunSpec:
    """What is left out gets the net's default; `size` is all the data, or 500 built-in digits."""
    source = describe_data(data, label, test)
    choice = choose_net(net, widths, source)
    architecture = architecture_of(choice)
    if size is None:
        size = BUILT_IN_SIZE if source == DIGITS else source.train_size
    if not 1 <= size <= source.train_size:
        raise ShakeoutError(f"size must be from 1 to {source.train_size} for {source.name}")
    return RunSpec(
        data=source,
        net=choice,
        size=size,
        regulariser=choose_regulariser(
            architecture, method, tau=tau, c=c, k=k, l1=l1, l2=l2, prior=prior
        ),
        schedule=choose_schedule(
            architecture, size, iterations, batch_size, learning_rate, weight_decay
        ),
        seeds=seed if isinstance(seed, Seeds) else Seeds.derived_from(seed),
        score_test=score_test,
    )
