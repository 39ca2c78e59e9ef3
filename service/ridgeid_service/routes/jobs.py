"""Submitting jobs, following them and fetching what they found."""

import asyncio
import re
import time
from http import HTTPStatus
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Depends, Header, Query, Response
from fastapi.concurrency import run_in_threadpool

from ridgeid import formats
from ridgeid.checks import MAX_COUNT
from ridgeid.errors import InvalidArgumentError
from ridgeid.formats import NetworkFormat
from ridgeid_service.admission import admit
from ridgeid_service.context import Context, Service
from ridgeid_service.requests import EXAMPLES, AnyRequest
from ridgeid_service.resumption import Resumption
from ridgeid_service.store.jobs import unknown_job
from ridgeid_service.views import RESULT, AnyResult, JobPage, JobView, Status, SweepView

MAX_PAGE = 500
MAX_WAIT_SECONDS = 60
SHORTEST_LOOK_SECONDS, LONGEST_LOOK_SECONDS = 0.02, 1.0
LOOK_SHARE = 0.1  # of the time waited so far, so that waiting adds a tenth to a job at most

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


async def _job_id(id: str) -> str:
    if not re.fullmatch("[0-9a-f]+", id):
        raise unknown_job()
    return id


async def _wait_seconds(
    prefer: Annotated[
        list[str] | None,
        Header(description=f"`wait=N` holds the reply until the job ends, for up to N ≤ {MAX_WAIT_SECONDS} seconds."),
    ] = None,
) -> float:
    """RFC 7240: preferences that are not understood are ignored."""
    wait = re.search(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+)', ",".join(prefer or ()), re.IGNORECASE)
    return min(float(wait[1]), MAX_WAIT_SECONDS) if wait else 0


JobId = Annotated[str, Depends(_job_id)]
WaitSeconds = Annotated[float, Depends(_wait_seconds)]
IdempotencyKey = Annotated[
    str | None, Header(min_length=1, max_length=255, description="Repeats with the same key return the same job.")
]


@router.post("", status_code=HTTPStatus.ACCEPTED)
async def submit_job(
    request: Annotated[AnyRequest, Body(openapi_examples=EXAMPLES)],
    service: Service,
    response: Response,
    wait: WaitSeconds,
    idempotency_key: IdempotencyKey = None,
) -> JobView:
    """Queue a job. `Location` says where to follow it."""

    def submit() -> JobView:
        ticket = admit(request, service.reach, service.settings.memory, service.cluster.has_gpu)
        return service.jobs.submit(request, ticket, idempotency_key)

    job = await run_in_threadpool(submit)
    service.dispatcher.wake()
    response.headers["Location"] = f"{router.prefix}/{job.id}"
    return await _when_finished(service, job, wait)


@router.get("")
def list_jobs(
    service: Service,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 50,
    cursor: Annotated[int | None, Query(ge=0, le=MAX_COUNT)] = None,
    status: Status | None = None,
) -> JobPage:
    return service.jobs.page(limit, cursor, status)


@router.get("/{id}")
async def get_job(job_id: JobId, service: Service, wait: WaitSeconds) -> JobView:
    return await _when_finished(service, await run_in_threadpool(service.jobs.get, job_id), wait)


@router.get("/{id}/result", response_model=AnyResult)
def get_result(job_id: JobId, service: Service, format: Literal["json", "csv"] = "json") -> Response:
    """The report, whose `kind` is the job's. A job that failed verification has one too. `csv` is for sweeps."""
    document = service.jobs.document(job_id, "result")
    if format == "json":
        return Response(document, media_type="application/json")
    if not isinstance(result := RESULT.validate_json(document), SweepView):
        raise InvalidArgumentError("format", "can be csv only for a sweep")
    return Response(result.to_csv(), headers=attachment(job_id, format), media_type="text/csv")


@router.get("/{id}/network", response_class=Response)
def get_network(job_id: JobId, service: Service, format: NetworkFormat = "npz") -> Response:
    """The best network that was found, verified or not."""
    data = service.jobs.document(job_id, "network")
    return Response(
        data if format == "npz" else formats.dumps(formats.loads(data), format),
        media_type="application/json" if format == "json" else "application/octet-stream",
        headers=attachment(job_id, format),
    )


@router.post("/{id}/cancel")
def cancel_job(job_id: JobId, service: Service) -> JobView:
    return service.jobs.cancel(job_id)


@router.post("/{id}/resume", status_code=HTTPStatus.ACCEPTED)
def resume_job(job_id: JobId, service: Service, changes: Resumption | None = None) -> JobView:
    """Go on with a failed or cancelled job. The answers that it has are not paid for again."""
    request = (changes or Resumption()).applied_to(service.jobs.document(job_id, "request"), service.jobs.get(job_id))
    ticket = admit(request, service.reach, service.settings.memory, service.cluster.has_gpu)
    job = service.jobs.resume(job_id, request, ticket)
    service.dispatcher.wake()
    return job


@router.delete("/{id}", status_code=HTTPStatus.NO_CONTENT)
def delete_job(job_id: JobId, service: Service) -> None:
    """Forget the job and all that it stored. If it is running, it stops."""
    service.jobs.delete(job_id)


def attachment(job_id: str, format: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{job_id}.{format}"'}


async def _when_finished(service: Context, job: JobView, seconds: float) -> JobView:
    """A job that runs here is watched closely. Any other is looked up in the database, less and less often."""
    start, dispatcher = time.monotonic(), service.dispatcher
    while not job.finished and not dispatcher.stopping and (waited := time.monotonic() - start) < seconds:
        pause = min(max(LOOK_SHARE * waited, SHORTEST_LOOK_SECONDS), LONGEST_LOOK_SECONDS, seconds - waited)
        await asyncio.sleep(SHORTEST_LOOK_SECONDS if dispatcher.runs(job.id) else pause)
        if not dispatcher.runs(job.id) or dispatcher.stopping or time.monotonic() - start >= seconds:
            job = await run_in_threadpool(service.jobs.get, job.id)
    return job
