"""The job API of a real service."""

import contextlib
import io
import ipaddress
import json

import httpx
import numpy as np
import psutil
import pytest

from ridgeid import Teacher
from ridgeid_service.app import MAX_BODY_BYTES
from ridgeid_service.client import Client, ServiceError
from ridgeid_service.requests import parse_request
from tests.waiting import eventually

SMALL = {"type": "teacher", "inputs": 10, "neurons": 20}
LARGE = {"type": "teacher", "inputs": 60, "neurons": 1500}
NETWORK = {"type": "network", "weights": [[1.0, 0.5], [-0.3, 0.8]]}


@pytest.fixture
def http(service):
    with httpx.Client(base_url=service.url, timeout=90) as connected:
        yield connected


def finished(client, **job):
    return client.wait(client.submit(job).id, timeout=120)


def problem(response, status):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    document = response.json()
    assert document["status"] == status
    return document


def test_a_teacher_comes_back_verified(http, client):
    accepted = http.post("/v1/jobs", json={"kind": "identify", "target": SMALL})
    assert accepted.status_code == 202
    location = accepted.headers["location"]
    client.wait(accepted.json()["id"], timeout=120)

    job, result = http.get(location).json(), http.get(f"{location}/result").json()
    assert (job["status"], job["progress"], job["neurons_found"], job["error"]) == ("succeeded", 1, 20, None)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert result["verified"]
    assert job["queries"] == result["queries"] == sum(stage["queries"] for stage in result["stages"])
    assert max(result["errors"][f"{metric}_error"] for metric in ("uniform", "weight", "shift")) < 1e-6

    arrays = np.load(io.BytesIO(http.get(f"{location}/network").content))
    points = np.random.default_rng(1).standard_normal((100, 10))
    outputs = np.tanh(points @ arrays["weights"].T + arrays["biases"]) @ arrays["amplitudes"][0] + arrays["offset"]
    np.testing.assert_allclose(outputs, Teacher(10, 20).build()(points), atol=1e-6)
    assert http.get(f"{location}/network?format=json").json()["weights"] == arrays["weights"].tolist()


def test_a_network_given_as_arrays_comes_back(client):
    teacher = Teacher(6, 8, family="general", outputs=2).build()
    arrays = {name: getattr(teacher, name) for name in ("weights", "biases", "amplitudes", "offset")}
    job = finished(client, target={"type": "network", **arrays}, options={"bounds": [-3, 3]})
    assert (job.status, job.options) == ("succeeded", {"bounds": [-3, 3]})
    assert "weights" not in job.target
    points = np.random.default_rng(0).uniform(-3, 3, (50, 6))
    np.testing.assert_allclose(client.network(job.id)(points), teacher(points), atol=1e-6)


def test_the_examples_in_the_openapi_document_are_accepted(http):
    operation = http.get("/openapi.json").json()["paths"]["/v1/jobs"]["post"]
    examples = operation["requestBody"]["content"]["application/json"]["examples"]
    assert {parse_request(example["value"]).subject()["type"] for example in examples.values()} >= {
        "teacher",
        "network",
    }
    assert "application/problem+json" in operation["responses"]["4XX"]["content"]


def test_the_papers_method_runs_as_a_job(client):
    job = finished(client, target={"type": "teacher", "inputs": 10, "neurons": 10}, options={"method": "paper"})
    result = client.result(job.id)
    assert (job.status, result.method, result.tolerance) == ("succeeded", "paper", 1e-3)


@pytest.mark.parametrize(("activation", "reason"), [("tanh", "filled up"), ("relu", "piecewise linear")])
def test_the_hyperplane_route_runs_as_a_job(client, activation, reason):
    job = finished(client, target={"type": "teacher", "inputs": 6, "neurons": 60, "activation": activation})
    result = client.result(job.id)
    assert (job.status, result.method, result.neurons) == ("succeeded", "hyperplanes", 60)
    assert reason in result.method_reason
    assert result.errors.weight_error < 1e-6


def test_only_the_papers_method_is_told_about_the_teacher():
    def told(method):
        options = parse_request({"target": SMALL, "options": {"method": method}}).solver_options
        return options.neurons, options.activation

    assert (told("auto"), told("paper")) == ((None, None), (20, "tanh"))


def test_an_unverified_job_fails_with_the_reason_and_keeps_its_network(client):
    job = finished(client, target=SMALL, options={"max_queries": 500})
    result = client.result(job.id)
    assert (job.status, result.verified, job.error) == ("failed", False, result.message)
    assert result.queries <= 500
    assert client.network(job.id).inputs == 10


def test_a_running_job_shows_progress_and_can_be_cancelled(http, client):
    job_id = client.submit({"target": LARGE}).id
    running = eventually(lambda: (job := client.job(job_id)).queries and job)
    assert running.status == "running"
    assert running.stage
    assert "running" in problem(http.get(f"/v1/jobs/{job_id}/result"), 409)["detail"]
    assert finished(client, target=SMALL).status == "succeeded"
    assert client.job(job_id).status == "running"

    cancelled = client.cancel(job_id)
    assert cancelled.status == "cancelled"
    assert finished(client, target=SMALL).status == "succeeded"
    assert client.cancel(job_id) == cancelled


