"""Prometheus metrics. Jobs by status describe the whole queue; the rest, this replica."""

import time

from prometheus_client import Counter, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

JOBS = Gauge("ridgeid_jobs", "Jobs in the database", ["status"])
WORKERS = Gauge("ridgeid_workers", "Running workers", ["device"])
ATTEMPTS = Counter("ridgeid_attempts", "Attempts at jobs, by how they ended", ["ending"])
JOB_SECONDS = Histogram(
    "ridgeid_job_seconds", "Length of attempts that gave a result", ["lane"], buckets=[4.0**n for n in range(-1, 8)]
)
JOB_QUERIES = Histogram(
    "ridgeid_job_queries", "Queries of jobs that gave a result", ["lane"], buckets=[10.0**n for n in range(3, 10)]
)
REQUEST_SECONDS = Histogram("ridgeid_request_seconds", "Time until a reply starts", ["route", "status"])


def timing_requests(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def send_and_time(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", "other")
                REQUEST_SECONDS.labels(route, int(message["status"])).observe(time.perf_counter() - start)
            await send(message)

        await app(scope, receive, send_and_time)

    return wrapped
