"""Each part of the system is killed at 60% of an endpoint job."""

import os
import threading
import time
from contextlib import ExitStack

import httpx
import numpy as np
import psutil
import pytest

from benchmarks.testbed import family, kill_family
from ridgeid import Teacher, identify
from ridgeid_service.client import Client
from ridgeid_service.local import local_service
from ridgeid_workers.endpoints import connect
from tests.endpoints.mock_server import Mock, serving
from tests.waiting import eventually

pytestmark = pytest.mark.slow

TEACHER = Teacher(14, 40, family="general").build()
PATH = "/v1/models/m:predict"


@pytest.fixture(scope="module")
def undisturbed():
    with serving(Mock(TEACHER)) as server, connect(server.url + PATH, inputs=14) as black_box:
        return identify(black_box, 14)


class HeldJob:
    """A job whose endpoint stops answering at 60% until the damage is done."""

    def __init__(self, stack, client, undisturbed):
        self._undisturbed, self._held, self._released = undisturbed, threading.Event(), threading.Event()
        self.server = stack.enter_context(serving(Mock(TEACHER, self._script)))
        stack.callback(self._released.set)
        self.id = client.submit({"target": {"type": "endpoint", "url": self.server.url + PATH, "inputs": 14}}).id
        assert self._held.wait(120)

    def _script(self, query):
        if self.server.evaluated >= 0.6 * self._undisturbed.queries:
            self._held.set()
            self._released.wait()

    def check_recovery(self, client):
        self._released.set()
        start = time.monotonic()
        job = client.wait(self.id, timeout=240)
        ratio = self.server.evaluated / self._undisturbed.queries
        print(f"\nrecovered in {time.monotonic() - start:.1f} s, with {ratio:.3f} times the queries")
        assert job.status == "succeeded", job.error
        assert self.server.evaluated <= job.queries <= 1.25 * self._undisturbed.queries
        found, expected = client.network(self.id), self._undisturbed.network
        for name in ("weights", "biases", "amplitudes", "offset"):
            np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-7)
        return job


@pytest.fixture
def hold(undisturbed):
    with ExitStack() as stack:
        yield lambda client: HeldJob(stack, client, undisturbed)


class Deployment:
    def __init__(self, stack):
        self.stack, self.nodes = stack, [stack.start("worker", "--cpus=1") for _ in range(2)]
        self.start_service()

    def start_service(self, *flags):
        self.service = self.stack.start("service", *flags)
        self.client = self.stack.connect(self.service)

    def busy_worker(self):
        def busy():
            return [worker.pid for worker in self.client.workers().workers if worker.busy]

        return eventually(lambda: len(pids := busy()) == 1 and pids[0])


@pytest.fixture(scope="module")
def deployment(stack):
    return Deployment(stack)


def gone(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))


def test_a_worker_is_killed(deployment, hold):
    job = hold(deployment.client)
    psutil.Process(deployment.busy_worker()).kill()
    assert job.check_recovery(deployment.client).attempt == 1


def test_a_node_is_killed(deployment, hold):
    job = hold(deployment.client)
    worker = psutil.Process(deployment.busy_worker())
    (node,) = (node for node in deployment.nodes if worker in family(node.pid))
    kill_family(node.pid)
    assert job.check_recovery(deployment.client).attempt == 1


def test_the_coordinator_is_killed(deployment, hold):
    job = hold(deployment.client)
    (coordinator,) = deployment.client.workers().coordinators
    psutil.Process(coordinator.pid).kill()
    assert job.check_recovery(deployment.client).attempt == 2
    assert f"job={job.id} the job's coordinator was lost" in (deployment.stack.logs / "service").read_text()


def test_the_database_crashes(deployment, hold):
    job, url = hold(deployment.client), deployment.stack.url
    deployment.stack.database.crash()
    assert [httpx.get(f"{url}/{probe}").status_code for probe in ("healthz", "readyz")] == [200, 503]
    deployment.stack.database.start()
    assert job.check_recovery(deployment.client).attempt == 1
    assert httpx.get(f"{url}/readyz").status_code == 200


def test_the_service_is_killed_and_started_again(deployment, hold):
    job, processes = hold(deployment.client), family(deployment.service.pid)
    deployment.service.kill()
    eventually(lambda: gone(processes))
    deployment.start_service()
    assert job.check_recovery(deployment.client).attempt == 2


def test_a_replica_that_is_told_to_stop_hands_its_job_to_another(deployment, hold):
    job, first, processes = hold(deployment.client), deployment.service, family(deployment.service.pid)
    deployment.start_service("--port=8001")
    first.terminate()
    assert first.wait(60) == 0
    assert job.check_recovery(deployment.client).attempt == 2
    assert f"job={job.id} handed back" in (deployment.stack.logs / "service").read_text()
    assert gone(processes)


def test_the_head_is_killed_and_all_that_hung_on_it_ends_to_be_started_again(deployment, hold):
    job, stack = hold(deployment.client), deployment.stack
    kill_family(stack.head.pid)
    start, stack.head = time.monotonic(), stack.start("head")
    for process in (*deployment.nodes, deployment.service):
        assert process.wait(180) != 0
    print(f"\nthe nodes and the service ended in {time.monotonic() - start:.1f} s")
    assert job.check_recovery(Deployment(stack).client).attempt > 1


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_service_on_sqlite_with_its_own_ray_leaves_no_process_and_resumes(hold, tmp_path, ending):
    lease = {"RIDGEID_LEASE_SECONDS": "600"} if ending == "terminate" else {}  # so only handing back can help
    with local_service(tmp_path, "--workers=2", env=os.environ | lease) as service, Client(service.url) as client:
        job, processes = hold(client), family(service.process.pid)
        getattr(service.process, ending)()
        service.process.wait(60)
        assert ending == "kill" or eventually(lambda: gone(processes), seconds=20)
    with local_service(tmp_path, "--workers=2") as service, Client(service.url) as client:
        assert job.check_recovery(client).attempt == 2
    eventually(lambda: gone(processes), seconds=180)  # after a kill, Ray's two agents try for a minute to report it
