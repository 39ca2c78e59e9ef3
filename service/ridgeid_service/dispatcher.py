"""Claims queued jobs while there is room for them, and gives each a thread that sees it through."""

import logging
import threading
import time
from typing import TYPE_CHECKING

from sqlalchemy.exc import OperationalError

from ridgeid_service.attempt import Attempt
from ridgeid_service.kinds.base import LANES, Lane
from ridgeid_service.settings import Settings
from ridgeid_service.store.leases import Lease, Leases
from ridgeid_service.targets import Reach

if TYPE_CHECKING:
    from ridgeid_workers.cluster import Cluster

POLL_SECONDS = 0.5  # for jobs that came through another replica
HAND_BACK_SECONDS = 5.0

logger = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, leases: Leases, cluster: "Cluster", reach: Reach, settings: Settings) -> None:
        self._leases, self._cluster, self._reach, self._settings = leases, cluster, reach, settings
        self._running: dict[Lease, threading.Thread] = {}
        self._woken, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._dispatch, name="dispatcher", daemon=True)

    def __enter__(self) -> "Dispatcher":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        """Hand the running jobs back."""
        self.stop()
        deadline = time.monotonic() + HAND_BACK_SECONDS
        self._thread.join(HAND_BACK_SECONDS)
        for thread in list(self._running.values()):
            thread.join(max(deadline - time.monotonic(), 0))

    @property
    def stopping(self) -> bool:
        return self._stopping.is_set()

    def runs(self, job_id: str) -> bool:
        return any(lease.job_id == job_id for lease in list(self._running))

    def stop(self) -> None:
        self._stopping.set()
        self.wake()

    def wake(self) -> None:
        self._woken.set()

    def _dispatch(self) -> None:
        while not self.stopping:
            self._woken.clear()
            try:
                for job_id in self._leases.reclaim_expired([lease.job_id for lease in list(self._running)]):
                    logger.warning("its lease ran out", extra={"job": job_id})
                for lane in LANES:
                    self._fill(lane)
            except OperationalError as error:
                logger.warning("the database is not answering: %s", error.orig)
            except Exception:
                logger.exception("could not claim jobs")
            self._woken.wait(POLL_SECONDS)

    def _fill(self, lane: Lane) -> None:
        while not self.stopping:
            running = list(self._running)
            if sum(lease.lane == lane for lease in running) >= self._settings.jobs_per_lane:
                return
            # Small jobs do not count, or a stream of them could keep a large one out for ever.
            used = sum(lease.memory_bytes for lease in running if lease.lane != "small")
            lease = self._leases.claim(lane, self._settings.memory - used if used and lane != "small" else None)
            if lease is None:
                return
            thread = self._running[lease] = threading.Thread(target=self._attend, args=(lease,), daemon=True)
            thread.start()

    def _attend(self, lease: Lease) -> None:
        try:
            Attempt(lease, self._leases, self._cluster, self._reach, self._stopping).run()
        finally:
            del self._running[lease]
            self.wake()
