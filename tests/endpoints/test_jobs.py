"""Endpoints and files as jobs of a real service."""

import json
import os
import pickle
import subprocess
import sys
import warnings
from dataclasses import replace

import httpx
import numpy as np
import onnxruntime
import pytest
from skl2onnx import to_onnx
from sklearn.datasets import load_wine
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import minmax_scale

from ridgeid import Teacher, formats, score
from ridgeid_service.client import Client, ServiceError
from ridgeid_service.local import local_service
from ridgeid_service.routes.files import MAX_UPLOAD_BYTES
from ridgeid_workers.endpoints import DEFAULT_MAX_QUERIES
from tests.endpoints.mock_server import DROP
from tests.waiting import eventually

NETWORK = Teacher(6, 8, family="general").build()
X = np.random.default_rng(0).uniform(-1, 1, (200, 6))
V1, V2 = "/v1/models/m:predict", "/v2/models/m/infer"
METADATA = {"inputs": [{"name": "x", "datatype": "FP64", "shape": [-1, 6]}]}
TOKEN = "a-token-of-sixteen-or-more"


def endpoint(url, options=None, **fields):
    return {"target": {"type": "endpoint", "url": url, **fields}, "options": options or {}}


def run(client, job):
    return client.wait(client.submit(job).id, timeout=120)


def test_a_grudging_float32_endpoint_needs_no_options(client, serve):
    teacher = Teacher(14, 40, family="general").build()
    weights, biases, amplitudes = (np.float32(each) for each in (teacher.weights, teacher.biases, teacher.amplitudes))

    def script(query):
        return (429,) if query.number % 23 == 0 else (400,) if len(query.rows) > 75 else None

    server = serve(lambda x: np.tanh(np.float32(x) @ weights.T + biases) @ amplitudes.T, script=script)
    job = run(client, endpoint(server.url + "/score", protocol="v1", inputs=14))
    assert job.status == "succeeded", job.error
    assert job.queries == client.result(job.id).queries == server.evaluated
    assert (found := client.network(job.id)).neurons == 40
    assert score(replace(teacher, offset=None), found).weight_error < 1e-3


def test_the_url_is_enough_and_every_download_is_the_network(client, serve):
    server = serve(NETWORK, metadata=METADATA, script=lambda query: DROP if query.number == 9 else None)
    job = run(client, endpoint(server.url + V2, concurrency=2))
    assert (job.status, job.queries) == ("succeeded", server.evaluated)
    assert server.most_in_flight <= 2
    (outputs,) = onnxruntime.InferenceSession(client.download(job.id, "onnx")).run(None, {"input": X})
    np.testing.assert_allclose(outputs[:, 0], NETWORK(X), atol=1e-6)
    np.testing.assert_allclose(formats.loads(client.download(job.id, "safetensors"))(X), NETWORK(X), atol=1e-6)


def test_a_failed_job_reports_the_rows_that_it_spent(client, serve):
    server = serve(NETWORK, script=lambda query: (403, b"quota used up") if query.number > 12 else None)
    job = run(client, endpoint(server.url + V1, inputs=6, max_batch_rows=50))
    assert (job.status, job.queries) == ("failed", server.evaluated)
    assert "403 Forbidden: quota used up" in job.error


def test_an_input_count_that_nothing_gives_is_asked_for(client, serve):
    server = serve(NETWORK)
    assert run(client, endpoint(server.url + V1)).error.startswith("inputs must be given")
    with pytest.raises(ServiceError, match=r"target\.inputs: must be given"):
        client.submit(endpoint(server.url + "/invocations"))


def test_an_estimate_spends_nothing_and_comes_close(client, serve):
    server = serve(NETWORK, metadata=METADATA)
    job = endpoint(server.url + V2, {"neurons": 8})
    estimate = client.estimate(job)
    assert (server.queries, estimate.inputs, estimate.max_queries) == ([], 6, DEFAULT_MAX_QUERIES)
    assert estimate.queries == client.estimate({"inputs": 6, "neurons": 8}).queries
    assert 1 / 2 < run(client, job).queries / estimate.queries < 2
    with pytest.raises(ServiceError, match="inputs"):
        client.estimate({"neurons": 8})


def test_an_uploaded_classifier_works_as_exported(client):
    x, y = load_wine(return_X_y=True)
    x = minmax_scale(x, (-1, 1))
    with warnings.catch_warnings(action="ignore"):
        model = MLPClassifier((6,), activation="tanh", solver="lbfgs", max_iter=20, random_state=0).fit(x, y)
    file = client.upload(to_onnx(model, x[:1].astype(np.float32)).SerializeToString())
    job = run(client, {"target": {"type": "file", "file": file.id}, "options": {"bounds": [-1, 1]}})
    assert job.status == "succeeded", job.error
    np.testing.assert_allclose(client.network(job.id)(x), model.predict_proba(x), atol=1e-4)


