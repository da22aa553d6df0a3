"""A net's three files, for `caffe train` on the databases that `write_data` makes."""

import math
from pathlib import Path

from ..data.databases import MEAN_FILE
from ..data.sources import SOURCES
from ..errors import look_up
from ..files import StrPath, write_new_files
from ..methods import PAPER_METHODS
from .architectures import ARCHITECTURES
from .defaults import choose_regulariser, choose_schedule
from .prototxt import TEST_BATCH_SIZE, Feed, NetPlan
from .solvers import solver_message


def write_net(
    net: str,
    method: str,
    out: StrPath = "prototxt",
    *,
    data: str | None = None,
    databases: StrPath = "data",
    tau: float | None = None,
    c: float | None = None,
    k: float | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Writes OUT/NET/METHOD_{train,deploy,solver}.prototxt, and returns those paths."""
    architecture = look_up("net", net, ARCHITECTURES)
    source = look_up("data set", data or architecture.data, SOURCES).spec
    method = look_up("method", method, {name: name for name in PAPER_METHODS})
    noise = choose_regulariser(architecture, method, tau=tau, c=c, k=k)
    plan = NetPlan(architecture, noise, source)
    schedule = choose_schedule(architecture, source.train_size)
    folder = Path(databases, source.name)
    feed = Feed(
        folder / "train_lmdb", folder / MEAN_FILE, schedule.batch_size, folder / "test_lmdb"
    )
    train_file, deploy_file, solver_file = (
        Path(out, architecture.name, f"{noise.method}_{role}.prototxt")
        for role in ("train", "deploy", "solver")
    )
    interval = math.ceil(schedule.iterations / 10)
    messages = {
        train_file: plan.training_net(feed),
        deploy_file: plan.deploy_net(),
        solver_file: solver_message(
            schedule,
            noise,
            net=str(train_file),
            snapshot_prefix=f"snapshots/{architecture.name}_{noise.method}",
            random_seed=1,
            display=100,
            average_loss=100,
            snapshot=interval * 5,
            test_interval=interval,
            test_iter=[source.test_size // TEST_BATCH_SIZE],
            test_initialization=False,
        ),
    }
    write_new_files({path: str(message) for path, message in messages.items()}, overwrite)
    return list(messages)
