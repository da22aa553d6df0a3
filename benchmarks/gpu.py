"""Times a training step of the paper's nets on the GPU, beside PyTorch; and the layer's cost."""

import argparse
import importlib.util
import os
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import caffe

from shakeout import ShakeoutError
from shakeout.training.devices import device_name, running_on

from .caffe_worker import write_reference
from .cases import PAPER, Case
from .layer_cost import layer_costs
from .timing import OURS, check_agreement, report, time_task
from .worker import Implementation, Worker

PYTORCH_MODES = {"gpu": ("eager", "graph", "compile-graph"), "cpu": ("eager",)}


def measure(
    case: Case, folder: Path, names: list[str], device: str, rounds: int
) -> Iterator[dict[str, Any]]:
    case.write(folder)
    write_reference(folder)  # On the CPU, whose masks the GPU must therefore repeat.
    workers = [Worker(Implementation(name, device=device), folder) for name in names]
    try:
        check_agreement(workers, folder)
        with ThreadPoolExecutor() as pool:  # Compiling is slow, and not timed.
            list(pool.map(lambda worker: worker.ask("train", 1), workers))
        for worker, times in zip(workers, time_task(workers, "train", rounds), strict=True):
            yield {
                "net": case.name,
                "implementation": worker.name,
                "ms_per_iteration": round(statistics.median(times), 4),
                "device": device_name(device),
            }
    finally:
        for worker in workers:
            worker.close()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark --gpu", description=__doc__)
    parser.add_argument("--device", choices=PYTORCH_MODES, default="gpu", help="cpu rehearses it")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--csv", type=Path, help="by default docs/results/gpu.csv, on a GPU")
    args = parser.parse_args()
    path = args.csv or (Path("docs/results/gpu.csv") if args.device == "gpu" else None)
    names = [OURS]
    if importlib.util.find_spec("torch"):
        names += [f"pytorch-{mode}" for mode in PYTORCH_MODES[args.device]]
    else:
        print("PyTorch is not installed, so only our side is timed.")

    rows: list[dict[str, Any]] = []
    with caffe.log_to(os.devnull):
        with running_on(args.device), tempfile.TemporaryDirectory() as folder:
            costs = list(layer_costs(Path(folder), args.rounds))
        report(costs, path and path.with_stem(f"{path.stem}-layer"))
        for case in PAPER:
            with tempfile.TemporaryDirectory() as folder:
                rows += measure(case, Path(folder), names, args.device, args.rounds)
            report(rows, path)  # After each net, in case a time limit ends the run.


try:
    main()
except ShakeoutError as error:
    raise SystemExit(error) from None
