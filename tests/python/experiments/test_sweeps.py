import contextlib
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import caffe
import psutil
import pytest
from distributed import Client

from shakeout import ShakeoutError, Sweeper, describe_run
from shakeout.training.estimate import step_seconds
from shakeout.training.model import Model
from support.building import command, weights, write
from support.tables import flowers


def specs(count, iterations):
    return [
        describe_run(data=flowers(), widths=[64], iterations=iterations, seed=seed)
        for seed in range(count)
    ]


def results(records):
    return [record.model_dump(exclude={"seconds"}) for record in records]


def wait_for(find):
    deadline = time.monotonic() + 120
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def writer_of_a_log(processes):
    for process in processes:
        with contextlib.suppress(psutil.Error):
            if any(file.path.endswith("caffe.log") for file in process.open_files()):
                return process
    return None


def test_killed_worker_loses_no_run():
    runs = specs(4, 4000)
    killer = threading.Thread(
        target=lambda: wait_for(lambda: writer_of_a_log(psutil.Process().children())).kill()
    )
    killer.start()
    disturbed = Sweeper("disturbed", jobs=2).run(runs)
    killer.join()
    assert results(disturbed) == results(Sweeper("calm", jobs=1).run(runs))


def test_failed_run_costs_only_itself_and_weights_are_kept_only_when_wanted():
    runs, sweeper = specs(3, 10), Sweeper("runs", jobs=1)
    stray = write(sweeper.folder_of(runs[0]) / "mine.txt", "")
    with pytest.raises(ShakeoutError, match="1 of 3 runs failed"):
        sweeper.run(runs)
    estimate = sweeper.estimate(runs)
    assert (estimate.runs, estimate.finished) == (3, 2)
    assert estimate.seconds > 0
    stray.unlink()
    sweeper.run(runs)
    assert not list(Path().rglob("*.caffemodel"))
    sweeper.run(runs[:1], keep_weights=True)
    assert len(list(Path().glob("runs/*/*.caffemodel"))) == 1


@pytest.mark.parametrize(("data", "density"), [("mnist", 0.19), ("cifar10", 1)])
def test_the_estimate_times_no_more_zeros_than_a_real_step_has(data, density, monkeypatch):
    solvers, get_solver = [], caffe.get_solver
    monkeypatch.setattr(
        caffe, "get_solver", lambda path: solvers.append(get_solver(path)) or solvers[0]
    )
    spec = describe_run("fc4096", data=data)
    step_seconds.__wrapped__(spec.net, spec.data, 50, "cpu")
    blobs = solvers[0].net.blobs
    assert (blobs["data"].data != 0).mean() == pytest.approx(density, abs=0.03)
    assert blobs["fc2"].diff.all()


def test_dask_with_a_worker_killed_midway_equals_the_local_sweep(tmp_path):
    loopback = (
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        tmp_path / "scheduler.json",
    )
    with contextlib.ExitStack() as stack:

        def start(name, *arguments):
            folder = tmp_path / name
            folder.mkdir()
            environment = os.environ | {"SHAKEOUT_CACHE": str(folder), "TMPDIR": str(folder)}
            process = subprocess.Popen(
                command("dask", *arguments, *loopback), cwd=folder, env=environment
            )
            stack.callback(process.wait)
            stack.callback(process.send_signal, signal.SIGKILL)
            return psutil.Process(process.pid)

        start("scheduler", "scheduler", "--port", 0)
        workers = [
            start(name, "worker", "--no-nanny", "--nthreads", 2) for name in ("first", "second")
        ]
        with Client(scheduler_file=tmp_path / "scheduler.json", timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        runs, remote = specs(8, 3000), Sweeper("remote", scheduler=address)
        killer = threading.Thread(target=lambda: wait_for(lambda: writer_of_a_log(workers)).kill())
        killer.start()
        records = remote.run(runs, keep_weights=True)
        killer.join()
        assert [worker.status() == psutil.STATUS_ZOMBIE for worker in workers].count(True) == 1

    local = Sweeper("local")
    assert results(records) == results(local.run(runs, keep_weights=True))
    nets = [Model.of_run(sweeper.folder_of(runs[0])).net for sweeper in (remote, local)]
    assert (weights(nets[0]) == weights(nets[1])).all()
