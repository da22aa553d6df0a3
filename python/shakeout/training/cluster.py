"""Runs on a Dask cluster. Its workers share no disk with the client: data and results travel."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import caffe
from distributed import Client, as_completed
from threadpoolctl import threadpool_limits

from ..data import Dataset, dataset_of
from ..description import RunSpec
from ..errors import ShakeoutError
from ..files import write_file
from ..record import DEPLOY_FILE, RECORD_FILE, WEIGHTS_FILE
from .devices import running_on
from .run import SPEC_FILE, train_on
from .workers import Job

# The record comes last: it marks the run as finished.
RETURNED_FILES = (SPEC_FILE, DEPLOY_FILE, WEIGHTS_FILE, "caffe.log", RECORD_FILE)
CONNECT_SECONDS = 10


def train_remotely(
    dataset: Dataset, spec: RunSpec, keep_weights: bool, device: str
) -> dict[str, bytes]:
    caffe.set_num_threads(1)
    threadpool_limits(1)
    with running_on(device), tempfile.TemporaryDirectory() as folder:
        train_on(dataset, spec, Path(folder), keep_weights)
        paths = (Path(folder, name) for name in RETURNED_FILES)
        return {path.name: path.read_bytes() for path in paths if path.exists()}


def run_on_dask(jobs: Sequence[Job], scheduler: str) -> Iterator[tuple[Job, BaseException | None]]:
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ShakeoutError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        # As a task, not scattered, so that the scheduler can replace it when its holders die.
        datasets = {
            data: client.submit(identity, dataset_of(data, jobs[0].data_dir), pure=False)
            for data in {job.spec.data for job in jobs}
        }
        pending = {
            client.submit(
                train_remotely,
                datasets[job.spec.data],
                job.spec,
                job.keep_weights,
                job.device,
                pure=False,
            ): job
            for job in jobs
        }
        for future in as_completed(list(pending), loop=client.loop):
            job = pending.pop(future)
            try:
                files = future.result()
            except Exception as error:
                yield job, error
                continue
            for name in filter(files.__contains__, RETURNED_FILES):
                write_file(job.folder / name, files[name])
            yield job, None


def identity(dataset: Dataset) -> Dataset:
    return dataset
