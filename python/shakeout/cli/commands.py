"""Each command is a few lines over a public function."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import shakeout

from ..nets import ARCHITECTURES, METHODS
from . import options, printing

app = Typer(
    help="Train the Shakeout paper's nets in Caffe, and compare Shakeout with Dropout.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def compare(
    data: options.Data = "digits",
    net: options.Net = "fc4096",
    out: Annotated[Path | None, Option(help="By default a folder under runs/.")] = None,
    size: options.Size = None,
    methods: Annotated[str, Option(help="Separated by commas.")] = ",".join(METHODS),
    seeds: Annotated[int, Option(help="Runs of each method.")] = 3,
    tau: options.Tau = None,
    c: options.C = None,
    tune: Annotated[bool, Option("--tune", help="Choose τ and c for the default run too.")] = False,
    iterations: options.Iterations = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    weight_decay: options.WeightDecay = None,
    data_dir: options.DataDir = None,
    jobs: Annotated[int | None, Option(help="Runs at once; by default one a core.")] = None,
) -> None:
    """Compare BP, Dropout and Shakeout. τ and c are chosen on validation data unless given."""
    printing.print_comparison(shakeout.compare(
        net, data=data, out=out, size=size, methods=methods.replace(",", " ").split(), seeds=seeds,
        tau=tau, c=c, tune=tune, iterations=iterations, batch_size=batch_size,
        learning_rate=learning_rate, weight_decay=weight_decay, data_dir=data_dir, jobs=jobs,
        progress=True,
    ))  # fmt: skip


@app.command()
def train(
    data: options.Data = "digits",
    net: options.Net = "fc4096",
    method: options.Method = "shakeout",
    out: Annotated[Path | None, Option(help="By default a folder under runs/.")] = None,
    size: options.Size = None,
    seed: Annotated[int, Option(help="Gives the subset, order, weights and noise.")] = 0,
    tau: options.Tau = None,
    c: options.C = None,
    k: options.K = None,
    iterations: options.Iterations = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    weight_decay: options.WeightDecay = None,
    data_dir: options.DataDir = None,
) -> None:
    """Train one net. If it is stopped, the same command carries on."""
    spec = shakeout.describe_run(
        net, method, data=data, size=size, seed=seed, tau=tau, c=c, k=k, iterations=iterations,
        batch_size=batch_size, learning_rate=learning_rate, weight_decay=weight_decay,
    )  # fmt: skip
    folder = out or Path("runs", f"{spec.net}-{spec.name}")
    record = shakeout.train(spec, folder, data_dir=data_dir, progress=True)
    if record.divergence:
        raise shakeout.ShakeoutError(f"{record.divergence} (recorded in {folder})")
    printing.print_run(record, folder)


@app.command()
def evaluate(
    run: Annotated[Path, Argument(help="A finished run's folder.")],
    split: Annotated[str, Option(help="One of train, validation, test.")] = "test",
    data: Annotated[str | None, Option(help="Another data set than the run's own.")] = None,
    data_dir: options.DataDir = None,
) -> None:
    """Score a trained run, counting each example once."""
    score = shakeout.evaluate(run, split, data=data, data_dir=data_dir, progress=True)
    print(f"Error {score.error:.2f}% on {score.examples:,} {split} examples")


@app.command()
def net(
    names: Annotated[list[str] | None, Argument(help="Nets; by default all four.")] = None,
    method: Annotated[str | None, Option(help="One method; by default all three.")] = None,
    out: Annotated[Path, Option(help="Each net gets a folder here.")] = Path("prototxt"),
    data: Annotated[str | None, Option(help="By default the paper's for each net.")] = None,
    databases: Annotated[Path, Option(help="The --out of `shakeout data`.")] = Path("data"),
    tau: options.Tau = None,
    c: options.C = None,
    k: options.K = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that differ.")] = False,
) -> None:
    """Write train, deploy and solver files for `caffe train`."""
    if method is None and (tau, c, k) != (None, None, None):
        raise shakeout.ShakeoutError("--tau, --c and --k need a --method")
    for name in names or ARCHITECTURES:
        for each in [method] if method else METHODS:
            paths = shakeout.write_net(
                name,
                each,
                out,
                data=data,
                databases=databases,
                tau=tau,
                c=c,
                k=k,
                overwrite=overwrite,
            )
            print(*paths, sep="\n")


@app.command()
def data(
    names: Annotated[list[str] | None, Argument(help="By default mnist and cifar10.")] = None,
    out: Annotated[Path, Option(help="Each data set gets a folder here.")] = Path("data"),
    size: Annotated[int | None, Option(help="Training examples; by default all.")] = None,
    subset_seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Which ones.")] = 0,
    data_dir: options.DataDir = None,
) -> None:
    """Write the LMDBs and the mean image that the files in prototxt/ read."""
    for name in names or ("mnist", "cifar10"):
        print(
            shakeout.write_data(
                name, out, size=size, subset_seed=subset_seed, data_dir=data_dir, progress=True
            )
        )