def test_a_file_is_stored_once_however_it_is_sent_and_can_be_deleted(service, client):
    data = formats.dumps(NETWORK, "safetensors")
    job = {"target": {"type": "file", "file": client.upload(data).id}}
    reply = httpx.post(f"{service.url}/v1/files", files={"file": data})
    assert reply.json() == {"id": job["target"]["file"], "format": "safetensors", "bytes": len(data)}
    assert client.result(run(client, job).id).errors.weight_error < 1e-6
    assert [httpx.delete(service.url + reply.headers["Location"]).status_code for _ in range(2)] == [204, 404]
    with pytest.raises(ServiceError, match=r"target\.file: must be an id"):
        client.submit(job)


def test_bad_uploads_are_refused(service, client):
    with pytest.raises(ServiceError, match="Export the model to ONNX"):
        client.upload(pickle.dumps(NETWORK))
    chunks = (bytes(2**20) for _ in range(MAX_UPLOAD_BYTES // 2**20 + 1))
    assert httpx.post(f"{service.url}/v1/files", content=chunks, timeout=60).status_code == 413


@pytest.mark.parametrize("headers", [{"Host": "rebound.example"}, {"Origin": "https://other.example"}], ids=str)
def test_the_service_turns_other_sites_away(service, headers):
    assert httpx.get(f"{service.url}/v1/jobs", headers=headers).status_code == 403


def test_token_allow_list_and_credentials(tmp_path, serve):
    def script(query):
        return None if query.headers["X-Key"] == "sesame-right" else (401, [query.path, query.headers])

    listed, unlisted = serve(NETWORK, script=script), serve(NETWORK)
    url = listed.url.replace("//", "//me:sesame-password@") + V1 + "?key=sesame-query"
    settings = {
        "RIDGEID_TOKEN": TOKEN,
        "RIDGEID_ALLOWED_HOSTS": f"models.example, {listed.url.removeprefix('http://')}",
    }
    with (
        (tmp_path / "log").open("w") as log,
        local_service(tmp_path, "--workers=1", env=os.environ | settings, stderr=log) as guarded,
        Client(guarded.url, token=TOKEN) as client,
    ):
        assert [httpx.get(guarded.url + path).status_code for path in ("/healthz", "/v1/jobs")] == [200, 401]
        for call in (client.submit, client.estimate):
            with pytest.raises(ServiceError, match=r"target\.url: .*allow-list"):
                call(endpoint(unlisted.url + V1))
        with pytest.raises(ServiceError) as refused:
            client.submit(endpoint(url, headers={"X-Key": "sesame\nbroken"}))
        jobs = [run(client, endpoint(url, inputs=6, headers={"X-Key": f"sesame-{key}"})) for key in ("right", "wrong")]
        assert [job.status for job in jobs] == ["succeeded", "failed"]
        assert "sesame" not in f"{refused.value.problem} {list(client.jobs())} {client.result(jobs[0].id)}"
        eventually(lambda: not any(b"sesame" in path.read_bytes() for path in tmp_path.glob("jobs.db*")))
    assert unlisted.connections == 0
    assert listed.queries[0].path.endswith("sesame-query")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file() and b"sesame" in path.read_bytes()] == []


def ridgeid(*arguments):
    return [sys.executable, "-m", "ridgeid_service", *map(str, arguments)]


def output_of(*arguments):
    return json.loads(subprocess.run(ridgeid(*arguments, "--json"), stdout=subprocess.PIPE, check=True).stdout)


def test_from_a_served_teacher_to_a_file_and_back_on_the_command_line(tmp_path, service):
    with subprocess.Popen(ridgeid("teacher", "serve", "teacher:6-8", "--port=0"), stdout=subprocess.PIPE) as server:
        try:
            url = httpx.URL(server.stdout.readline().split()[-1].decode())
            assert output_of("identify", url, "--dry-run")["inputs"] == 6
            result = output_of("identify", url, "-H", "X-Key: 1", "--concurrency=2", "--save", tmp_path / "found.onnx")
            assert result["queries"] == httpx.get(url.join("/usage")).json()["rows"]
        finally:
            server.terminate()
    assert output_of("identify", tmp_path / "found.onnx", "--save", tmp_path / "again.json")["neurons"] == 8
    assert output_of("submit", tmp_path / "again.json", "--url", service.url)["verified"]
    np.testing.assert_allclose(formats.load(tmp_path / "again.json")(X), Teacher(6, 8).build()(X), atol=1e-6)
