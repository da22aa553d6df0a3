"""Dense layers on activations and gradients that are mostly zero, against NumPy in float64."""

import caffe
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.building import GAUSSIAN, assert_close, dense, inputs, layer, open_net, thinned

pytestmark = pytest.mark.cpu
densities = st.sampled_from([0, 0.02, 0.15, 1])


@given(
    st.tuples(st.integers(64, 140), st.integers(300, 1100), st.integers(300, 1100)),
    st.tuples(densities, densities),
    st.booleans(),
    st.sampled_from([caffe.TRAIN, caffe.TEST]),
    st.integers(1, 3),
)
def test_all_three_products(sizes, density, transpose, phase, threads):
    caffe.set_num_threads(threads)
    (rows, columns, outputs), random = sizes, np.random.default_rng(0)
    body = f"num_output: {outputs} transpose: {int(transpose)} bias_term: false {GAUSSIAN}"
    text = layer("y", "InnerProduct", "x", f"inner_product_param {{ {body} }}")
    net = open_net(inputs(x=(rows, columns)) + text, phase)
    weights = net.params["y"][0]
    w = (weights.data if transpose else weights.data.T).astype(float)
    total = np.zeros_like(w)
    net.clear_param_diffs()
    for x_density, dy_density in (density, density[::-1]):  # The second pass accumulates.
        x, dy = thinned(random, sizes[:2], x_density), thinned(random, sizes[::2], dy_density)
        assert_close(net.forward(x=x)["y"], x @ w)
        assert_close(net.backward(y=dy)["x"], dy @ w.T)
        total += x.T.astype(float) @ dy
    assert_close(weights.diff if transpose else weights.diff.T, total)


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_a_broken_weight_shows_even_on_an_input_that_is_always_zero(fault):
    net = open_net(inputs(x=(100, 500)) + dense("y", "x", 1000))
    x = thinned(np.random.default_rng(0), (100, 500), 0.05)
    x[:, 7] = 0
    healthy = net.forward(x=x)["y"].copy()
    weights = net.params["y"][0]
    before, weights.data[999, 7] = weights.data[999, 7], fault
    assert (np.isnan(net.forward(x=x)["y"]) == (np.arange(1000) == 999)).all()
    weights.data[999, 7] = before
    assert (net.forward(x=x)["y"] == healthy).all()
