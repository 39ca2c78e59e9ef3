"""The pool whose workers are Ray actors."""

import copy
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from ridgeid.backend import Device
from ridgeid.gate import Piece, ShardLostError
from ridgeid.pool import Outcome, Shard, Shared, Worker
from ridgeid_workers.errors import ClusterError
from ridgeid_workers.work import Recipe
from ridgeid_workers.worker import Assignment

POLL_SECONDS = 0.2  # how soon a worker that has just joined gets a shard
SHARD_ATTEMPTS = 5
MOURNING_SECONDS = 1.0  # after a death, time for the fleet to see whether the whole node is gone
SHUNNED_SECONDS = 5.0  # a worker that was only unreachable comes back after this
NO_WORKER_SECONDS = 1800.0  # time for an autoscaler to bring a node


@dataclass(frozen=True)
class Seat:
    """A worker, as a pool sees it."""

    actor: Any
    gpu: bool


class RayPool:
    """Gives each worker one shard at a time, so that fast workers take more and a death costs one shard."""

    def __init__(self, run: str, recipe: Recipe, device: Device, seats: Sequence[Seat]) -> None:
        self.seats = seats
        """The workers, best first. Another thread may replace the list at any time."""
        self.breadth = 1
        """The most shards that a map has had: how many workers the job can use."""
        self._assignment = Assignment(run, ray.put(recipe), device)
        self._shunned_until: dict[Seat, float] = {}
        self._mourning_until = 0.0
        self._lost_for_good = 0  # in a row; the gate asks for such shards again itself

    def map(
        self, task: Callable[[Worker, Shared, Shard], Outcome], shared: Shared, shards: Sequence[Shard]
    ) -> Iterator[Outcome]:
        alone, self.breadth = len(shards) == 1, max(self.breadth, len(shards))
        argument = shared if alone else ray.put(shared)
        waiting = deque(range(len(shards)))
        running: dict[Any, tuple[int, Seat]] = {}
        done: dict[int, Outcome] = {}
        losses: Counter[int] = Counter()

        def hand_out() -> None:
            busy = {seat for _, seat in running.values()}
            for seat in self._usable_seats():
                if waiting and seat not in busy:
                    index = waiting.popleft()
                    call = seat.actor.compute.remote(self._assignment, task, argument, shards[index], alone)
                    running[call] = index, seat

        def collect(call: Any) -> None:
            index, seat = running.pop(call)
            try:
                done[index] = copy.deepcopy(ray.get(call))  # Ray's own arrays are read-only
            except RayError as error:
                if isinstance(error, RayTaskError) and not isinstance(error.cause, RayError):
                    raise error.cause from error
                self._shunned_until[seat] = time.monotonic() + SHUNNED_SECONDS
                self._mourning_until = time.monotonic() + MOURNING_SECONDS
                losses[index] += 1
                if losses[index] + self._lost_for_good >= SHARD_ATTEMPTS:
                    raise ClusterError(f"{SHARD_ATTEMPTS} workers died on one shard; is memory short?") from error
                if isinstance(shard := shards[index], Piece) and shard.once:
                    self._lost_for_good += 1
                    raise ShardLostError from error
                waiting.appendleft(index)
            else:
                self._lost_for_good = 0

        hand_out()
        for index in range(len(shards)):
            while index not in done:
                if running:
                    for call in ray.wait(list(running), timeout=POLL_SECONDS)[0]:
                        collect(call)
                else:
                    self._wait_for_a_seat()
                hand_out()
            yield done.pop(index)

    def _usable_seats(self) -> list[Seat]:
        now, needs_gpu = time.monotonic(), self._assignment.device == "cuda"
        if now < self._mourning_until:
            return []
        return [seat for seat in self.seats if (seat.gpu or not needs_gpu) and self._shunned_until.get(seat, 0) <= now]

    def _wait_for_a_seat(self) -> None:
        deadline = time.monotonic() + NO_WORKER_SECONDS
        while not self._usable_seats():
            if time.monotonic() > deadline:
                device = self._assignment.device
                raise ClusterError(f'no worker for device="{device}" joined in {NO_WORKER_SECONDS / 60:g} minutes')
            time.sleep(POLL_SECONDS)
