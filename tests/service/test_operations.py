"""Resuming, waiting, repeating, and what an operator sees."""

import json
import subprocess
import sys
import uuid

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from ridgeid import Teacher
from ridgeid.errors import InvalidArgumentError
from ridgeid_service.client import ServiceError
from ridgeid_workers import node
from tests.endpoints.mock_server import Mock, serving
from tests.waiting import eventually

SMALL = {"target": {"type": "teacher", "inputs": 10, "neurons": 20}}
NETWORK = Teacher(10, 20, family="general").build()


def endpoint(server, **fields):
    return {"target": {"type": "endpoint", "url": f"{server.url}/v1/models/m:predict", "inputs": 10, **fields}}


def run(client, job):
    return client.wait(client.submit(job).id, timeout=120)


def test_a_job_that_ran_out_of_budget_goes_on_with_a_larger_one(service, client):
    with serving(Mock(NETWORK)) as server:
        needed = run(client, endpoint(server)).queries
        job = run(client, endpoint(server) | {"options": {"max_queries": int(0.8 * needed)}})
        assert (job.status, job.queries > needed / 3) == ("failed", True)
        with pytest.raises(ServiceError, match="max_queries: must be above"):
            client.resume(job.id, max_queries=job.queries)
        flags = [f"--max-queries={needed * 2}", f"--url={service.url}", "--json"]
        resumed = subprocess.check_output([sys.executable, "-m", "ridgeid_service", "resume", job.id, *flags])
        assert json.loads(resumed)["queries"] == needed
        assert server.evaluated == 2 * needed
    assert client.job(job.id).options["max_queries"] == needed * 2
    with pytest.raises(ServiceError, match="succeeded"):
        client.resume(job.id)


def test_a_job_whose_key_expired_goes_on_with_a_fresh_one(client):
    def script(query):
        return (401, b"expired") if server.evaluated > 1500 and query.headers["X-Key"] != "fresh" else None

    with serving(Mock(NETWORK, script)) as server:
        job = run(client, endpoint(server, headers={"X-Key": "old"}))
        assert (job.status, job.queries) == ("failed", server.evaluated)
        assert "expired" in job.error
        with pytest.raises(ServiceError, match="only in its credentials"):
            client.resume(job.id, url=f"{server.url}/v1/models/other:predict")
        job = client.wait(client.resume(job.id, headers={"X-Key": "fresh"}).id, timeout=120)
        assert (job.status, job.attempt, job.queries) == ("succeeded", 2, server.evaluated)
        assert job.queries <= 1.1 * run(client, endpoint(server, headers={"X-Key": "fresh"})).queries


def test_a_cancelled_job_asks_no_more_and_can_be_resumed(client):
    with serving(Mock(NETWORK, latency=0.05)) as server:
        job = client.submit(endpoint(server, max_batch_rows=10, concurrency=1))
        eventually(lambda: server.evaluated > 50)
        assert [coordinator.job for coordinator in client.workers().coordinators].count(job.id) == 1
        client.cancel(job.id)
        eventually(lambda: not any(worker.jobs for worker in client.workers().workers))
        spent, server.latency = server.evaluated, 0
        assert spent <= client.job(job.id).queries
        assert client.wait(client.resume(job.id).id, timeout=120).status == "succeeded"
        assert client.job(job.id).queries >= server.evaluated


def test_prefer_wait_gives_the_finished_job_and_a_repeated_key_gives_it_again(service):
    headers = {"Prefer": "respond-async, wait=60", "Idempotency-Key": uuid.uuid4().hex}
    first, again = (httpx.post(f"{service.url}/v1/jobs", json=SMALL, headers=headers, timeout=90) for _ in range(2))
    assert first.json()["status"] == "succeeded"
    assert (again.json(), again.headers["location"]) == (first.json(), first.headers["location"])
    assert httpx.post(f"{service.url}/v1/jobs", json=SMALL | {"name": "other"}, headers=headers).status_code == 422


def test_the_operator_sees_readiness_workers_and_metrics(service, client):
    run(client, SMALL)
    assert httpx.get(f"{service.url}/readyz").status_code == 200
    eventually(lambda: [worker.running for worker in client.workers().workers] == [True, True])
    eventually(lambda: any(worker.shards for worker in client.workers().workers))
    assert all("WorkerActor" in psutil.Process(worker.pid).cmdline()[0] for worker in client.workers().workers)

    families = text_string_to_metric_families(httpx.get(f"{service.url}/metrics").text)
    values = {(sample.name, *sample.labels.values()): sample.value for each in families for sample in each.samples}
    assert values["ridgeid_workers", "cpu"] + values["ridgeid_workers", "cuda"] == 2
    assert values["ridgeid_jobs", "succeeded"] >= 1
    assert values["ridgeid_attempts_total", "succeeded"] >= 1
    assert values["ridgeid_request_seconds_count", "submit_job", "202"] >= 1


@pytest.mark.parametrize(
    ("address", "token", "words"),
    [
        ("head", "secret", "HOST:PORT"),
        ("head:6379", "", "RAY_AUTH_TOKEN"),
        ("127.0.0.1:6379", "secret", "other machines"),
    ],
)
def test_a_node_refuses_to_start_half_configured(monkeypatch, address, token, words):
    monkeypatch.setenv("RAY_AUTH_TOKEN", token)
    monkeypatch.delenv("RAY_AUTH_TOKEN_PATH", raising=False)
    with pytest.raises(InvalidArgumentError, match=words):
        node.run(address)
