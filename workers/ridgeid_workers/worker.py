"""The worker actor. It runs one shard at a time for each job, and several jobs in threads side by side."""

import os
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import ray
from threadpoolctl import ThreadpoolController

from ridgeid.backend import Device, select_backend
from ridgeid.pool import Worker
from ridgeid_workers.work import close

ORPHAN_SECONDS = 60.0  # a run that no service has mentioned for so long has lost its service
RELEASE_GRACE_SECONDS = 2.0


@dataclass(frozen=True)
class Assignment:
    """What a worker needs to join a run. It comes with every shard, so that no worker has to be told beforehand."""

    run: str
    recipe: "ray.ObjectRef[Any]"
    device: Device


@dataclass(frozen=True)
class WorkerStatus:
    pid: int
    runs: int
    busy: int
    """Shards that it is working on."""
    shards: int
    """Shards finished since it started."""
    idle_seconds: float


@dataclass
class _Run:
    worker: Worker | None = None
    busy: threading.Lock = field(default_factory=threading.Lock)
    mentioned: float = field(default_factory=time.monotonic)


class WorkerActor:
    def __init__(self, own_threads: int, node_threads: int, gpu: bool) -> None:
        self._own_threads, self._node_threads, self._gpu = own_threads, node_threads, gpu
        self._blas, self._threads = ThreadpoolController(), 0
        self._blas_owner = ThreadPoolExecutor(1)  # threadpoolctl heeds only the thread that first set a limit
        self._use_threads(node_threads)  # starts them while nothing computes
        self._runs: dict[str, _Run] = {}
        self._shards = 0
        self._last_used = time.monotonic()

    def compute(self, assignment: Assignment, task: Callable[..., Any], shared: Any, shard: Any, alone: bool) -> Any:
        """Run one shard. The only shard of a map may use the whole node, unless another job is here too."""
        run = self._runs.setdefault(assignment.run, _Run())
        with run.busy:
            if run.worker is None:
                backend = select_backend(assignment.device if self._gpu else "cpu")
                run.worker = Worker(ray.get(assignment.recipe).build(), backend)
            self._use_threads(self._node_threads if alone and len(self._runs) == 1 else self._own_threads)
            outcome = task(run.worker, shared, shard)
        self._shards += 1
        return outcome

    def _use_threads(self, count: int) -> None:
        if count != self._threads:
            self._threads = count
            self._blas_owner.submit(lambda: self._blas.limit(limits=self._threads)).result()

    def release(self, name: str) -> None:
        """Forget a run and its black box."""
        run = self._runs.pop(name, None)
        if run is None:
            return
        self._last_used = time.monotonic()
        if run.worker:
            close(run.worker.black_box)
        if not run.busy.acquire(timeout=RELEASE_GRACE_SECONDS):
            os._exit(0)  # a thread cannot be stopped; the fleet replaces this worker, and other jobs repeat a shard

    def status(self, live_runs: Collection[str]) -> WorkerStatus:
        now = time.monotonic()
        for name, run in list(self._runs.items()):
            if name in live_runs:
                run.mentioned = now
            elif now - run.mentioned > ORPHAN_SECONDS:
                self.release(name)
        runs = list(self._runs.values())
        busy = sum(run.busy.locked() for run in runs)
        return WorkerStatus(os.getpid(), len(runs), busy, self._shards, 0.0 if runs else now - self._last_used)
