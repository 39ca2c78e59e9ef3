"""Fits through the service and the command line."""

import json
import subprocess
import sys

import httpx
import numpy as np
import pytest

import ridgeid
from ridgeid import formats
from ridgeid_service.client import ServiceError

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3)) * [1, 100, 0.01] + [0, 500, 0]
Y = 50 + 20 * np.maximum(X[:, 0] + (X[:, 1] - 500) / 100, 0) + RNG.normal(size=300)
CSV = "a,b,c,Price\n" + "".join(",".join(map(repr, row)) + "\n" for row in np.column_stack([X, Y]).tolist())


def command(*arguments):
    run = subprocess.run([sys.executable, "-m", "ridgeid_service", *arguments], capture_output=True, text=True)
    return run.returncode, run.stdout, run.stderr


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data.csv").write_text(CSV)
    return tmp_path / "data.csv"


def test_a_job_on_workers_gives_what_the_library_gives(client):
    file = client.upload(CSV.encode())
    options = {"restarts": 600, "neurons": 4}
    job = client.wait(client.submit({"kind": "fit", "file": file.id, "target": "price", "options": options}).id)
    assert (file.format, job.kind, job.status, job.options) == ("csv", "fit", "succeeded", options)
    result, expected = client.result(job.id), ridgeid.fit(X, Y, biases=True, standardize=True, **options)
    assert (result.kind, result.input_names, result.restarts.count) == ("fit", ["a", "b", "c"], 600)
    assert result.restarts.objectives == pytest.approx(expected.restarts.objectives, rel=1e-2)
    assert result.training_risk < 1.3
    for format in ("npz", "onnx"):
        np.testing.assert_allclose(formats.loads(client.download(job.id, format))(X), expected.network(X), atol=0.1)


@pytest.mark.parametrize(
    ("data", "fields", "complaint"),
    [
        (CSV, {"target": "cost"}, "target: names no column"),
        (CSV + "1,,3,4\n", {}, "file: has an empty cell in row 302, column 'b'"),
        (CSV, {"options": {"penalty": -1}}, "options.penalty: must be"),
        (CSV, {"options": {"neurons": "many"}}, "options.neurons: "),
        (CSV, {"options": {"bounds": [0, 1]}}, "options.bounds: is not a known field"),
        (CSV, {"file": "0" * 64}, "file: must be an id"),
        (CSV, {"kind": "fitt"}, "kind: "),
        ("a,price\n1,2\n3,4\n", {}, "options.penalty: must be given"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_job_that_cannot_start_is_refused_with_the_field(client, data, fields, complaint):
    with pytest.raises(ServiceError, match=f"^{complaint}") as refusal:
        client.submit({"kind": "fit", "file": client.upload(data.encode()).id, "target": "price"} | fields)
    assert refusal.value.status == 422


def test_a_cancelled_fit_can_be_resumed(service, client):
    options = {"solver": "sgd", "penalty": 0.01, "steps": 10**7}
    file = httpx.post(f"{service.url}/v1/files", files={"file": CSV.encode()}).json()["id"]
    job = client.submit({"kind": "fit", "file": file, "target": "price", "options": options})
    assert client.cancel(job.id).status == "cancelled"
    assert (client.resume(job.id).kind, client.cancel(job.id).options) == ("fit", options)


def test_the_command_prints_a_report_and_saves_the_network(path):
    status, out, _ = command("fit", path, "--target", "price", "--ignore", "c", "--save", path.with_name("net.json"))
    assert (status, "2 of 2 inputs" in out, "no theorem applies" in " ".join(out.split())) == (0, True, True)
    assert np.mean((formats.load(path.with_name("net.json"))(X[:, :2]) - Y) ** 2) < 1.3


def test_the_command_can_fit_the_papers_objective(path):
    path.write_text("x,y\n2,2\n4,1\n")
    status, out, _ = command("fit", path, "--no-biases", "--no-standardize", "--penalty=1", "--json")
    assert (status, json.loads(out)["objective"]) == (0, pytest.approx(2.09, abs=0.005))


def test_the_command_names_a_missing_column(path):
    status, _, err = command("fit", path)
    assert (status, "'y' is not among 'a', 'b', 'c', 'Price'" in err) == (2, True)


def test_submit_uploads_a_local_table(service, path):
    job = {"kind": "fit", "file": str(path), "target": "price", "options": {"activation": "linear"}}
    status, out, _ = command("submit", json.dumps(job), "--url", service.url, "--json")
    assert (status, json.loads(out)["active_neurons"]) == (0, 1)
