"""The service, from Python."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from http import HTTPStatus
from typing import Any, Self

import httpx
from pydantic import ValidationError
from pydantic_core import to_json
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_exponential

from ridgeid import formats
from ridgeid.errors import RidgeidError
from ridgeid.formats import NetworkFormat
from ridgeid.network import Network
from ridgeid_service import DEFAULT_URL
from ridgeid_service.views import (
    RESULT,
    AnyResult,
    ClusterView,
    EstimateView,
    FileView,
    JobPage,
    JobView,
    Problem,
    Status,
)

TIMEOUT_SECONDS = 60.0
PATIENCE_SECONDS = 120.0  # enough for a service to be restarted
LONGEST_PAUSE_SECONDS = 2.0
QUIET_WAIT_SECONDS, WATCHED_WAIT_SECONDS = 30, 1

_PASSING = (None, HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)


class ServiceError(RidgeidError):
    """The service refused, with ``status`` and perhaps a ``problem`` document, or could not be reached."""

    def __init__(self, message: str, status: int | None = None, problem: Problem | None = None) -> None:
        super().__init__(message)
        self.status, self.problem = status, problem


class Client:
    def __init__(self, url: str = DEFAULT_URL, *, token: str | None = None) -> None:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = httpx.Client(
            base_url=url if "://" in url else f"http://{url}", headers=headers, timeout=TIMEOUT_SECONDS
        )
        self._has_answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(self, job: Mapping[str, Any], *, idempotency_key: str | None = None) -> JobView:
        """Queue a job, given as the API's JSON document. NumPy arrays may stand for lists."""
        return self._job("POST", "/v1/jobs", job, {"Idempotency-Key": idempotency_key or uuid.uuid4().hex})

    def estimate(self, job: Mapping[str, Any]) -> EstimateView:
        """What a job, or a size such as ``{"inputs": 50, "neurons": 1000}``, would cost. No query is spent."""
        return EstimateView.model_validate_json(self._send_json("POST", "/v1/estimates", job))

    def upload(self, data: bytes) -> FileView:
        """Store a model file or a table, for a job to name by its id."""
        return FileView.model_validate_json(self._send("POST", "/v1/files", content=data).content)

    def job(self, job_id: str) -> JobView:
        return self._job("GET", f"/v1/jobs/{job_id}")

    def wait(
        self, job_id: str, on_progress: Callable[[JobView], None] | None = None, timeout: float | None = None
    ) -> JobView:
        """The job once it has ended, however that was. After ``timeout`` seconds it raises TimeoutError."""
        start = time.monotonic()
        seconds = QUIET_WAIT_SECONDS if on_progress is None and timeout is None else WATCHED_WAIT_SECONDS
        while True:
            job = self._job("GET", f"/v1/jobs/{job_id}", headers={"Prefer": f"wait={seconds}"})
            if on_progress:
                on_progress(job)
            if job.finished:
                return job
            if timeout is not None and time.monotonic() - start > timeout:
                raise TimeoutError(f"job {job_id} is still {job.status} after {timeout:g} s")

    def result(self, job_id: str) -> AnyResult:
        return RESULT.validate_json(self._send("GET", f"/v1/jobs/{job_id}/result").content)

    def network(self, job_id: str) -> Network:
        return formats.loads(self.download(job_id))

    def download(self, job_id: str, format: NetworkFormat = "npz") -> bytes:
        return self._send("GET", f"/v1/jobs/{job_id}/network", params={"format": format}).content

    def report(self, job_id: str) -> str:
        """The web page's report, as one HTML file."""
        return self._send("GET", f"/v1/jobs/{job_id}/report").text

    def jobs(self, status: Status | None = None) -> Iterator[JobView]:
        """All jobs, newest first."""
        params: dict[str, str] = {"status": status} if status else {}
        while True:
            page = JobPage.model_validate_json(self._send("GET", "/v1/jobs", params=params).content)
            yield from page.jobs
            if page.next_cursor is None:
                return
            params["cursor"] = page.next_cursor

    def cancel(self, job_id: str) -> JobView:
        return self._job("POST", f"/v1/jobs/{job_id}/cancel")

    def resume(self, job_id: str, **changes: Any) -> JobView:
        """Go on with a failed or cancelled job, perhaps with new ``max_queries``, ``headers`` or ``url``."""
        return self._job("POST", f"/v1/jobs/{job_id}/resume", changes)

    def workers(self) -> ClusterView:
        return ClusterView.model_validate_json(self._send("GET", "/v1/workers").content)

    def delete(self, job_id: str) -> None:
        self._send("DELETE", f"/v1/jobs/{job_id}")

    def _job(self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None) -> JobView:
        return JobView.model_validate_json(self._send_json(method, path, body, headers))

    def _send_json(self, method: str, path: str, body: Any, headers: Mapping[str, str] | None = None) -> bytes:
        content = None if body is None else to_json(body, fallback=lambda array: array.tolist())
        headers = {"Content-Type": "application/json", **(headers or {})}
        return self._send(method, path, content=content, headers=headers).content

    def _send(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """A service that has answered before is waited for; one that never has is probably not there."""
        retrying = Retrying(
            retry=retry_if_exception(
                lambda error: self._has_answered and isinstance(error, ServiceError) and error.status in _PASSING
            ),
            wait=wait_exponential(max=LONGEST_PAUSE_SECONDS),
            stop=stop_after_delay(PATIENCE_SECONDS),
            reraise=True,
        )
        return retrying(self._send_once, method, path, **arguments)

    def _send_once(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, **arguments)
        except httpx.TransportError as error:
            url = self._http.base_url
            raise ServiceError(f"no service answers at {url} ({error}); `ridgeid serve` starts one") from error
        self._has_answered = True
        if response.is_success:
            return response
        status = response.status_code
        try:
            problem = Problem.model_validate_json(response.content)
        except ValidationError:
            raise ServiceError(f"{response.url} answered {status} {response.reason_phrase}", status) from None
        raise ServiceError(problem.detail, status, problem)
