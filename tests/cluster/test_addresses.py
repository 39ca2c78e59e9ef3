"""Every address that Ray's processes turn to, as strace sees it on a network with no way out."""

import re
from ipaddress import ip_address

import pytest

from benchmarks.testbed import Stack, teacher_job, timed_job
from ridgeid_service.client import Client
from ridgeid_service.local import local_service
from tests.cluster.conftest import FAR_END, HEAD
from tests.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("isolated")]


def traced(log):
    calls = "--trace=bind,connect,sendto,sendmsg,sendmmsg"
    return ["strace", "--daemonize", "--follow-forks", "--seccomp-bpf", calls, "-s0", "-A", f"--output={log}"]


def beyond_loopback(log):
    hosts = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(?:::ffff:)?([^"]+)"', log.read_text()))
    assert "127.0.0.1" in hosts
    return {host for host in hosts if not ip_address(host).is_loopback}


def test_the_embedded_cluster_keeps_to_loopback(tmp_path):
    log = tmp_path / "calls"
    with local_service(tmp_path, "--workers=1", wrapper=traced(log)) as service, Client(service.url) as client:
        timed_job(client, teacher_job(10, 20))
    assert beyond_loopback(log) == set()


def test_nodes_on_two_machines_turn_only_to_each_other(tmp_path, other_machine):
    log = tmp_path / "calls"
    with Stack() as stack:
        stack.start("head", wrapper=traced(log))
        stack.start("worker", "--cpus=1", wrapper=[*other_machine, *traced(log)])
        client = stack.connect(stack.start("service", wrapper=traced(log)))
        timed_job(client, teacher_job(30, 200))  # large enough to go through the object store
        assert eventually(lambda: [worker.address for worker in client.workers().workers if worker.shards]) == [FAR_END]
    assert beyond_loopback(log) - {"0.0.0.0", "::"} == {HEAD, FAR_END}
