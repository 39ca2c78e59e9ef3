"""The pool, the fleet and the coordinators, on a real embedded Ray."""

import os
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray
from threadpoolctl import threadpool_info

from ridgeid import Options, Teacher
from ridgeid.errors import BlackBoxError
from ridgeid_workers import launch
from ridgeid_workers.cluster import Cluster
from ridgeid_workers.errors import ClusterError, CoordinatorLostError
from ridgeid_workers.pool import RayPool
from ridgeid_workers.work import Failure, GivenNetwork, Identification
from tests.waiting import eventually

ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])

TEACHER = Teacher(8, 12, family="general")


@pytest.fixture(scope="module")
def embedded_cluster():
    with launch.embedded(cpus=2), Cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(embedded_cluster):
    def both_alive():
        statuses = list(embedded_cluster.fleet.statuses.values())
        return all(status and psutil.pid_exists(status.pid) and not status.runs for status in statuses)

    eventually(both_alive)
    return embedded_cluster


class LivePool(RayPool):
    """Follows the fleet, as a coordinator's pool is made to."""

    seats = property(lambda self: self.fleet.seats[: self.most], lambda self, seats: None)


@contextmanager
def pool_on(cluster, workers=2, recipe=TEACHER):
    name = uuid.uuid4().hex
    pool = LivePool(name, recipe, "auto", [])
    pool.fleet, pool.most = cluster.fleet, workers
    try:
        yield pool
    finally:
        cluster.fleet.release(name)


@pytest.fixture
def pool(cluster):
    with pool_on(cluster) as made:
        yield made


def start(cluster, work):
    return cluster.run(uuid.uuid4().hex, work)


def ending_of(run):
    return eventually(lambda: run.news(0.1).ending)


def test_outcomes_come_in_order_from_both_workers(pool):
    def task(worker, shared, shard):
        time.sleep(0.2 if shard == 0 else 0)
        return shared[shard], os.getpid()

    values, pids = zip(*pool.map(task, np.arange(20) ** 2, range(20)), strict=True)
    assert list(values) == [shard**2 for shard in range(20)]
    assert len(set(pids) - {os.getpid()}) == 2


def test_no_shards_give_no_outcomes(pool):
    assert list(pool.map(print, None, [])) == []


def test_outcomes_can_be_written_to_as_in_process(pool):
    (outcome,) = pool.map(lambda worker, shared, size: {"array": np.zeros(size)}, None, [100_000])
    assert outcome["array"].flags.writeable


def test_a_lone_shard_gets_the_threads_of_the_whole_node(pool):
    def threads(worker, shared, shard):
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    assert list(pool.map(threads, None, [0])) == [{2}]
    assert list(pool.map(threads, None, [0, 1])) == [{1}, {1}]


def test_an_error_in_a_task_comes_back_as_itself(pool):
    def task(worker, shared, shard):
        raise BlackBoxError("no answer")

    with pytest.raises(BlackBoxError, match=r"^no answer$"):
        list(pool.map(task, None, [0, 1]))


def test_a_death_costs_one_shard(pool, tmp_path):
    def task(worker, folder, shard):
        first_try = not list(Path(folder).glob(f"{shard}-*"))
        Path(folder, f"{shard}-{os.getpid()}").touch()
        if shard == 3 and first_try:
            os._exit(1)
        return shard

    assert list(pool.map(task, tmp_path, range(8))) == list(range(8))
    assert sorted(path.name[0] for path in tmp_path.iterdir()) == list("012334567")


@pytest.mark.slow
def test_a_shard_that_kills_every_worker_is_given_up(pool):
    with pytest.raises(ClusterError, match="died on one shard"):
        list(pool.map(lambda *_: os._exit(1), None, [0]))


def test_one_worker_two_workers_and_no_cluster_give_the_same_network(cluster):
    work = Identification(Teacher(20, 100, family="general"), Options())
    expected = work.run_in_process().result
    for workers in (1, 2):
        with pool_on(cluster, workers, work.recipe) as pool:
            result = work.run(pool, None).result
        assert result.verified
        assert result.queries == expected.queries
        for name in ("weights", "biases", "amplitudes", "offset"):
            np.testing.assert_allclose(getattr(result.network, name), getattr(expected.network, name), atol=1e-7)


def test_a_coordinator_is_used_again(cluster):
    pids = []
    for _ in range(2):
        with start(cluster, Identification(GivenNetwork(TEACHER.build()), Options())) as run:
            outcome = ending_of(run)
        assert outcome.result.verified
        assert outcome.errors.weight_error < 1e-7
        pids.append(run.pid)
    assert pids[0] == pids[1] != os.getpid()


class Stuck:
    """A black box that notes who calls it, and never answers."""

    inputs = 3

    def __init__(self, note):
        self.note = note

    def build(self):
        return self

    def __call__(self, points):
        self.note.write_text(str(os.getpid()))
        time.sleep(600)


def caller(run, note):
    return int(eventually(lambda: run.news(0.1) and note.exists() and note.read_text()))


def test_stopping_a_run_ends_its_coordinator_and_a_shard_that_would_go_on(cluster, tmp_path):
    note = tmp_path / "pid"
    with start(cluster, Identification(Stuck(note), Options())) as run:
        worker = caller(run, note)
    eventually(lambda: not psutil.pid_exists(worker) and not psutil.pid_exists(run.pid))


def test_a_job_runs_while_another_holds_its_worker(cluster, tmp_path):
    notes = [tmp_path / "first", tmp_path / "second"]
    stuck = [start(cluster, Identification(Stuck(note), Options())) for note in notes]
    with stuck[0] as first, stuck[1] as second:
        assert caller(first, notes[0]) != caller(second, notes[1])
        with start(cluster, Identification(TEACHER, Options())) as run:
            assert ending_of(run).result.verified


def test_a_killed_coordinator_is_reported(cluster, tmp_path):
    with start(cluster, Identification(Stuck(tmp_path / "pid"), Options())) as run:
        psutil.Process(eventually(lambda: run.news(0.1) and run.pid)).kill()
        with pytest.raises(CoordinatorLostError):
            ending_of(run)


class Broken:
    inputs = 3

    def build(self):
        return lambda points: np.full(len(points), np.nan)


def test_a_broken_black_box_is_a_failure_in_its_own_words(cluster):
    with start(cluster, Identification(Broken(), Options())) as run:
        ending = ending_of(run)
    assert isinstance(ending, Failure)
    assert "answered nan" in ending.message
    assert not ending.trace
