"""One suite for the queue, on SQLite and on a real PostgreSQL."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, update

from benchmarks.testbed import postgres, postgres_program
from ridgeid import Progress, Teacher, identify
from ridgeid.errors import InvalidArgumentError, RidgeidError
from ridgeid_service.admission import Ticket
from ridgeid_service.refusals import RefusedError
from ridgeid_service.requests import parse_request
from ridgeid_service.store import tables
from ridgeid_service.store.database import open_database, sqlite_url
from ridgeid_service.store.files import Files
from ridgeid_service.store.jobs import Jobs
from ridgeid_service.store.leases import LeaseLostError, Leases
from ridgeid_service.store.retention import sweep
from ridgeid_service.views import RESULT, ResultView
from ridgeid_workers.work import Outcome

SECRET = "a-credential-to-forget"
REQUEST = parse_request({"target": {"type": "teacher", "inputs": 3, "neurons": 2}})
ENDPOINT = parse_request(
    {"target": {"type": "endpoint", "url": "http://127.0.0.1/v2/models/m/infer", "headers": {"X-Key": SECRET}}}
)
SMALL = Ticket("small", 100)
DAY = 86_400


@pytest.fixture(scope="module")
def postgres_server():
    if not postgres_program("initdb") and "CI" not in os.environ:
        pytest.skip("PostgreSQL is not installed")
    with postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return sqlite_url(tmp_path)
    server = request.getfixturevalue("postgres_server")
    server.run("psql", server.url, "-qc", "SET client_min_messages = error; DROP SCHEMA public CASCADE")
    server.run("psql", server.url, "-qc", "CREATE SCHEMA public")
    return server.url


@pytest.fixture
def store(url):
    engine = open_database(url)
    yield SimpleNamespace(
        engine=engine,
        jobs=Jobs(engine, max_queued=50),
        leases=Leases(engine, lease_seconds=600, max_attempts=3),
        expired_leases=Leases(engine, lease_seconds=-1, max_attempts=3),
    )
    engine.dispose()


@pytest.fixture(scope="module")
def result():
    return ResultView.of(Outcome(identify(Teacher(3, 2).build(), 3), None))


def together(call, times):
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(lambda _: call(), range(times)))


def count(store, table):
    with store.engine.connect() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_the_migrations_give_the_declared_schema(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_database_opens_again_with_its_jobs(store, url):
    job = store.jobs.submit(REQUEST, SMALL)
    engine = open_database(url)
    assert Jobs(engine, 1).get(job.id) == job
    engine.dispose()


def test_a_database_of_a_later_release_is_left_alone(store, url):
    with store.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(RidgeidError, match="later release"):
        open_database(url)


@pytest.mark.parametrize(
    ("location", "words"),
    [
        (f"user:{SECRET}@host", "must look like"),
        (f"mysql://user:{SECRET}@127.0.0.1/jobs", "must look like"),
        (f"postgresql://user:{SECRET}/jobs", "must look like"),
        (f"postgresql://user:{SECRET}@127.0.0.1:PORT/jobs", "cannot be opened"),
    ],
)
def test_a_bad_location_is_explained_without_its_password(location, words, closed_port):
    with pytest.raises(RidgeidError, match=words) as refusal:
        open_database(location.replace("PORT", str(closed_port)))
    assert SECRET not in str(refusal.value)


def test_racing_dispatchers_claim_each_job_once(store):
    ids = [store.jobs.submit(REQUEST, SMALL).id for _ in range(30)]
    leases = together(lambda: store.leases.claim("small"), 60)
    assert sorted(lease.job_id for lease in leases if lease) == sorted(ids)


def test_a_lane_is_first_come_first_served_and_holds_up_no_other(store):
    huge, modest = (store.jobs.submit(REQUEST, Ticket("large", size)).id for size in (2**40, 10))
    small = store.jobs.submit(REQUEST, SMALL).id
    assert store.leases.claim("large", free_memory=2**35) is None
    assert store.leases.claim("small").job_id == small
    assert [store.leases.claim("large").job_id for _ in range(2)] == [huge, modest]


def test_a_job_whose_lease_ran_out_is_taken_over_and_its_old_holder_can_write_nothing(store, result):
    job = store.jobs.submit(REQUEST, SMALL)
    old = store.expired_leases.claim("small")
    store.expired_leases.report(old, None, (0, b"paid for"))
    assert store.leases.reclaim_expired(own_jobs=[job.id]) == []
    assert store.leases.reclaim_expired() == [job.id]
    new = store.leases.claim("small")
    assert (new.attempt, store.leases.reclaim_expired()) == (2, [])

    for write in (
        lambda: store.leases.report(old, Progress("span", 0.5, 9, 9), (1, b"stale")),
        lambda: store.leases.finish(old, result, b"stale"),
        lambda: store.leases.fail(old, "stale"),
        lambda: store.leases.hand_back(old),
    ):
        with pytest.raises(LeaseLostError):
            write()
    store.leases.crashed(old)
    assert (store.jobs.get(job.id).status, store.leases.journal(new)) == ("running", [b"paid for"])

    store.leases.finish(new, result, b"network")
    with pytest.raises(LeaseLostError):
        store.leases.finish(new, result, b"twice")
    assert (store.jobs.document(job.id, "network"), store.leases.journal(new)) == (b"network", [])
    assert RESULT.validate_json(store.jobs.document(job.id, "result")) == result


def test_a_report_renews_the_lease_and_may_be_repeated(store):
    job = store.jobs.submit(REQUEST, SMALL)
    lease = store.expired_leases.claim("small")
    for _ in range(2):
        store.leases.report(lease, Progress("span", 0.5, 2**40, 7), (0, b"page"))
    assert (store.leases.reclaim_expired(), store.leases.journal(lease)) == ([], [b"page"])
    assert store.jobs.get(job.id).as_progress() == Progress("span", 0.5, 2**40, 7)


def test_crashes_are_capped_but_handing_back_is_free(store):
    job = store.jobs.submit(REQUEST, SMALL)
    for _ in range(5):
        store.leases.hand_back(store.leases.claim("small"))
    for status in ("queued", "queued", "failed"):
        store.leases.crashed(store.leases.claim("small"))
        assert store.jobs.get(job.id).status == status
    assert "3 attempts" in store.jobs.get(job.id).error


@pytest.mark.parametrize("ending", ["cancel", "delete"])
def test_a_job_that_is_taken_away_refuses_its_next_report(store, ending):
    job = store.jobs.submit(REQUEST, SMALL)
    lease = store.leases.claim("small")
    getattr(store.jobs, ending)(job.id)
    with pytest.raises(LeaseLostError):
        store.leases.report(lease, None)


def test_a_resumed_job_keeps_its_journal_and_its_network(store, result):
    job = store.jobs.submit(REQUEST, SMALL)
    with pytest.raises(RefusedError, match="queued"):
        store.jobs.resume(job.id, REQUEST, SMALL)
    lease = store.leases.claim("small")
    store.leases.report(lease, None, (0, b"page"))
    store.leases.finish(lease, replace(result, verified=False, message="a server said \0"), b"best so far")
    resumed = store.jobs.resume(job.id, REQUEST, SMALL)
    assert (resumed.status, resumed.error, resumed.finished_at) == ("queued", None, None)
    assert store.leases.journal(store.leases.claim("small")) == [b"page"]
    assert store.jobs.document(job.id, "network") == b"best so far"


def test_racing_submissions_under_one_key_make_one_job(store):
    assert len({job.id for job in together(lambda: store.jobs.submit(REQUEST, SMALL, "key"), 16)}) == 1
    with pytest.raises(RefusedError, match="different job"):
        store.jobs.submit(ENDPOINT, SMALL, "key")


def test_a_full_queue_refuses_new_jobs_but_not_repeats(store):
    jobs = Jobs(store.engine, max_queued=1)
    first = jobs.submit(REQUEST, SMALL, "key")
    with pytest.raises(RefusedError) as refusal:
        jobs.submit(REQUEST, SMALL)
    assert (refusal.value.status, list(refusal.value.headers)) == (429, ["Retry-After"])
    assert jobs.submit(REQUEST, SMALL, "key") == first
    store.leases.claim("small")
    jobs.submit(REQUEST, SMALL)
    assert jobs.counts() == {"queued": 1, "running": 1, "succeeded": 0, "failed": 0, "cancelled": 0}


@pytest.mark.parametrize("ending", ["finish", "fail", "cancel", "crash"])
def test_credentials_outlive_a_crash_but_not_the_job(store, result, tmp_path, ending):
    job = store.jobs.submit(ENDPOINT, SMALL)
    for _ in range(2):
        store.leases.crashed(store.leases.claim("small"))
    lease = store.leases.claim("small")
    assert store.leases.request(lease).target.headers == {"X-Key": SECRET}
    {
        "finish": lambda: store.leases.finish(lease, result, b""),
        "fail": lambda: store.leases.fail(lease, "no"),
        "cancel": lambda: store.jobs.cancel(job.id),
        "crash": lambda: store.leases.crashed(lease),
    }[ending]()
    assert not store.leases.request(lease).target.headers
    sweep(store.engine, days=1)
    assert not any(SECRET.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_retention_takes_only_what_is_old_and_unused(store):
    files = Files(store.engine)
    needed, unused = files.add(b"needed"), files.add(b"unused")
    old, recent = (store.jobs.submit(REQUEST, SMALL).id for _ in range(2))
    waiting = store.jobs.submit(parse_request({"target": {"type": "file", "file": needed}}), SMALL).id
    store.leases.report(store.leases.claim("small"), None, (0, b"page"))
    store.jobs.cancel(old)
    with store.engine.begin() as connection:
        jobs = tables.jobs.c
        connection.execute(update(tables.jobs).values(created_at=0, finished_at=jobs.finished_at - 2 * DAY))
        connection.execute(update(tables.files).values(uploaded_at=0))
    store.jobs.cancel(recent)

    sweep(store.engine, days=1)
    assert [job.id for job in store.jobs.page(10).jobs] == [waiting, recent]
    assert (count(store, tables.documents), count(store, tables.journal)) == (2, 0)
    assert hashlib.sha256(files.read(needed)).hexdigest() == needed
    with pytest.raises(InvalidArgumentError):
        files.read(unused)
