from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeid import Options, Teacher, pipeline
from ridgeid.backend import NUMPY
from ridgeid.gate import BudgetSpentError, Gate, ShardLostError
from ridgeid.journal import Journal
from ridgeid.pool import LocalPool, Worker

TEACHER = Teacher(10, 20, family="general").build()


class CrashError(Exception):
    pass


class Meter:
    """A metered black box that brings the job down once it has evaluated so many rows."""

    def __init__(self, function=TEACHER, crash_after=np.inf):
        self.function, self.crash_after = function, crash_after
        self.evaluated_rows, self.spare_rows = 0, np.inf

    def __call__(self, points):
        self.evaluated_rows += len(points)
        if self.evaluated_rows >= self.crash_after:
            self.crash_after = np.inf
            raise CrashError
        return self.function(points)


class Shelf:
    """Keeps the pages that were flushed, and as a crash would, no others."""

    def __init__(self):
        self.pages = []

    def open(self):
        self.journal = Journal(self.pages, self.flush)
        return self.journal

    def flush(self):
        if page := self.journal.take_page():
            self.pages.append(page)


def identify(meter, shelf, **options):
    result = pipeline.run(LocalPool(Worker(meter, NUMPY)), 10, Options(**options), journal=shelf.open())
    shelf.flush()
    return result


def gate(black_box, shelf, pool=LocalPool, **options):
    return Gate(pool(Worker(black_box, NUMPY)), Options(**options), lambda: None, shelf.open())


@pytest.fixture(scope="module")
def undisturbed():
    return identify(Meter(), Shelf())


@settings(max_examples=6, deadline=None, derandomize=True)
@given(share=st.floats(0.01, 1))
def test_a_crash_anywhere_costs_one_piece(undisturbed, share):
    meter, shelf = Meter(crash_after=share * undisturbed.queries), Shelf()
    with pytest.raises(CrashError):
        identify(meter, shelf)
    result = identify(meter, shelf)
    assert result.verified
    assert result.queries == meter.evaluated_rows == sum(stage.queries for stage in result.stages)
    assert undisturbed.queries < result.queries <= 1.1 * undisturbed.queries
    np.testing.assert_allclose(result.network.weights, undisturbed.network.weights, atol=1e-9)


def test_a_larger_budget_goes_on_where_the_first_ran_out(undisturbed):
    meter, shelf = Meter(), Shelf()
    assert not identify(meter, shelf, max_queries=int(0.8 * undisturbed.queries)).verified
    assert meter.evaluated_rows > undisturbed.queries / 3
    result = identify(meter, shelf)
    assert result.verified
    assert result.queries == meter.evaluated_rows == undisturbed.queries


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_the_hyperplane_route_resumes_after_a_crash_and_a_spent_budget(activation):
    teacher, route = Teacher(10, 300, activation, family="general").build(), {"method": "hyperplanes"}
    needed = identify(Meter(teacher), Shelf(), **route).queries
    meter, shelf = Meter(teacher, crash_after=0.4 * needed), Shelf()
    with pytest.raises(CrashError):
        identify(meter, shelf, **route)
    assert 0 < identify(meter, shelf, max_queries=int(0.8 * needed), **route).neurons < teacher.neurons
    result = identify(meter, shelf, **route)
    assert result.verified
    assert result.queries == meter.evaluated_rows <= 1.1 * needed


def test_a_replay_asks_nothing_though_the_workers_round_differently():
    class Rounding(LocalPool):
        def map(self, task, shared, shards):
            for outcome in super().map(task, shared, shards):
                if hasattr(outcome, "network"):
                    network = replace(outcome.network, weights=outcome.network.weights * (1 + 1e-13))
                    outcome = replace(outcome, network=network)
                yield outcome

    meter, shelf = Meter(lambda points: TEACHER(points).round(6)), Shelf()
    first = identify(meter, shelf)
    again = pipeline.run(Rounding(Worker(meter, NUMPY)), 10, Options(), journal=shelf.open())
    assert again.verified
    assert not np.array_equal(again.network.weights, first.network.weights)
    assert again.queries == first.queries == meter.evaluated_rows


def test_a_point_that_differs_in_one_bit_is_asked_anew_and_both_are_counted():
    shelf, points = Shelf(), np.ones((5, 2))
    gate(lambda x: x[:, 0], shelf).ask(points)
    shelf.flush()
    points[3, 0] = np.nextafter(1, 2)
    replay = gate(lambda x: x[:, 0], shelf)
    assert replay.ask(points)[:, 0].tolist() == points[:, 0].tolist()
    assert replay.queries == 10


def test_the_same_points_asked_twice_keep_their_own_noise():
    rng, shelf, points = np.random.default_rng(0), Shelf(), np.ones((5, 2))
    runs = []
    for _ in range(2):
        noisy = gate(lambda x: rng.random(len(x)), shelf)
        runs.append([noisy.ask(points).tolist(), noisy.ask(points).tolist()])
        shelf.flush()
    assert runs[0] == runs[1]
    assert runs[0][0] != runs[0][1]


def test_settling_takes_back_rounding_and_nothing_more():
    shelf, array = Shelf(), np.arange(6.0).reshape(2, 3)
    shelf.open().settle(array)
    shelf.flush()
    assert np.array_equal(shelf.open().settle(array + 1e-12), array)
    assert np.array_equal(shelf.open().settle(array + 0.1), array + 0.1)


def test_rows_lost_with_a_worker_count_against_the_budget():
    class Losing(LocalPool):
        def map(self, task, shared, shards):
            list(super().map(task, shared, shards))
            raise ShardLostError

    meter = Meter()
    losing = gate(meter, Shelf(), Losing, max_queries=250)
    with pytest.raises(BudgetSpentError):
        losing.ask(np.ones((100, 10)))
    assert losing.queries == meter.evaluated_rows == 200
