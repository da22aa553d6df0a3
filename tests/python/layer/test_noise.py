import caffe
import numpy as np
import pytest

from support.building import assert_close, dense, inputs, layer, open_net


def shakeout(tau, c, outputs=4):
    return dense(
        "y",
        "x",
        outputs,
        "Shakeout",
        f"shakeout_param {{ dropout_ratio: {tau} shakeout_scale: {c} }}",
    )


def masks(tau, passes, rows=3000, units=32):
    """Read through identity weights."""
    net = open_net(inputs(x=(rows, units)) + shakeout(tau, 0, units))
    net.params["y"][0].data[...], net.params["y"][1].data[...] = np.eye(units), 0
    net.blobs["x"].data[...] = 1
    return np.array([net.forward()["y"] != 0 for _ in range(passes)])


@pytest.mark.parametrize("tau", [0.02, 0.5, 0.9])
def test_masks_have_the_rate_and_are_independent(tau):
    kept = masks(tau, 4)
    assert abs(kept.mean() - (1 - tau)) < 4 * np.sqrt(tau * (1 - tau) / kept.size)
    centred = (kept - (1 - tau)) / np.sqrt(tau * (1 - tau))
    for axis, lag in [(0, 1), (1, 1), (2, 1), (2, 2), (2, 3), (2, 4)]:  # Passes, examples, units.
        assert abs((centred * np.roll(centred, lag, axis)).mean()) < 4 / np.sqrt(kept.size)


def test_one_seed_gives_the_same_masks_at_any_thread_count():
    drawn = []
    for threads in (1, 2, 5):
        caffe.set_num_threads(threads)
        drawn.append(masks(0.5, 2, rows=3001, units=33))
    assert (drawn[0] == drawn[1]).all()
    assert (drawn[0] == drawn[2]).all()


def test_mean_is_the_test_output_and_variance_the_papers():
    tau, c, samples = 0.3, 0.4, 200_000
    text = inputs(x=(samples, 12)) + shakeout(tau, c)
    x = np.random.default_rng(0).standard_normal(12).astype(np.float32)
    batch = np.tile(x, (samples, 1))
    net = open_net(text)
    noisy = net.forward(x=batch)["y"].astype(float)
    plain = open_net(text, caffe.TEST).forward(x=batch)["y"][0]
    variance = tau / (1 - tau) * (np.abs(net.params["y"][0].data) + c) ** 2 @ x**2
    assert (np.abs(noisy.mean(0) - plain) < 4 * np.sqrt(variance / samples)).all()
    np.testing.assert_allclose(noisy.var(0), variance, rtol=0.015)


@pytest.mark.parametrize(
    ("noisy", "phase", "equivalent"),
    [
        (
            shakeout(0.4, 0),
            caffe.TRAIN,
            layer("d", "Dropout", "x", "dropout_param { dropout_ratio: 0.4 }") + dense("y", "d", 4),
        ),
        (shakeout(0, 2), caffe.TRAIN, dense("y", "x", 4)),
        (shakeout(0.4, 2), caffe.TEST, dense("y", "x", 4)),
    ],
    ids=["c = 0 is Dropout", "tau = 0 is the plain layer", "so is the TEST phase"],
)
def test_special_cases(noisy, phase, equivalent):
    random = np.random.default_rng(0)
    x, dy = random.standard_normal((9, 30)), random.standard_normal((9, 4))
    results = []
    for text in (noisy, equivalent):
        net = open_net(inputs(x=x.shape) + text, phase)
        top = net.forward(x=x)["y"].copy()
        results.append([top, net.backward(y=dy)["x"], *(blob.diff for blob in net.params["y"])])
    for ours, theirs in zip(*results, strict=True):
        assert_close(ours, theirs, 1e-6)