def test_a_finished_job_cannot_be_cancelled_but_can_be_deleted(http, client):
    path = f"/v1/jobs/{finished(client, target=SMALL).id}"
    problem(http.post(f"{path}/cancel"), 409)
    assert http.delete(path).status_code == 204
    for response in (http.get(path), http.get(f"{path}/result"), http.get(f"{path}/network"), http.delete(path)):
        problem(response, 404)


def test_pages_hold_every_job_once_newest_first(http, client):
    ids = [client.submit({"target": NETWORK, "name": f"<b>{number}</b>"}).id for number in range(5)]
    first = http.get("/v1/jobs", params={"limit": 3}).json()
    second = http.get("/v1/jobs", params={"limit": 2, "cursor": first["next_cursor"]}).json()
    assert [job["id"] for job in first["jobs"] + second["jobs"]] == ids[::-1]
    assert [job.name for job in client.jobs()][:2] == ["<b>4</b>", "<b>3</b>"]


@pytest.mark.parametrize(
    ("job", "field"),
    [
        ({}, "target"),
        ({"target": {"type": "oracle"}}, "target.type"),
        ({"target": SMALL, "kind": "guess"}, "kind"),
        ({"target": SMALL, "option": {}}, "option"),
        ({"target": SMALL, "name": "a\0b"}, "name"),
        ({"target": SMALL, "score_points": 10**9}, "score_points"),
        ({"target": SMALL | {"width": 3}}, "target.width"),
        ({"target": SMALL | {"inputs": 0}}, "target.inputs"),
        ({"target": SMALL | {"neurons": 10**30}}, "target.neurons"),
        ({"target": SMALL | {"activation": "swish"}}, "target.activation"),
        ({"target": SMALL | {"inputs": 1000, "neurons": 100_000}}, "target"),
        ({"target": NETWORK | {"weights": []}}, "target.weights"),
        ({"target": NETWORK | {"weights": [[1, 2], [3]]}}, "target.weights"),
        ({"target": NETWORK | {"weights": [[1, "two"]]}}, "target.weights[0][1]"),
        ({"target": NETWORK | {"weights": [[1, float("nan")]]}}, "target.weights"),
        ({"target": NETWORK | {"biases": [1, 2, 3]}}, "target.biases"),
        ({"target": SMALL, "options": {"neuron": 3}}, "options.neuron"),
        ({"target": SMALL, "options": {"tolerance": float("inf")}}, "options.tolerance"),
        ({"target": SMALL, "options": {"bounds": [[0, 0], [1, 1]]}}, "options.bounds"),
        ({"target": SMALL, "options": {"bounds": ["low", 1]}}, "options.bounds[0]"),
        ({"target": SMALL, "options": {"paper": {"restarts": -1}}}, "options.paper.restarts"),
        ({"target": SMALL, "options": {"method": "paper", "link": "softmax"}}, "options.link"),
    ],
)
def test_a_bad_job_is_refused_with_its_field(http, job, field):
    response = http.post("/v1/jobs", content=json.dumps(job), headers={"Content-Type": "application/json"})
    assert {error["field"] for error in problem(response, 422)["errors"]} == {field}


@pytest.mark.parametrize(
    ("body", "media_type", "status", "words"),
    [
        (b'{"target": ', "application/json", 422, "not JSON"),
        (b"[" * 100_000, "application/json", 400, "parsing"),
        (json.dumps({"target": SMALL}).encode(), "application/x-www-form-urlencoded", 422, "Content-Type"),
        (b" " * (MAX_BODY_BYTES + 1), "application/json", 413, f"{MAX_BODY_BYTES:,} bytes"),
        ([b" " * MAX_BODY_BYTES, b"{}"], "application/json", 413, f"{MAX_BODY_BYTES:,} bytes"),
    ],
    ids=["cut short", "nested", "form", "long", "long in chunks"],
)
def test_a_bad_body_is_refused(http, body, media_type, status, words):
    response = http.post("/v1/jobs", content=body, headers={"Content-Type": media_type})
    assert words in problem(response, status)["detail"]


def test_every_other_error_is_a_problem_document_too(http):
    problem(http.get("/v1/jobs/no%00such"), 404)
    problem(http.get("/v2"), 404)
    problem(http.put("/v1/jobs"), 405)
    assert problem(http.get("/v1/jobs?cursor=x"), 422)["errors"][0]["field"] == "cursor"


def test_the_client_raises_the_services_words(client):
    with pytest.raises(ServiceError, match=r"target\.inputs") as refusal:
        client.submit({"target": SMALL | {"inputs": -1}})
    assert refusal.value.status == 422


def test_the_client_says_when_no_service_is_there(closed_port):
    with Client(f"http://127.0.0.1:{closed_port}") as client, pytest.raises(ServiceError, match="ridgeid serve"):
        client.job("0")


def test_every_socket_of_the_service_is_on_loopback(service, client):
    finished(client, target=SMALL)
    root, hosts = psutil.Process(service.process.pid), set()
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            hosts |= {end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end}
    assert hosts
    assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts), hosts
