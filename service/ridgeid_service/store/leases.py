"""The queue as a dispatcher sees it.

A claim gives a lease, which each report renews. Every write names the attempt that it belongs to, so once a job has
been cancelled, deleted or claimed again, nothing that its old holder writes has any effect.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Engine, delete, func, insert, select, update

from ridgeid.result import Progress
from ridgeid_service.kinds.base import JobRequest, Lane
from ridgeid_service.requests import restore_request
from ridgeid_service.store.database import clock, scrub
from ridgeid_service.store.tables import documents, jobs, journal
from ridgeid_service.views import RESULT, AnyResult


class LeaseLostError(Exception):
    """The job is no longer this attempt's."""


@dataclass(frozen=True)
class Lease:
    job_id: str
    attempt: int
    lane: Lane
    memory_bytes: int


class Leases:
    def __init__(self, engine: Engine, lease_seconds: float, max_attempts: int) -> None:
        self._engine, self._max_attempts, self._now = engine, max_attempts, clock(engine)
        self._expiry = self._now + lease_seconds

    def claim(self, lane: Lane, free_memory: int | None = None) -> Lease | None:
        """The oldest job of the lane, if it fits. No later job overtakes it."""
        waiting = select(jobs.c.number).where(jobs.c.status == "queued", jobs.c.lane == lane)
        oldest = waiting.order_by(jobs.c.number).limit(1).with_for_update(skip_locked=True).scalar_subquery()
        claim = update(jobs).where(jobs.c.number == oldest)
        if free_memory is not None:
            claim = claim.where(jobs.c.memory_bytes <= free_memory)
        claim = claim.values(
            status="running",
            attempt=jobs.c.attempt + 1,
            lease_expires_at=self._expiry,
            started_at=func.coalesce(jobs.c.started_at, self._now),
        )
        with self._engine.begin() as connection:
            row = connection.execute(claim.returning(jobs.c.id, jobs.c.attempt, jobs.c.memory_bytes)).first()
        return Lease(row.id, row.attempt, lane, row.memory_bytes) if row else None

    def request(self, lease: Lease) -> JobRequest:
        query = select(documents.c.request, documents.c.secrets).where(documents.c.job_id == lease.job_id)
        with self._engine.connect() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise LeaseLostError
        return restore_request(row.request, row.secrets)

    def journal(self, lease: Lease) -> list[bytes]:
        query = select(journal.c.entries).where(journal.c.job_id == lease.job_id).order_by(journal.c.position)
        with self._engine.connect() as connection:
            return list(connection.scalars(query))

    def report(self, lease: Lease, progress: Progress | None, page: tuple[int, bytes] | None = None) -> None:
        """Renew the lease, and store a page of the journal under its position. A report may be made twice."""
        with self._engine.begin() as connection:
            _write(connection, lease, lease_expires_at=self._expiry, **_columns(progress))
            if page:
                place = {"job_id": lease.job_id, "position": page[0]}
                connection.execute(delete(journal).filter_by(**place))
                connection.execute(insert(journal).values(entries=page[1], **place))

    def finish(self, lease: Lease, result: AnyResult, network: bytes | None) -> None:
        values: dict[str, Any] = {"queries": result.queries, "neurons_found": result.neurons}
        if result.succeeded:
            values |= {"status": "succeeded", "progress": 1.0, "stage": None}
        else:
            values |= {"status": "failed", "error": _storable(result.message)}
        with self._engine.begin() as connection:
            _write(connection, lease, finished_at=self._now, **values)
            _close(connection, lease.job_id, result=RESULT.dump_json(result).decode(), network=network)
            if result.succeeded:
                connection.execute(delete(journal).where(journal.c.job_id == lease.job_id))

    def fail(self, lease: Lease, error: str) -> None:
        with self._engine.begin() as connection:
            _write(connection, lease, status="failed", error=_storable(error), finished_at=self._now)
            _close(connection, lease.job_id)

    def scrub(self) -> None:
        scrub(self._engine)

    def hand_back(self, lease: Lease) -> None:
        """Put the job back at the head of its lane, at no cost to it."""
        with self._engine.begin() as connection:
            _write(connection, lease, status="queued")

    def crashed(self, lease: Lease) -> None:
        with self._engine.begin() as connection:
            self._count_crashes(connection, *_fence(lease))

    def reclaim_expired(self, own_jobs: Collection[str] = ()) -> list[str]:
        """Queue again the jobs whose holders went silent. The caller's own are late only if the database was away."""
        expired = (jobs.c.status == "running", jobs.c.lease_expires_at < self._now, jobs.c.id.not_in(own_jobs))
        free = select(jobs.c.number).where(*expired).with_for_update(skip_locked=True)  # a holder may hang in mid-write
        with self._engine.begin() as connection:
            return self._count_crashes(connection, jobs.c.number.in_(free))

    def _count_crashes(self, connection: Connection, *which: Any) -> list[str]:
        requeue = update(jobs).where(*which).values(status="queued", crashes=jobs.c.crashes + 1)
        rows = connection.execute(requeue.returning(jobs.c.id, jobs.c.crashes)).all()
        for job_id, crashes in rows:
            if crashes >= self._max_attempts:
                error = f"gave up after {crashes} attempts that crashed; memory may be short"
                failed = {"status": "failed", "error": error, "finished_at": self._now}
                connection.execute(update(jobs).where(jobs.c.id == job_id).values(failed))
                _close(connection, job_id)
        return [row.id for row in rows]


def _fence(lease: Lease) -> tuple[Any, ...]:
    return jobs.c.id == lease.job_id, jobs.c.attempt == lease.attempt, jobs.c.status == "running"


def _write(connection: Connection, lease: Lease, **values: Any) -> None:
    """The first statement of a transaction, so that the row stays locked until the rest is written."""
    if not connection.execute(update(jobs).where(*_fence(lease)).values(values)).rowcount:
        raise LeaseLostError


def _close(connection: Connection, job_id: str, **values: Any) -> None:
    connection.execute(update(documents).where(documents.c.job_id == job_id).values(secrets=None, **values))


def _columns(progress: Progress | None) -> dict[str, Any]:
    if progress is None:
        return {}
    counts = {"queries": int(progress.queries), "neurons_found": int(progress.neurons_found)}
    return {"stage": progress.stage, "progress": float(progress.fraction), **counts}


def _storable(text: str) -> str:
    """An error may quote a server; PostgreSQL takes neither NUL nor lone surrogates."""
    return text.replace("\0", "").encode(errors="replace").decode()
