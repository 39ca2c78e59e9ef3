"""Sweeps as jobs and as commands."""

import csv
import json
import subprocess
import sys

import httpx
import pytest

import ridgeid
from ridgeid_service.client import ServiceError
from tests.waiting import eventually

AXES = {"inputs": [6, 12], "orders": [1, 1.5, 2], "repetitions": 2}


def command(*arguments, **options):
    words = [sys.executable, "-m", "ridgeid_service", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, **options)


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def test_a_job_spreads_over_the_workers_and_gives_what_the_library_gives(service, client):
    def shards():
        return [worker.shards for worker in client.workers().workers]

    before = shards()
    job = client.wait(client.submit({"kind": "sweep", **AXES}).id)
    result, local = client.result(job.id), ridgeid.sweep(**AXES)
    assert (job.status, job.queries) == ("succeeded", sum(run.queries for run in result.runs))
    assert [(run.neurons, run.seed, run.verified) for run in result.runs] == [
        (run.neurons, run.seed, True) for run in local.runs
    ]
    table = httpx.get(f"{service.url}/v1/jobs/{job.id}/result?format=csv").text
    assert [float(row["weight_error"]) for row in rows(table)] == [run.weight_error for run in result.runs]
    eventually(lambda: all(now > then for now, then in zip(shards(), before, strict=True)))


def test_a_job_succeeds_though_its_runs_do_not(client):
    job = client.wait(client.submit({"kind": "sweep", "inputs": [6], "repetitions": 1, "max_queries": 100}).id)
    assert '"kind":"sweep"' in client.report(job.id)
    assert (job.status, client.result(job.id).message) == ("succeeded", "0 of 3 runs were verified.")
    with pytest.raises(ServiceError, match="a sweep job has no network"):
        client.network(job.id)
    with pytest.raises(ServiceError, match=r"^kind: .* no estimate"):
        client.estimate({"kind": "sweep", "inputs": [6]})


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"orders": [0]}, "^orders: must be"),
        ({"orders": 2}, "^orders: must be a list"),
        ({"sgd": {"seconds": -1}}, r"^sgd\.seconds: must be"),
        ({"inputs": [500], "orders": [2]}, "^inputs: .*memory"),
    ],
)
def test_a_bad_job_is_refused_by_field(client, fields, words):
    with pytest.raises(ServiceError, match=words):
        client.submit({"kind": "sweep", "inputs": [6]} | fields)


@pytest.mark.slow
def test_the_command_runs_here_or_on_a_service(service, tmp_path):
    flags = ("sweep", "--inputs", "6, 8", "--orders=1", "--repetitions=1")
    here = command(*flags, "--save", tmp_path / "runs.csv", check=True)
    there = json.loads(command(*flags, "--url", service.url.removeprefix("http://"), "--json", check=True).stdout)
    assert "2 of 2 runs were verified" in here.stdout
    assert [row["neurons"] for row in rows((tmp_path / "runs.csv").read_text())] == ["3", "4"]
    assert [run["neurons"] for run in there["runs"]] == [3, 4]
    assert "must end in one of .csv, .html" in command(*flags, "--save", tmp_path / "runs.npz").stderr
