import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNet

from shakeout import theory

taus, cs = st.floats(0, 0.9), st.floats(0, 2)


def problem(seed, features=6):
    random = np.random.default_rng(seed)
    return random.standard_normal(features) * (np.arange(features) != 2), random.standard_normal(
        (9, features)
    )


def test_enumeration_on_a_case_worked_by_hand():
    # The weight 2 becomes 5 or -1, so E[η²/2] is 6.5, against 2 without noise.
    assert theory.exact_penalty([2], [[1]], tau=0.5, c=1) == pytest.approx(4.5)


@given(st.integers(0, 99), taus, cs)
def test_exact_for_linear_regression(seed, tau, c):
    w, x = problem(seed)
    assert theory.penalty(w, x, tau, c) == pytest.approx(
        theory.exact_penalty(w, x, tau, c), abs=1e-9
    )


@given(st.integers(0, 99), taus, cs)
def test_it_is_dropouts_ridge_plus_a_lasso(seed, tau, c):
    w, x = problem(seed)
    ridge = tau / (1 - tau) / 2 * w @ np.diag(np.diag(x.T @ x)) @ w
    lasso = c * tau / (1 - tau) * np.abs(x**2 * w).sum()
    assert theory.penalty(w, x, tau, 0) == pytest.approx(ridge)
    assert theory.penalty(w, x, tau, c, constant=False) == pytest.approx(ridge + lasso)


@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_approximation_becomes_exact_as_the_noise_shrinks(family):
    w, x = problem(0)
    gaps = [
        abs(
            theory.penalty(s * w, x, 0.5, s, family)
            / theory.exact_penalty(s * w, x, 0.5, s, family)
            - 1
        )
        for s in (0.1, 0.01)
    ]
    assert gaps[1] < gaps[0] / 50 < 0.01


@pytest.mark.parametrize("family", theory.FAMILIES)
def test_real_layer_agrees_with_enumeration(family):
    w, x = problem(1)
    estimate, error = theory.sampled_penalty(w / 5, x, 0.3, 0.1, family)
    assert (
        abs(estimate - theory.exact_penalty(w / 5, x, 0.3, 0.1, family))
        < 4 * error
        < 0.15 * estimate
    )


@pytest.mark.parametrize("c", [0.01, 0.3, 1])
def test_fit_is_the_elastic_nets_on_features_of_one_scale(c):
    w, x = problem(2)
    x /= np.sqrt(np.mean(x**2, axis=0))
    odds = 0.2 / 0.8
    net = ElasticNet(odds * (1 + c), l1_ratio=c / (1 + c), fit_intercept=False, tol=1e-12).fit(
        x, x @ w
    )
    np.testing.assert_allclose(theory.fit_linear(x, x @ w, 0.2, c), net.coef_, atol=1e-6)
