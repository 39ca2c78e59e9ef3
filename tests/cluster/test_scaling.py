"""A cluster that starts with no workers, served by the command in deploy/service.yaml."""

import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from benchmarks.testbed import ROOT, stop
from ridgeid_workers import launch
from tests.waiting import eventually

pytestmark = pytest.mark.slow

LARGE = {"target": {"type": "teacher", "inputs": 50, "neurons": 1000}}
SMALL = {"target": {"type": "teacher", "inputs": 10, "neurons": 20}}
CUPY = """
from unittest.mock import Mock
from tests.library.fake_cupy import STAND_IN
globals().update(vars(STAND_IN.module), asnumpy=STAND_IN.to_host, cuda=Mock())
"""


@pytest.fixture(scope="module")
def client(stack):
    deployment = next(yaml.safe_load_all((ROOT / "deploy/service.yaml").read_text()))
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    variables = {each["name"]: each["value"] for each in container["env"] if "value" in each}
    variables |= {"RIDGEID_IDLE_SECONDS": "3", "RIDGEID_MAX_QUEUED": "2", "RIDGEID_JOBS_PER_LANE": "1"}
    return stack.connect(stack.start("service", command=container["command"], **variables))


@pytest.fixture
def with_stand_in_gpu(tmp_path):
    """Variables under which `import cupy` gives the stand-in."""
    (tmp_path / "cupyx").mkdir()
    (tmp_path / "cupyx/scipy.py").write_text("from cupy import STAND_IN as linalg, STAND_IN as special")
    (tmp_path / "cupy.py").write_text(CUPY)
    return {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}


def autoscaler_view(stack):
    command = [Path(sys.executable).with_name("ray"), "status", "--address=head:6379"]
    return subprocess.run(command, env=os.environ | launch.QUIET | stack.secrets, capture_output=True, text=True).stdout


def shards(client):
    return sorted(worker.shards for worker in client.workers().workers)


def test_with_no_workers_jobs_wait_until_the_queue_is_full(stack, client):
    running = client.submit(SMALL).id
    eventually(lambda: client.job(running).status == "running")
    waiting = [client.submit(SMALL).id for _ in range(2)]
    headers = {"Authorization": f"Bearer {stack.secrets['RIDGEID_TOKEN']}"}
    refused = httpx.post(f"{stack.url}/v1/jobs", json=SMALL, headers=headers)
    assert (refused.status_code, "retry-after" in refused.headers) == (429, True)
    for job_id in [*waiting, running]:
        client.cancel(job_id)


def test_demand_is_shown_nodes_join_in_mid_job_and_idle_workers_go(stack, client, with_stand_in_gpu):
    job = client.submit(LARGE)
    eventually(lambda: "{'GPU': 1}: 1 " in autoscaler_view(stack))

    nodes = [stack.start("worker", "--cpus=1")]
    eventually(lambda: client.job(job.id).queries > 10_000)
    nodes.append(stack.start("gpu-worker", "--cpus=1", "--gpus=1", **with_stand_in_gpu))  # Ray takes the count on trust
    eventually(lambda: len(shards(client)) == 2 and min(shards(client)) > 0)
    assert client.job(job.id).status == "running"
    assert [worker.device for worker in client.workers().workers] == ["cuda", "cpu"]
    assert client.wait(job.id, timeout=400).status == "succeeded"

    eventually(lambda: not any(worker.running for worker in client.workers().workers))
    eventually(lambda: "0.0/2.0 CPU" in (view := autoscaler_view(stack)) and "'GPU'" not in view)
    assert client.wait(client.submit(SMALL | {"options": {"device": "cuda"}}).id, timeout=120).status == "succeeded"
    for node in nodes:
        stop(node)
    eventually(lambda: not client.workers().workers)
