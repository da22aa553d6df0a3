"""The commands that train."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import shakeout

from ..description import PAPER_METHODS
from ..experiments.reproduce import EXPERIMENTS
from ..experiments.tuning import USUAL_BUDGET
from ..nets import METHODS
from . import options, printing
from .options import DATA, METHOD, SWEEP, listed, option

KNOWN_METHODS = ", ".join(METHODS)


def compare(
    data: options.Data = "digits",
    label: options.Label = None,
    test: options.Test = None,
    size: options.Size = None,
    data_dir: options.DataDir = None,
    net: options.Net = None,
    widths: options.Widths = None,
    out: options.Out = None,
    device: options.Device = "cpu",
    methods: Annotated[str, option(f"all, or some of {KNOWN_METHODS}.", METHOD)] = ",".join(
        PAPER_METHODS
    ),
    tau: options.Taus = None,
    c: options.Cs = None,
    iterations: options.Iterations = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    weight_decay: options.WeightDecay = None,
    seeds: options.Seeds = None,
    budget: Annotated[int, option("The most validation runs.", SWEEP)] = USUAL_BUDGET,
    tune: Annotated[
        bool, option("Choose τ and c for the default run too.", SWEEP, "--tune")
    ] = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    dry_run: options.DryRun = False,
) -> None:
    """Compare BP, Dropout and Shakeout, with τ and c chosen on validation data."""
    comparison = shakeout.compare(
        net, data=data, label=label, test=test, widths=listed(widths, int), out=out, size=size,
        methods=list(METHODS) if methods.lower() == "all" else listed(methods, str), seeds=seeds,
        tau=listed(tau, float), c=listed(c, float), budget=budget, tune=tune, iterations=iterations,
        batch_size=batch_size, learning_rate=learning_rate, weight_decay=weight_decay,
        data_dir=data_dir, device=device, jobs=jobs, scheduler=scheduler, dry_run=dry_run,
        progress=True,
    )  # fmt: skip
    if comparison.estimate:
        printing.print_estimate(comparison.estimate)
    else:
        printing.print_comparison(comparison)


def train(
    data: options.Data = "digits",
    label: options.Label = None,
    test: options.Test = None,
    size: options.Size = None,
    data_dir: options.DataDir = None,
    net: options.Net = None,
    widths: options.Widths = None,
    out: options.Out = None,
    device: options.Device = "cpu",
    seed: Annotated[int, option("Gives the subset, order, weights and noise.")] = 0,
    method: Annotated[str, option(f"One of {KNOWN_METHODS}.", METHOD)] = "shakeout",
    tau: options.Tau = None,
    c: options.C = None,
    k: options.K = None,
    l1: Annotated[float | None, option("For l1 and elastic-net.", METHOD, "--l1")] = None,
    l2: Annotated[float | None, option("For l2 and elastic-net.", METHOD, "--l2")] = None,
    prior: Annotated[float | None, option("The strength of soft-weight-sharing.", METHOD)] = None,
    iterations: options.Iterations = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    weight_decay: options.WeightDecay = None,
) -> None:
    """Train one net. If it is stopped, the same command carries on."""
    spec = shakeout.describe_run(
        net, method, data=data, label=label, test=test, widths=listed(widths, int), size=size,
        seed=seed, tau=tau, c=c, k=k, l1=l1, l2=l2, prior=prior, iterations=iterations,
        batch_size=batch_size, learning_rate=learning_rate, weight_decay=weight_decay,
    )  # fmt: skip
    folder = out or Path("runs", f"{spec.net.name}-{spec.name}")
    record = shakeout.train(spec, folder, data_dir=data_dir, device=device, progress=True)
    if record.divergence:
        raise shakeout.ShakeoutError(f"{record.divergence} (recorded in {folder})")
    printing.print_run(record, folder)


def reproduce(
    name: Annotated[str, Argument(help=f"One of {', '.join(EXPERIMENTS)}.")],
    out: Annotated[Path, option("For the tables and figures.")] = Path("results"),
    runs: Annotated[Path, option("For the runs, which are reused.")] = Path("runs/reproduce"),
    device: options.Device = "cpu",
    redraw: Annotated[
        bool, option("Remake a table from its lines in --out.", None, "--redraw")
    ] = False,
    data: Annotated[
        str | None, option("Other data than the paper's, such as digits.", DATA)
    ] = None,
    sizes: Annotated[str | None, option("Only these training sizes: 500,1000.", DATA)] = None,
    data_dir: options.DataDir = None,
    tau: options.Taus = None,
    c: options.Cs = None,
    iterations: options.Iterations = None,
    seeds: options.Seeds = None,
    budget: Annotated[
        int | None, option("The most runs that choose τ and c at a size.", SWEEP)
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    dry_run: options.DryRun = False,
) -> None:
    """Regenerate one of the paper's results, or of ours. A stopped one carries on."""
    result = shakeout.reproduce(
        name, out, runs=runs, data=data, sizes=listed(sizes, int), seeds=seeds,
        tau=listed(tau, float),
        c=listed(c, float), budget=budget, iterations=iterations, data_dir=data_dir, jobs=jobs,
        device=device, scheduler=scheduler, dry_run=dry_run, redraw=redraw, progress=True,
    )  # fmt: skip
    if result.estimate:
        printing.print_estimate(result.estimate)
    printing.print_written(result.files)
