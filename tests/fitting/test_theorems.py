"""A bound is given only where its theorem's conditions hold, and each check can fail."""

import math

import numpy as np
import pytest

import ridgeid
from benchmarks.fit_data import draw

LINEAR, RELU = draw("linear", 10, seed=0), draw("relu", 10, seed=0)
ROOT_LOG = math.sqrt(math.log(500))


def fit(x=LINEAR.x, y=LINEAR.y, **options):
    return ridgeid.fit(x, y, **{"activation": "linear", "penalty": 0.01, "restarts": 16, "holdout": 0} | options)


def unmet(result):
    return {condition.name for condition in result.conditions if not condition.holds}


def test_the_linear_bounds_are_the_papers():
    result, log = fit(norm_bound=4), math.log(500 * 110)
    oracle, heavy = ROOT_LOG**3 * math.sqrt(log / 500), ROOT_LOG**3 * log**2 / math.sqrt(500)
    found = [(each.theorem, each.excess_risk, each.probability, each.largest_constant) for each in result.bounds]
    expected = [
        (1, 0.05 * ROOT_LOG, 0.999, 0.01 / oracle),
        (2, 0.08 * ROOT_LOG + result.tau, 0.998, 0.01 / oracle),
        (4, 0.05 * ROOT_LOG, 0.998, 0.01 / heavy),
        (5, 0.05 * 4, 0.999, 0.01 / (4**3 * math.sqrt(log / 500))),
    ]
    np.testing.assert_allclose(found, expected)
    assert result.reasonable
    assert all(bound.assumed and "reasonable" in bound.checked for bound in result.bounds[:3])


def test_bounds_are_in_the_datas_units():
    small, large = (fit(y=unit * LINEAR.y, standardize=True, biases=True).bounds[0].excess_risk for unit in (1, 100))
    assert large == pytest.approx(1e4 * small)


def test_a_bound_that_the_zero_network_would_break_is_doubted():
    assert (fit().bounds[0].doubt is None, fit(penalty=0.2).bounds[0].doubt is None) == (False, True)


@pytest.mark.parametrize(
    ("changes", "failed", "theorems"),
    [
        ({"y": 10 * LINEAR.y}, {"reasonable"}, [5]),
        ({"y": 10 * LINEAR.y, "norm_bound": 3}, {"reasonable", "within q"}, []),
        ({"solver": "sgd", "y": LINEAR.y / 4, "penalty": 0.05, "start": "scaled-gaussian"}, {"stationary"}, [2]),
        ({"y": LINEAR.y + np.random.default_rng(0).standard_t(2, 500) / 10}, {"light tails"}, [4]),
        ({"x": LINEAR.x + 1}, {"centred inputs"}, []),
        ({"x": LINEAR.x + 1, "biases": True}, set(), [1, 2, 4, 5]),
        ({"x": LINEAR.x + LINEAR.x[:, :1] / 2}, {"uncorrelated inputs"}, []),
        ({"penalty": 0}, {"positive penalty", "stationary"}, []),
        ({"activation": "tanh"}, set(), []),
    ],
)
def test_a_failed_condition_withholds_the_bounds_that_need_it(changes, failed, theorems):
    result = fit(**changes)
    assert (unmet(result), [bound.theorem for bound in result.bounds]) == (failed, theorems)
    assert result.guarantee.startswith("Conditional" if theorems else "No bound")


@pytest.mark.parametrize(
    ("changes", "failed"),
    [
        ({}, set()),
        ({"neurons": 8}, {"square first layer"}),
        ({"biases": True}, {"no biases"}),
        ({"y": np.abs(RELU.x[:, 0]) / 2 + RELU.x[:, 1].clip(0) / 2}, {"orthogonal rows"}),
    ],
)
def test_theorem_3(changes, failed):
    result = fit(**{"x": RELU.x, "y": RELU.y, "activation": "relu"} | changes)
    assert unmet(result) == failed
    assert [(bound.theorem, bound.excess_risk) for bound in result.bounds] == [(3, 0.05 * ROOT_LOG)] * (not failed)
