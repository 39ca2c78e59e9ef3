"""The queue as its users see it."""

import hashlib
import uuid
from http import HTTPStatus
from typing import Any, Literal, get_args

from sqlalchemy import Connection, Engine, delete, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from ridgeid_service.admission import Ticket
from ridgeid_service.kinds.base import JobRequest
from ridgeid_service.refusals import RefusedError
from ridgeid_service.store.database import clock
from ridgeid_service.store.tables import documents, jobs
from ridgeid_service.views import UNFINISHED, JobPage, JobView, Status

RETRY_WHEN_FULL = {"Retry-After": "10"}


class Jobs:
    def __init__(self, engine: Engine, max_queued: int) -> None:
        self._engine, self._max_queued, self._now = engine, max_queued, clock(engine)

    def submit(self, request: JobRequest, ticket: Ticket, idempotency_key: str | None = None) -> JobView:
        """Queue a job, or return the one that was submitted under this key."""
        stored, secrets = request.stored()
        fingerprint = hashlib.sha256(stored.encode()).hexdigest()
        new_job = insert(jobs).values(
            id=uuid.uuid4().hex,
            kind=request.kind,
            name=request.name,
            status="queued",
            idempotency_key=idempotency_key,
            fingerprint=fingerprint,
            created_at=self._now,
            **request.summary(),
            **vars(ticket),
        )
        try:
            with self._engine.begin() as connection:
                row = connection.execute(new_job.returning(jobs)).one()
                self._check_room(connection)
                connection.execute(insert(documents).values(job_id=row.id, request=stored, secrets=secrets))
        except IntegrityError:
            with self._engine.connect() as connection:
                row = connection.execute(select(jobs).where(jobs.c.idempotency_key == idempotency_key)).one()
        if row.fingerprint != fingerprint:
            raise RefusedError(HTTPStatus.UNPROCESSABLE_ENTITY, "this Idempotency-Key was used for a different job")
        return _view(row)

    def get(self, job_id: str) -> JobView:
        with self._engine.connect() as connection:
            row = connection.execute(select(jobs).where(jobs.c.id == job_id)).first()
        if row is None:
            raise unknown_job()
        return _view(row)

    def page(self, limit: int, cursor: int | None = None, status: Status | None = None) -> JobPage:
        query = select(jobs).order_by(jobs.c.number.desc()).limit(limit + 1)
        if cursor is not None:
            query = query.where(jobs.c.number < cursor)
        if status:
            query = query.where(jobs.c.status == status)
        with self._engine.connect() as connection:
            rows = connection.execute(query).all()
        next_cursor = str(rows[limit - 1].number) if len(rows) > limit else None
        return JobPage(jobs=[_view(row) for row in rows[:limit]], next_cursor=next_cursor)

    def document(self, job_id: str, name: Literal["request", "result", "network"]) -> Any:
        with self._engine.connect() as connection:
            value = connection.scalar(select(documents.c[name]).where(documents.c.job_id == job_id))
        if value is None:
            job = self.get(job_id)
            if (job.kind, name) == ("sweep", "network"):
                raise RefusedError(HTTPStatus.CONFLICT, "a sweep job has no network")
            reason = f": {job.error}" if job.error else ""
            raise RefusedError(HTTPStatus.CONFLICT, f"the job has no {name}; its status is {job.status}{reason}")
        return value

    def cancel(self, job_id: str) -> JobView:
        """Whoever runs the job finds its next write refused, and stops."""
        unfinished = update(jobs).where(jobs.c.id == job_id, jobs.c.status.in_(UNFINISHED))
        with self._engine.begin() as connection:
            if connection.execute(unfinished.values(status="cancelled", finished_at=self._now)).rowcount:
                connection.execute(update(documents).where(documents.c.job_id == job_id).values(secrets=None))
        job = self.get(job_id)
        if job.status != "cancelled":
            raise RefusedError(HTTPStatus.CONFLICT, f"the job has already {job.status}")
        return job

    def resume(self, job_id: str, request: JobRequest, ticket: Ticket) -> JobView:
        """Queue a failed or cancelled job again, with its journal."""
        stored, secrets = request.stored()
        afresh = {"status": "queued", "error": None, "finished_at": None, "crashes": 0, **vars(ticket)}
        stopped = update(jobs).where(jobs.c.id == job_id, jobs.c.status.in_(("failed", "cancelled")))
        with self._engine.begin() as connection:
            row = connection.execute(stopped.values(**afresh, **request.summary()).returning(jobs)).first()
            if row:
                self._check_room(connection)
                its_documents = update(documents).where(documents.c.job_id == job_id)
                connection.execute(its_documents.values(request=stored, secrets=secrets, result=None))
                return _view(row)
        status = self.get(job_id).status
        raise RefusedError(HTTPStatus.CONFLICT, f"only a failed or cancelled job resumes; its status is {status}")

    def counts(self) -> dict[Status, int]:
        with self._engine.connect() as connection:
            rows = connection.execute(select(jobs.c.status, func.count()).group_by(jobs.c.status))
            return dict.fromkeys(get_args(Status), 0) | {row[0]: row[1] for row in rows}

    def delete(self, job_id: str) -> None:
        with self._engine.begin() as connection:
            if not connection.execute(delete(jobs).where(jobs.c.id == job_id)).rowcount:
                raise unknown_job()

    def _check_room(self, connection: Connection) -> None:
        if connection.execute(select(func.count()).where(jobs.c.status == "queued")).scalar_one() > self._max_queued:
            detail = f"the queue is full, with {self._max_queued:,} jobs waiting"
            raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, detail, RETRY_WHEN_FULL)


def unknown_job() -> RefusedError:
    return RefusedError(HTTPStatus.NOT_FOUND, "there is no job with this id")


def _view(row: Any) -> JobView:
    return JobView.model_validate(row._asdict())
