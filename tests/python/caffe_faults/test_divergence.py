from pathlib import Path

import caffe
import numpy as np
import pytest

from support.building import (
    classifier,
    data_layer,
    dense,
    inputs,
    layer,
    make_lmdb,
    open_net,
    run,
    solver_file,
    weights,
)


@pytest.mark.parametrize("top_k", [1, 2])
@pytest.mark.parametrize("where", [0, 1, 2, slice(None)])
def test_nan_among_an_examples_scores_counts_as_wrong(where, top_k):
    body = f"accuracy_param {{ top_k: {top_k} }}"
    net = open_net(
        inputs(scores=(2, 3), label=(2,)) + layer("right", "Accuracy", "scores label", body)
    )
    scores = np.array([[0, 9, 0], [0, 9, 0]], np.float32)
    scores[0, where] = np.nan
    assert net.forward(scores=scores, label=np.ones(2))["right"] == 0.5


@pytest.mark.parametrize("engine", ["DEFAULT", "CAFFE"])
@pytest.mark.parametrize(
    ("kind", "bottoms", "body"),
    [
        ("ReLU", "x", ""),
        ("TanH", "x", ""),
        ("Sigmoid", "x", ""),
        ("Softmax", "x", "softmax_param { axis: 3 }"),
        ("Clip", "x", "clip_param { min: 0 max: 1 }"),
        ("Pooling", "x", "pooling_param { kernel_size: 2 }"),
        ("Eltwise", "x other", "eltwise_param { operation: MAX }"),
        ("Eltwise", "other other x", "eltwise_param { operation: MAX }"),
        ("HingeLoss", "x label", ""),
    ],
)
def test_no_layer_hides_nan_from_the_loss(kind, bottoms, body, engine):
    caffe.set_engine(engine)
    net = open_net(
        inputs(x=(1, 2, 2, 2), other=(1, 2, 2, 2), label=(1,)) + layer("y", kind, bottoms, body)
    )
    for place in range(4):
        net.blobs["x"].data[...] = 1
        net.blobs["x"].data.flat[place] = np.nan
        assert np.isnan(net.forward()["y"]).any()


def test_non_finite_loss_names_the_iteration_and_leaves_the_weights():
    text = inputs(x=(2, 3), t=(2, 1)) + dense("y", "x", 1) + layer("loss", "EuclideanLoss", "y t")
    solver = caffe.get_solver(solver_file(text))
    solver.step(7)
    before = weights(solver.net)
    solver.net.blobs["x"].data[0, 0] = np.inf
    with pytest.raises(caffe.DivergenceError, match="iteration 7"):
        solver.step(1)
    assert (weights(solver.net) == before).all()


@pytest.mark.parametrize("snapshot", [0, 1])
def test_weights_ruined_by_the_last_update_are_not_saved(snapshot):
    text = classifier(data_layer(make_lmdb()))
    solver = caffe.get_solver(
        solver_file(text, base_lr=3e38, weight_decay=1e3, max_iter=1, snapshot=snapshot)
    )
    for save in (solver.solve, lambda: solver.net.save("run"), lambda: solver.net.save_hdf5("run")):
        with pytest.raises(caffe.DivergenceError, match="hidden"):
            save()
    assert not list(Path().glob("run*"))


def test_caffe_train_reports_divergence():
    path = solver_file(classifier(data_layer(make_lmdb())), base_lr=1e30)
    assert "diverged at iteration" in run("caffe", "train", "-solver", path, fails=True)
