"""One attempt at one job: it carries the coordinator's news to the database until the job ends or is taken away."""

import itertools
import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from sqlalchemy.exc import OperationalError
from tenacity import Retrying, retry_if_exception_type, stop_when_event_set, wait_fixed

from ridgeid import formats
from ridgeid_service.kinds.base import JobRequest
from ridgeid_service.metrics import ATTEMPTS, JOB_QUERIES, JOB_SECONDS
from ridgeid_service.store.leases import Lease, LeaseLostError, Leases
from ridgeid_service.targets import Reach
from ridgeid_workers.errors import CoordinatorLostError
from ridgeid_workers.work import Failure, Finished

if TYPE_CHECKING:
    from ridgeid_workers.cluster import Cluster

REPORT_SECONDS = 0.25  # also how soon a cancelled job stops
DATABASE_RETRY_SECONDS = 0.5

P = ParamSpec("P")
Value = TypeVar("Value")


class Attempt:
    def __init__(
        self, lease: Lease, leases: Leases, cluster: "Cluster", reach: Reach, stopping: threading.Event
    ) -> None:
        self._lease, self._leases, self._cluster, self._stopping = lease, leases, cluster, stopping
        self._reach = reach
        self._log = logging.LoggerAdapter(logging.getLogger(__name__), {"job": lease.job_id})

    def run(self) -> None:
        self._log.info("attempt %d started", self._lease.attempt)
        try:
            ATTEMPTS.labels(self._conclude()).inc()
            if self._lease.lane == "remote":
                self._leases.scrub()
        except LeaseLostError:
            ATTEMPTS.labels("stopped").inc()
            self._log.info("stopped: it was cancelled, deleted or taken over")
        except Exception:
            self._log.exception("could not be recorded; it is left until its lease runs out")

    def _conclude(self) -> str:
        """Run it and record its end. Returns a word for how that was."""
        try:
            request = self._patiently(self._leases.request)
            ending = self._follow(request)
        except CoordinatorLostError as error:
            self._log.warning("%s", error)
            self._patiently(self._leases.crashed)
            return "crashed"
        except (LeaseLostError, OperationalError):
            raise
        except Exception as error:
            ending = Failure.of(error)
        match ending:
            case None:
                self._patiently(self._leases.hand_back)
                self._log.info("handed back")
                return "handed_back"
            case Failure(message, trace):
                self._patiently(self._leases.fail, message)
                self._log.warning("failed: %r%s", message, trace and f"\n{trace}")
                return "failed"
            case Finished():
                result, network = request.view(ending), formats.dumps(ending.network, "npz") if ending.network else None
                self._patiently(self._leases.finish, result, network)
                verdict = "succeeded" if result.succeeded else "unverified"
                self._log.info("%s after %d queries and %.2f s", verdict, result.queries, result.seconds)
                JOB_SECONDS.labels(self._lease.lane).observe(result.seconds)
                JOB_QUERIES.labels(self._lease.lane).observe(result.queries)
                return verdict

    def _follow(self, request: JobRequest) -> Finished | Failure | None:
        """How the run ended, or None if the service is stopping."""
        work = self._patiently(lambda _: request.work(self._reach))
        pages = self._patiently(self._leases.journal)
        positions = itertools.count(len(pages))
        with self._cluster.run(f"{self._lease.job_id}/{self._lease.attempt}", work, pages) as run:
            del pages
            while not self._stopping.is_set():
                news = run.news(REPORT_SECONDS)
                page = (next(positions), news.page) if news.page else None
                self._patiently(self._leases.report, news.progress, page)
                if news.ending:
                    return news.ending
        return None

    def _patiently(self, call: Callable[Concatenate[Lease, P], Value], *args: P.args, **kwargs: P.kwargs) -> Value:
        """Outlast a restart of the database."""
        retrying = Retrying(
            retry=retry_if_exception_type(OperationalError),
            wait=wait_fixed(DATABASE_RETRY_SECONDS),
            stop=stop_when_event_set(self._stopping),
            reraise=True,
        )
        return retrying(call, self._lease, *args, **kwargs)
