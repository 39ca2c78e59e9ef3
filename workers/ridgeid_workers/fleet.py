"""The worker actors of a cluster: one for each GPU of a node that has any, else one for each CPU.

Workers have names, so that the replicas of a service share them. Whichever replica finds one missing starts it.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ridgeid_workers.pool import Seat
from ridgeid_workers.worker import WorkerActor, WorkerStatus

MOST_CALLS = 64  # at once in one worker: a shard for each job, and status calls

_Worker: Any = ray.remote(WorkerActor)


@dataclass(frozen=True)
class Place:
    """Room for one worker."""

    node: str
    address: str
    index: int
    gpu: bool
    cpus: int
    node_cpus: int

    @property
    def name(self) -> str:
        return f"worker-{self.node[:12]}-{self.index}"


@dataclass
class _Member:
    seat: Seat
    status_call: Any
    status: WorkerStatus | None = None


class Fleet:
    def __init__(self, idle_seconds: float = math.inf) -> None:
        self.seats: list[Seat] = []
        """The workers that are ready."""
        self.statuses: dict[Place, WorkerStatus | None] = {}
        """Every place in the cluster, with the status of its worker if that is ready."""
        self._idle_seconds = idle_seconds
        self._members: dict[Place, _Member] = {}

    def tend(self, live_runs: Collection[str]) -> None:
        """Drop the workers that died, start those that are needed, and release those that are not."""
        places = _places()
        for place, member in list(self._members.items()):
            if place not in places or not self._check(member, live_runs):
                ray.kill(member.seat.actor)  # even a dead actor holds its name until then
                del self._members[place]
        if live_runs or math.isinf(self._idle_seconds):
            for place in places:
                if place not in self._members:
                    seat = Seat(_start(place), place.gpu)
                    self._members[place] = _Member(seat, seat.actor.status.remote(live_runs))
        ready = {place: member for place, member in self._members.items() if member.status}
        self.seats = [member.seat for member in ready.values()]
        self.statuses = {place: ready[place].status if place in ready else None for place in places}

    def _check(self, member: _Member, live_runs: Collection[str]) -> bool:
        """Whether the worker stays."""
        if not ray.wait([member.status_call], timeout=0)[0]:
            return True
        try:
            status: WorkerStatus = ray.get(member.status_call)
        except RayError:
            return False
        if not live_runs and status.idle_seconds > self._idle_seconds:
            return False
        member.status, member.status_call = status, member.seat.actor.status.remote(live_runs)
        return True


def _places() -> list[Place]:
    places = []
    for node in ray.nodes():  # type: ignore[no-untyped-call]
        cpus, gpus = (int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU"))
        for index in range((gpus or cpus) if node["Alive"] else 0):
            share = cpus // (gpus or cpus)
            places.append(Place(node["NodeID"], node["NodeManagerAddress"], index, gpus > 0, share, cpus))
    return places


def _start(place: Place) -> Any:
    return _Worker.options(
        name=place.name,
        get_if_exists=True,
        num_cpus=place.cpus,
        num_gpus=int(place.gpu),
        max_concurrency=MOST_CALLS,
        enable_task_events=False,
        scheduling_strategy=NodeAffinitySchedulingStrategy(place.node, soft=False),
    ).remote(max(place.cpus, 1), max(place.node_cpus, 1), place.gpu)
