"""One run: its description goes in, and its record comes out."""

import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import caffe
import numpy as np
from filelock import FileLock

from .. import nets
from ..data import Dataset, cached_lmdb, dataset_of, write_mean
from ..data.databases import MEAN_FILE
from ..description import RunSpec
from ..errors import ShakeoutError
from ..files import StrPath, write_file
from ..nets.graph import weight_layers
from ..progress import progress_bar
from ..record import DEPLOY_FILE, RECORD_FILE, WEIGHTS_FILE, Histogram, RunRecord, read_record
from ..stored import read
from .checkpoints import Checkpoints
from .devices import running_on
from .evaluation import Evaluator
from .loop import STEPS_PER_CALL, TrainingLoop

SPEC_FILE = "run.json"
LOCK_FILE = ".lock"
HISTOGRAM_BINS = 101


def train(
    spec: RunSpec,
    out: StrPath,
    *,
    data_dir: StrPath | None = None,
    device: str = "cpu",
    keep_weights: bool = True,
    progress: bool = False,
) -> RunRecord:
    """Trains in the folder `out`. A stopped run carries on, and a finished one is read back."""
    with running_on(device):
        dataset = dataset_of(spec.data, data_dir)
        return train_on(dataset, spec, Path(out).absolute(), keep_weights, progress)


def train_on(
    dataset: Dataset, spec: RunSpec, run: Path, keep_weights: bool, progress: bool = False
) -> RunRecord:
    """On this thread's device."""
    started = time.monotonic()
    refuse_foreign_folder(run)
    run.mkdir(parents=True, exist_ok=True)
    with FileLock(run / LOCK_FILE):
        claim(run, spec)
        if is_finished(run, keep_weights):
            return read_record(run)
        title = f"{spec.net.name}, {spec.regulariser.method}"
        with (
            caffe.log_to(run / "caffe.log"),
            progress_bar(title, spec.schedule.iterations, progress) as report,
        ):
            record = fit(spec, dataset, run, keep_weights, started, report)
        record.write(run / RECORD_FILE)
        Checkpoints(run).discard()
        return record


def is_finished(run: Path, needs_weights: bool) -> bool:
    if not (run / RECORD_FILE).exists():
        return False
    return not needs_weights or (run / WEIGHTS_FILE).exists() or bool(read_record(run).divergence)


def refuse_foreign_folder(run: Path) -> None:
    names = {path.name for path in run.glob("*")} - {LOCK_FILE, f"{SPEC_FILE}.partial"}
    if names and SPEC_FILE not in names:
        raise ShakeoutError(f"{run} holds files that are not a run's: choose a new or empty folder")


def claim(run: Path, spec: RunSpec) -> None:
    if not (run / SPEC_FILE).exists():
        spec.write(run / SPEC_FILE)
    stored = read(RunSpec, run / SPEC_FILE).identity()
    if changed := [name for name, value in spec.identity().items() if stored[name] != value]:
        raise ShakeoutError(
            f"{run} holds a run with another {', '.join(changed)}: choose another folder"
        )


def write_caffe_files(spec: RunSpec, dataset: Dataset, run: Path) -> Path:
    """Writes the nets, the mean and the solver, and returns the solver's path."""
    subset = dataset.subset(spec.size, spec.seeds.subset)
    plan = nets.NetPlan(nets.architecture_of(spec.net), spec.regulariser, spec.data, subset)
    feed = nets.Feed(
        cached_lmdb(subset), run / MEAN_FILE, spec.schedule.batch_size, order_seed=spec.seeds.order
    )
    if plan.architecture.subtracts_mean:
        write_mean(subset, feed.mean)
    net_file, solver_file = run / "train.prototxt", run / "solver.prototxt"
    write_file(net_file, str(plan.training_net(feed)))
    write_file(run / DEPLOY_FILE, str(plan.deploy_net()))
    solver = nets.solver(
        spec.schedule,
        spec.regulariser,
        net_file,
        Checkpoints(run).prefix,
        gpu=caffe.current_gpu(),
        random_seed=spec.seeds.weights,
        noise_seed=spec.seeds.noise,
        display=100,
        average_loss=STEPS_PER_CALL,
    )
    write_file(solver_file, str(solver))
    return solver_file


def fit(
    spec: RunSpec,
    dataset: Dataset,
    run: Path,
    keep_weights: bool,
    started: float,
    report: Callable[[int], None],
) -> RunRecord:
    solver_file = write_caffe_files(spec, dataset, run)
    evaluator = Evaluator(run / DEPLOY_FILE, spec)
    solver = caffe.get_solver(solver_file)
    evaluator.net.share_with(solver.net)
    loop = TrainingLoop(solver, Checkpoints(run), evaluator, dataset.validation, started)
    outcome: dict[str, Any] = {}
    try:
        loop.run(report)
        outcome["weight_histogram"] = histogram(evaluator)
        outcome["validation_error"] = loop.measure(dataset.validation)
        if spec.score_test:
            outcome["test_error"] = loop.measure(dataset.test)
        if keep_weights:
            evaluator.net.save(run / WEIGHTS_FILE)
            outcome["weights_file"] = WEIGHTS_FILE
    except caffe.DivergenceError as error:
        outcome = {"divergence": str(error)}
    gpu = caffe.current_gpu()
    return RunRecord(
        spec=spec,
        data_digest=dataset.digest,
        versions={
            "shakeout-caffe": version("shakeout-caffe"),
            "caffe": caffe.__version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
        },
        device="cpu" if gpu is None else caffe.gpu_name(gpu),
        threads=caffe.num_threads(),
        seconds=loop.seconds(),
        curve=tuple(loop.curve),
        **outcome,
    )


def histogram(evaluator: Evaluator) -> Histogram:
    net = evaluator.net
    layer = weight_layers(net)[0 if evaluator.reconstructs else -1]
    if not all(np.isfinite(blob.data).all() for blobs in net.params.values() for blob in blobs):
        raise caffe.DivergenceError("the last iteration left weights that are not finite")
    weights = net.params[layer][0].data.astype(np.float64)
    limit = float(np.quantile(np.abs(weights), 0.999)) or 1.0
    counts, edges = np.histogram(weights, HISTOGRAM_BINS, (-limit, limit))
    return Histogram(limit=limit, density=tuple(counts / weights.size / np.diff(edges)))
