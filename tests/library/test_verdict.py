"""What must not be verified, and what must be said instead."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import ridgeid
from ridgeid.backend import NUMPY
from ridgeid.job import Job
from ridgeid.pool import LocalPool, Worker
from ridgeid.probe import probe
from ridgeid.region import Region
from ridgeid.verdict import verify
from tests.library.judge import Meter, general

NET, INNER, OUTER = general(8, 10), general(8, 10, outputs=5), general(5, 6)
NOISE = np.random.default_rng(0)
IMPOSTORS = {
    "two layers": (lambda x: OUTER(INNER(x) / 3), "deeper than one hidden layer"),
    "radial": (lambda x: np.exp(-(x**2).sum(axis=1) / 20), "deeper than one hidden layer"),
    "faint bump": (lambda x: NET(x) + 1e-4 * np.exp(-(x**2).sum(axis=1) / 20), "larger tolerance"),
    "noise": (lambda x: NOISE.standard_normal(len(x)), "noise in the answers"),
    "arctan": (lambda x: np.arctan(x @ NET.weights.T + NET.biases).sum(axis=1), "activation"),
    "sigmoid link": (lambda x: special.expit(NET(x)), 'link="sigmoid"'),
    "softmax link": (lambda x: special.softmax(INNER(x), axis=1), 'link="softmax"'),
    "labels": (lambda x: NET(x) > 0, "labels"),
}


@pytest.mark.parametrize("name", IMPOSTORS)
def test_a_black_box_outside_the_model_is_refused_early_with_the_likely_reason(name):
    function, reason = IMPOSTORS[name]
    result = ridgeid.identify(function, 8)
    assert not result.verified
    assert reason in result.message
    assert result.queries < 30_000


def test_a_looser_tolerance_accepts_the_network_under_a_faint_bump():
    result = ridgeid.identify(IMPOSTORS["faint bump"][0], 8, tolerance=1e-3)
    assert result.verified
    assert result.neurons == 10


def test_a_wrong_link_or_activation_is_named():
    assert "the link is not softmax" in ridgeid.identify(INNER, 8, link="softmax").message
    assert "gelu" in ridgeid.identify(NET, 8, activation="gelu").message


def verdict_on(black_box, student, bounds=None):
    job = Job(LocalPool(Worker(black_box, NUMPY)), ridgeid.Options(bounds=bounds), None, None)
    survey = probe(job, Region.within(student.inputs, bounds))
    return verify(job, survey, replace(student, weights=student.weights * survey.region.scale))


@pytest.mark.parametrize(
    ("flaw", "bounds"),
    [
        (lambda x: 1e-3 * np.exp(-20 * (x**2).sum(axis=1)), None),
        (lambda x: 1e-3 * np.tanh(x[:, 0] - 25) + 1e-3, None),
        (lambda x: 1e-3 * (x.min(axis=1) > 0.9), (-1, 1)),
        (lambda x: NOISE.normal(0, 1e-5, len(x)) + 1e-4 * np.sin(x[:, 0]), None),
    ],
    ids=["at the origin", "far out", "in one corner", "ten times the noise"],
)
def test_the_check_finds_a_small_flaw_wherever_it_lies(flaw, bounds):
    assert verdict_on(NET, NET, bounds).verified
    assert not verdict_on(lambda x: NET(x) + flaw(x), NET, bounds).verified


@given(st.floats(0, 4.2), st.sampled_from(["identity", "sigmoid"]), st.booleans())
@settings(max_examples=40, deadline=None, derandomize=True)
def test_the_budget_is_never_exceeded(digits, link, single):
    teacher, budget = replace(general(12, 8), link=link), round(10**digits)
    meter = Meter(lambda x: teacher(x).astype(np.float32 if single else float))
    result = ridgeid.identify(meter, 12, link=link, max_queries=budget)
    assert result.queries == meter.rows <= budget
    assert result.verified or "max_queries" in result.message


def test_a_run_that_stops_early_returns_its_best_network():
    teacher = general(12, 20)
    needed = ridgeid.identify(teacher, 12).queries
    result = ridgeid.identify(teacher, 12, max_queries=needed - 100)
    assert not result.verified
    assert "20 neurons" in result.message
    assert ridgeid.score(teacher, result.network).weight_error < 1e-5


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda x: np.where(x[:, 0] > 1, np.nan, 0), "answered nan"),
        (lambda x: np.full(len(x), np.inf), "answered inf"),
        (lambda x: x[:-1, 0], "gave shape"),
        (lambda x: x[:, :, None], "gave shape"),
        (lambda x: ["cat"] * len(x), "not real numbers"),
    ],
)
def test_a_broken_answer_raises_and_shows_the_query(function, complaint):
    with pytest.raises(ridgeid.BlackBoxError, match=rf"{complaint}.* x = \[ ?-?\d"):
        ridgeid.identify(function, 3)


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"inputs": 0}, "inputs"),
        ({"inputs": 2.5}, "inputs"),
        ({"f": 3}, "f"),
        ({"neurons": -1}, "neurons"),
        ({"activation": "sin"}, "activation"),
        ({"bounds": (1, 0)}, "bounds"),
        ({"bounds": ([0, 0], [1, 1])}, "bounds"),
        ({"bounds": (0, np.inf)}, "bounds"),
        ({"tolerance": np.nan}, "tolerance"),
        ({"method": "paper"}, "neurons"),
        ({"nuerons": 3}, "nuerons"),
    ],
)
def test_a_bad_argument_is_named(arguments, field):
    with pytest.raises(ridgeid.InvalidArgumentError) as caught:
        ridgeid.identify(**{"f": NET, "inputs": 8} | arguments)
    assert caught.value.field == field
