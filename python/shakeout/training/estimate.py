"""How long a run will take, from a few steps of its net on made-up data."""

import os
import tempfile
import time
from functools import cache
from pathlib import Path

import caffe
from caffe.proto import caffe_pb2

from ..description import DataSpec, NetChoice, Regulariser, RunSpec
from ..nets import NetPlan, architecture_of
from .devices import running_on
from .loop import CURVE_EXAMPLES, CURVE_POINTS

TIMED_STEPS = 8
FORWARD_SHARE = 0.4  # Of a step's time.


@cache
def step_seconds(net: NetChoice, data: DataSpec, batch_size: int, device: str) -> float:
    plan = NetPlan(architecture_of(net), Regulariser(method="bp"), data)
    solver = caffe_pb2.SolverParameter(net_param=plan.deploy_net(), lr_policy="fixed", base_lr=0)
    solver.net_param.layer[0].input_param.shape[0].dim[0] = batch_size
    solver.net_param.layer[-1].loss_weight.append(1)
    threads = caffe.num_threads()
    with running_on(device), caffe.log_to(os.devnull), tempfile.TemporaryDirectory() as folder:
        Path(folder, "solver").write_text(str(solver), encoding="utf-8")
        caffe.set_num_threads(1)
        try:
            running = caffe.get_solver(Path(folder, "solver"))
            running.step(2)
            caffe.synchronize()
            began = time.perf_counter()
            running.step(TIMED_STEPS)
            caffe.synchronize()
            return (time.perf_counter() - began) / TIMED_STEPS
        finally:
            caffe.set_num_threads(threads)


def run_seconds(spec: RunSpec, device: str) -> float:
    data, schedule = spec.data, spec.schedule
    scored = CURVE_POINTS * min(CURVE_EXAMPLES, data.validation_size) + data.validation_size
    scored += data.test_size * spec.score_test
    steps = schedule.iterations + FORWARD_SHARE * scored / schedule.batch_size
    return steps * step_seconds(spec.net, data, schedule.batch_size, device)
