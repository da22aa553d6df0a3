"""The command that reads Caffe's logs."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..errors import ShakeoutError
from ..files import write_new_files
from ..report.caffe_log import read_logs
from . import options, printing
from .options import option


def log(
    logs: Annotated[
        list[Path], Argument(help="A training's log; for a resumed one, its logs in order.")
    ],
    out: Annotated[
        Path | None, option("The CSV file; by default LOG.csv. The plot goes beside it.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Turn the log of a training into a CSV file and a plot."""
    from ..report.log_figures import log_png  # matplotlib is slow to import.

    table = out or Path(f"{logs[0]}.csv")
    if table.suffix.lower() != ".csv":
        raise ShakeoutError(f"--out names the CSV file, so it must end in .csv: {table}")
    plot, history = table.with_suffix(".png"), read_logs(logs)
    for path in (table, plot):
        if path.exists() and any(map(path.samefile, logs)):
            raise ShakeoutError(f"{path} is one of the logs: use another --out")
    write_new_files({table: history.csv(), plot: log_png(logs[0].name, history)}, overwrite)
    if history.superseded:
        print(f"Rows left out, because a resumed run went back before them: {history.superseded}")
    printing.print_written([table, plot])
