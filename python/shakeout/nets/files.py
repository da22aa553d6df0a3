"""A net's three files, for `caffe train` on the databases that `write_data` makes."""

import math
from pathlib import Path

from ..data.databases import MEAN_FILE
from ..data.sources import SOURCES
from ..errors import ShakeoutError, look_up
from ..files import StrPath, write_file
from .architectures import ARCHITECTURES
from .defaults import choose_noise, choose_schedule
from .prototxt import TEST_BATCH_SIZE, Feed, deploy_net, solver, training_net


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
    source = look_up("data set", data or architecture.data, SOURCES)
    noise = choose_noise(architecture, method, tau, c, k)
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
        train_file: training_net(architecture, noise, source, feed),
        deploy_file: deploy_net(architecture, noise, source),
        solver_file: solver(
            schedule,
            train_file,
            Path("snapshots", f"{architecture.name}_{noise.method}"),
            random_seed=1,
            display=100,
            average_loss=100,
            snapshot=interval * 5,
            test_interval=interval,
            test_iter=[source.test_size // TEST_BATCH_SIZE],
            test_initialization=False,
        ),
    }
    for path, message in messages.items():
        if not overwrite and path.exists() and path.read_bytes() != str(message).encode():
            raise ShakeoutError(f"{path} exists and differs: use --overwrite, or another --out")
    for path, message in messages.items():
        write_file(path, str(message))
    return list(messages)
