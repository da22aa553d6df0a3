"""Many runs, side by side in local processes."""

from collections.abc import Sequence
from concurrent.futures import as_completed
from pathlib import Path

import caffe
import loky

from ..data import load_dataset
from ..data.sources import data_folder
from ..errors import ShakeoutError
from ..files import StrPath
from ..progress import progress_bar
from ..record import RECORD_FILE, RunRecord, RunSpec, read_record
from .run import train


def sweep(
    specs: Sequence[RunSpec],
    out: StrPath,
    *,
    data_dir: StrPath | None = None,
    keep_weights: bool = True,
    jobs: int | None = None,
    progress: str | None = None,
) -> list[RunRecord]:
    """The records, in the order of `specs`. Runs already finished under `out` are not repeated.

    `jobs` is how many runs train at once, and `progress` the title of a progress bar.
    """
    if jobs is not None and jobs < 1:
        raise ShakeoutError("jobs must be at least 1")
    folders = {spec: Path(out, spec.name).absolute() for spec in specs}
    waiting = [spec for spec, folder in folders.items() if not (folder / RECORD_FILE).exists()]
    if waiting:
        for name in {spec.data for spec in waiting}:
            load_dataset(name, data_dir)  # Download once, and refuse bad files before any worker.
        cores = min(loky.cpu_count(), caffe.num_threads())
        workers = min(jobs or cores, len(waiting))
        threads = max(1, cores // workers)
        with progress_bar(progress or "", len(waiting), progress is not None) as report:
            pool = loky.ProcessPoolExecutor(workers, env={"OMP_NUM_THREADS": str(threads)})
            try:
                futures = [
                    pool.submit(
                        train,
                        spec,
                        folders[spec],
                        data_dir=data_folder(data_dir),
                        keep_weights=keep_weights,
                    )
                    for spec in waiting
                ]
                for done, future in enumerate(as_completed(futures), start=1):
                    future.result()
                    report(done)
            finally:
                pool.shutdown(kill_workers=True)
    return [read_record(folders[spec]) for spec in specs]
