"""Builds a Shakeout net with NetSpec, and steps its solver by hand on the built-in digits."""

import tempfile
from pathlib import Path

import caffe
import numpy as np
from caffe import layers
from caffe.proto import caffe_pb2

import shakeout

BATCH = 100
XAVIER = {"type": "xavier"}


def solver_text() -> str:
    net = caffe.NetSpec()
    net.data, net.label = layers.Input(
        shape=[{"dim": [BATCH, 1, 28, 28]}, {"dim": [BATCH]}], ntop=2
    )
    net.hidden = layers.InnerProduct(net.data, num_output=512, weight_filler=XAVIER)
    net.relu = layers.ReLU(net.hidden, in_place=True)
    net.scores = layers.Shakeout(
        net.relu,
        dropout_ratio=0.5,
        shakeout_scale=0.05,
        inner_product_param={"num_output": 10, "weight_filler": XAVIER},
    )
    net.loss = layers.SoftmaxWithLoss(net.scores, net.label)
    solver = caffe_pb2.SolverParameter(
        net_param=net.to_proto(), base_lr=0.05, momentum=0.9, lr_policy="fixed", random_seed=1,
        # A test net that the solver never runs by itself. It shares the weights, without noise.
        test_iter=[1], test_interval=10**9, test_initialization=False,
    )  # fmt: skip
    return str(solver)


def main() -> None:
    caffe.init_log(2)  # Errors only.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "solver.prototxt")
        path.write_text(solver_text())
        solver = caffe.get_solver(path)

    digits, random = shakeout.load_dataset("digits"), np.random.default_rng(0)
    validation = digits.validation
    for epoch in range(1, 11):
        for batch in random.permutation(len(digits.train)).reshape(-1, BATCH):
            solver.net.blobs["data"].data[...] = digits.train.images[batch] / 255
            solver.net.blobs["label"].data[...] = digits.train.labels[batch]
            solver.step(1)

        test_net, wrong = solver.test_nets[0], 0
        for batch in np.arange(len(validation)).reshape(-1, BATCH):
            test_net.blobs["data"].data[...] = validation.images[batch] / 255
            scores = test_net.forward(end="scores")["scores"]
            wrong += int((scores.argmax(axis=1) != validation.labels[batch]).sum())
        print(f"epoch {epoch}: validation error {100 * wrong / len(validation):.1f}%")


if __name__ == "__main__":
    main()
