"""The cluster as a service uses it: start a job's run on a warm coordinator, ask it for news, and stop it."""

import itertools
import logging
import math
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ridgeid_workers.coordinator import CoordinatorActor, News
from ridgeid_workers.demand import Demand, Need
from ridgeid_workers.errors import ClusterError, CoordinatorLostError
from ridgeid_workers.fleet import Fleet
from ridgeid_workers.pool import Seat
from ridgeid_workers.work import Work

TEND_SECONDS = 0.25
SILENT_SECONDS = 10.0  # a cluster that could not be tended for so long is not ready
WARM_UP_SECONDS = 120.0
WARM_COORDINATORS = 2

logger = logging.getLogger(__name__)
_Coordinator: Any = ray.remote(CoordinatorActor)


class Run:
    """One attempt at a job."""

    def __init__(
        self, coordinator: Any, fleet: Fleet, turn: int, name: str, work: Work[Any], journal: Sequence[bytes]
    ) -> None:
        self.coordinator, self.need = coordinator, Need(work.device)
        self.pid: int | None = None
        self.ended = False
        self._fleet, self._turn = fleet, turn
        self._seats = self._ranked_seats()
        self._call = coordinator.start.remote(name, work, journal, self._seats)

    def news(self, seconds: float) -> News:
        """What has happened, within about ``seconds``; nothing, if the coordinator is slow to say.

        Asking again tells the coordinator that the last page of its journal is stored.
        """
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
        self.ended, self.need.breadth = reply.ending is not None, reply.breadth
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

    def __init__(self, demand: Demand | None = None) -> None:
        """With a ``demand``, workers and nodes come and go with the jobs. Without, every worker is kept warm."""
        self.fleet, self._demand = Fleet(demand.idle_seconds if demand else math.inf), demand
        self.runs: dict[str, Run] = {}
        self._turns = itertools.count()
        self._lock = threading.Lock()
        self._node = ray.get_runtime_context().get_node_id()
        self._spares = [self._new_coordinator() for _ in range(WARM_COORDINATORS)]
        self._tended = -math.inf
        self._closing = threading.Event()
        self._tender = threading.Thread(target=self._tend, name="cluster", daemon=True)

    def __enter__(self) -> "Cluster":
        self._tend_once()
        self._tender.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._tender.join(SILENT_SECONDS)
        if self._demand and self.reachable:
            self._demand.update([])

    @property
    def reachable(self) -> bool:
        return time.monotonic() - self._tended < SILENT_SECONDS

    @property
    def has_gpu(self) -> bool:
        """Whether it has one or may get one."""
        return self._demand is not None or any(place.gpu for place in self.fleet.statuses)

    def warm_up(self) -> None:
        """Wait until a job would start at once."""
        deadline = time.monotonic() + WARM_UP_SECONDS
        ray.get([spare.pid.remote() for spare in self._spares], timeout=WARM_UP_SECONDS)
        while not self._demand and not all(self.fleet.statuses.values()):
            if time.monotonic() > deadline:
                raise ClusterError(f"the workers did not start in {WARM_UP_SECONDS:g} s")
            time.sleep(TEND_SECONDS)

    @contextmanager
    def run(self, name: str, work: Work[Any], journal: Sequence[bytes] = ()) -> Iterator[Run]:
        """Start the work. Leaving the block before it has ended stops it."""
        with self._lock:
            coordinator = self._spares.pop()
            if not self._spares:
                self._spares.append(self._new_coordinator())
        run = self.runs[name] = Run(coordinator, self.fleet, next(self._turns), name, work, journal)
        try:
            yield run
        finally:
            del self.runs[name]
            if run.ended:
                with self._lock:
                    self._spares.append(coordinator)
            else:
                ray.kill(coordinator)
            self.fleet.release(name)

    def _new_coordinator(self) -> Any:
        """On the service's own node, which no autoscaler takes away."""
        here = NodeAffinitySchedulingStrategy(self._node, soft=False)
        return _Coordinator.options(num_cpus=0, enable_task_events=False, scheduling_strategy=here).remote()

    def _tend(self) -> None:
        while not self._closing.wait(TEND_SECONDS):
            try:
                self._tend_once()
            except Exception:
                logger.exception("could not tend the workers")

    def _tend_once(self) -> None:
        runs = dict(self.runs)
        wanted = self._demand.update([run.need for run in runs.values()]) if self._demand else sys.maxsize
        self.fleet.tend(list(runs), wanted)
        self._tended = time.monotonic()
