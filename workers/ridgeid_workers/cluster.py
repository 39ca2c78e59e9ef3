"""The cluster as a service uses it: start a job's run on a warm coordinator, ask it for news, and stop it."""

import itertools
import logging
import math
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ridgeid_workers.coordinator import CoordinatorActor, News
from ridgeid_workers.errors import ClusterError, CoordinatorLostError
from ridgeid_workers.fleet import Fleet
from ridgeid_workers.pool import Seat
from ridgeid_workers.work import Identification

TEND_SECONDS = 0.25
SILENT_SECONDS = 10.0  # a cluster that could not be tended for so long is not ready
WARM_UP_SECONDS = 120.0
WARM_COORDINATORS = 2

logger = logging.getLogger(__name__)
_Coordinator: Any = ray.remote(CoordinatorActor)


class Run:
    """One attempt at a job."""

    def __init__(self, coordinator: Any, fleet: Fleet, turn: int, work: Identification) -> None:
        self.name = secrets.token_hex(8)
        self.coordinator, self.device = coordinator, work.options.device
        self.pid: int | None = None
        self.ended = False
        self._fleet, self._turn = fleet, turn
        self._seats = self._ranked_seats()
        self._call = coordinator.start.remote(self.name, work, self._seats)

    def news(self, seconds: float) -> News:
        """What has happened, within about ``seconds``; nothing, if the coordinator is slow to say."""
        if self._call is None:
            seats, known = self._ranked_seats(), self._seats
            self._seats, self._call = seats, self.coordinator.news.remote(None if seats == known else seats, seconds)
        if not ray.wait([self._call], timeout=2 * seconds)[0]:
            return News()
        try:
            reply = ray.get(self._call)
        except RayError as error:
            raise CoordinatorLostError(f"the job's coordinator was lost ({type(error).__name__})") from error
        self._call = None
        if not isinstance(reply, News):
            self.pid = reply
            return self.news(seconds)
        self.ended = reply.ending is not None
        return reply

    def _ranked_seats(self) -> list[Seat]:
        """GPUs first. Runs take turns at who comes first among equals, since that worker gets every lone shard."""
        seats, ranked = self._fleet.seats, []
        for gpu in (True, False):
            equals = [seat for seat in seats if seat.gpu == gpu]
            first = self._turn % max(len(equals), 1)
            ranked += equals[first:] + equals[:first]
        return ranked


class Cluster:
    """Use it as a context manager, inside one of those in ``launch``."""

    def __init__(self, idle_seconds: float = math.inf) -> None:
        self.fleet = Fleet(idle_seconds)
        self._runs: dict[str, Run] = {}
        self._turns = itertools.count()
        self._lock = threading.Lock()
        self._node = ray.get_runtime_context().get_node_id()
        self._spares = [self._new_coordinator() for _ in range(WARM_COORDINATORS)]
        self._tended = -math.inf
        self._closing = threading.Event()
        self._tender = threading.Thread(target=self._tend, name="cluster", daemon=True)

    def __enter__(self) -> "Cluster":
        self.fleet.tend(())
        self._tender.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._tender.join(SILENT_SECONDS)

    @property
    def reachable(self) -> bool:
        return time.monotonic() - self._tended < SILENT_SECONDS

    @property
    def has_gpu(self) -> bool:
        return any(place.gpu for place in self.fleet.statuses)

    def warm_up(self) -> None:
        """Wait until a job would start at once."""
        deadline = time.monotonic() + WARM_UP_SECONDS
        ray.get([spare.pid.remote() for spare in self._spares], timeout=WARM_UP_SECONDS)
        while not all(self.fleet.statuses.values()):
            if time.monotonic() > deadline:
                raise ClusterError(f"the workers did not start in {WARM_UP_SECONDS:g} s")
            time.sleep(TEND_SECONDS)

    @contextmanager
    def run(self, work: Identification) -> Iterator[Run]:
        """Start the work. Leaving the block before it has ended stops it."""
        with self._lock:
            coordinator = self._spares.pop()
            if not self._spares:
                self._spares.append(self._new_coordinator())
        run = Run(coordinator, self.fleet, next(self._turns), work)
        self._runs[run.name] = run
        try:
            yield run
        finally:
            del self._runs[run.name]
            if run.ended:
                self._spares.append(coordinator)
            else:
                ray.kill(coordinator)
            for seat in self.fleet.seats:
                seat.actor.release.remote(run.name)

    def _new_coordinator(self) -> Any:
        """On the service's own node, which no autoscaler takes away."""
        here = NodeAffinitySchedulingStrategy(self._node, soft=False)
        return _Coordinator.options(num_cpus=0, enable_task_events=False, scheduling_strategy=here).remote()

    def _tend(self) -> None:
        while not self._closing.wait(TEND_SECONDS):
            try:
                self.fleet.tend(list(self._runs))
                self._tended = time.monotonic()
            except Exception:
                logger.exception("could not tend the workers")
