"""A machine that vanishes, unlike a process that is killed, closes no connection."""

import subprocess
import sys
import time

import pytest
from sqlalchemy import update

from benchmarks.testbed import kill_family, teacher_job
from ridgeid_service.admission import Ticket
from ridgeid_service.requests import parse_request
from ridgeid_service.store import tables
from ridgeid_service.store.database import open_database
from ridgeid_service.store.jobs import Jobs
from ridgeid_service.store.leases import Leases
from tests.waiting import eventually

pytestmark = pytest.mark.slow

WRITER = """
from ridgeid_service.store.database import open_database
with open_database("postgresql://ridgeid@database/ridgeid").begin() as connection:
    connection.exec_driver_sql("UPDATE jobs SET queries = 1")
    input("locked\\n")
"""


def pull_the_cable(other_machine):
    """Packets for the other machine go nowhere, and nothing says so."""
    subprocess.run([*other_machine, "ip", "address", "flush", "far"], check=True)
    return time.monotonic()


def test_a_replica_that_vanishes_in_mid_write_holds_up_nobody_and_loses_its_job(stack, other_machine):
    engine = open_database(stack.database.url)
    jobs, leases = Jobs(engine, 10), Leases(engine, 15, 5)
    job = jobs.submit(parse_request(teacher_job(3, 2)), Ticket("small", 1))
    leases.claim("small")
    with engine.begin() as connection:
        connection.execute(update(tables.jobs).values(lease_expires_at=0))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*other_machine, sys.executable, "-c", WRITER], text=True, **pipes) as writer:
        assert writer.stdout.readline() == "locked\n"
        assert leases.reclaim_expired() == []
        start = pull_the_cable(other_machine)
        assert eventually(leases.reclaim_expired) == [job.id]
        print(f"\nreclaimed in {time.monotonic() - start:.1f} s")
        assert "OperationalError" in writer.communicate("\n", timeout=90)[1]
    jobs.delete(job.id)


def test_the_shards_of_a_node_that_vanishes_go_to_another(stack, other_machine):
    far = stack.start("worker", "--cpus=1", wrapper=other_machine)
    client = stack.connect(stack.start("service"))
    job = client.submit(teacher_job(40, 500))
    eventually(lambda: client.job(job.id).queries > 10_000)
    start = pull_the_cable(other_machine)
    stack.start("worker", "--cpus=1")
    job = client.wait(job.id, timeout=300)
    print(f"\nrecovered in {time.monotonic() - start:.1f} s")
    kill_family(far.pid)
    assert (job.status, job.attempt) == ("succeeded", 1), job.error
