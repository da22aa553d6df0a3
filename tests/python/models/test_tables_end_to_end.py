"""From a messy table to its answers, through predict, prune and ONNX."""

import io
import os
from pathlib import Path

import caffe
import numpy as np
import onnxruntime
import pandas
import pytest
from sklearn.metrics import root_mean_squared_error

from shakeout import ShakeoutError, describe_run, evaluate, export, predict, prune, train
from support.building import dense, inputs, open_net, run, weights
from support.tables import flowers, orders


def trained(label, **choices):
    other = {"late": "days", "days": "late"}[label]
    return train(
        describe_run(
            data=orders(300).replace("sea", "sea  "), label=label, ignore=other, **choices
        ),
        "run",
    )


def new_orders():
    frame = orders(40, seed=1).set_axis(range(100, 140))
    frame.loc[100:104, "carrier"] = ["barge", "RAIL", "n/a", "sea  ", " air"]
    return frame[frame.columns[::-1]]


@pytest.mark.parametrize(("label", "balanced"), [("late", False), ("late", True), ("days", False)])
def test_frame_file_and_onnx_give_the_same_answers(label, balanced):
    trained(label, balanced=balanced, iterations=100)
    new = new_orders()
    new.to_csv("new.csv", index=False)
    expected = predict("run", new).outputs
    np.testing.assert_allclose(predict("run", "new.csv").outputs, expected, rtol=1e-6)
    session = onnxruntime.InferenceSession(*export("run", "model.onnx"))
    assert [each.name for each in session.get_inputs()] == [
        "carrier",
        "weight",
        "express",
        "placed",
    ]
    feed = {name: new[name].to_numpy(float) for name in ("weight", "placed")}
    feed |= {name: np.array(list(map(str, new[name]))) for name in ("carrier", "express")}
    np.testing.assert_allclose(session.run(None, feed)[0], expected, rtol=1e-5, atol=1e-6)


def test_onnx_of_arrays_takes_a_matrix_with_gaps():
    x, y = flowers()
    x[::7, 1] = np.nan
    train(describe_run(data=(x, y), iterations=50), "run")
    (found,) = onnxruntime.InferenceSession(*export("run", out="m.onnx")).run(None, {"data": x})
    np.testing.assert_allclose(found, predict("run", x).probabilities, atol=1e-5)


def test_regression_answers_in_the_labels_units(caplog):
    record, new = trained("days"), new_orders()
    assert record.test_error < orders()["days"].std() / 2
    prediction = predict("run", new)
    assert "absent in training: carrier (1)" in caplog.text
    score = evaluate("run", data=new)
    assert score.error == pytest.approx(root_mean_squared_error(new["days"], prediction.labels))
    assert prediction.to_frame().index.equals(new.index)
    written = pandas.read_csv(io.StringIO(prediction.csv()))["prediction"]
    np.testing.assert_allclose(written, prediction.labels, rtol=1e-7)
    assert predict("run", new, samples=9).to_frame()["std"].min() > 0


@pytest.mark.parametrize(
    "names", [[3, 10, -1], [0.5, 1.0, 2.5], ["+", "-", "1_1"], [True, False, True]]
)
def test_labels_come_back_as_they_were_given(names):
    frame = pandas.DataFrame(flowers()[0]).assign(label=names * 30)
    train(describe_run(data=frame, iterations=200), "run")
    prediction = predict("run", frame[:3])
    assert [(x, type(x)) for x in prediction.labels] == [(x, type(x)) for x in names]
    assert [line.split(",")[1] for line in prediction.csv().split()[1:]] == list(map(str, names))


def test_pruning_is_judged_on_rows_that_the_judge_never_learnt_and_can_be_repeated():
    record = trained("late", iterations=100)
    pruning = prune("run", "ninety", sparsity=0.9)
    assert pruning.curve[0] == record.validation_error
    assert evaluate("ninety", "validation").error == pruning.curve[0.9]
    assert prune("ninety", "again", sparsity=0.5).record.pruned_to == 0.9
    assert pruning.to_frame().shape == (17, 2)
    results = (record, pruning, evaluate("run"), predict("ninety", orders()))
    assert all(len(repr(result)) < 130 for result in results)


def test_predict_leaves_the_callers_random_stream_alone():
    trained("late", iterations=5)
    text = inputs(x=(1, 3)) + dense("w", "x", 3)
    expected = weights(open_net(text, seed=5))
    caffe.set_random_seed(5)
    first, second = (predict("run", orders(5), samples=3, seed=1).outputs for _ in range(2))
    assert (weights(caffe.Net("net.prototxt", caffe.TRAIN)) == expected).all()
    assert (first == second).all()


def test_new_rows_that_do_not_fit_are_named():
    trained("late", iterations=5)
    with pytest.raises(ShakeoutError, match="row 101, column 'weight': 'heavy'"):
        predict("run", new_orders().assign(weight=[1, "heavy"] * 20))
    with pytest.raises(ShakeoutError, match="has categories"):
        predict("run", np.zeros((2, 4)))


def test_terminal_without_greek(monkeypatch):
    monkeypatch.setitem(os.environ, "PYTHONIOENCODING", "ascii")
    assert "tau = 0.5" in run(
        "shakeout", "train", "--net", "mlp", "--iterations", 1, "--out", "run"
    )
    assert Path("run/record.json").is_file()
