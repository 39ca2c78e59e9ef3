"""The worker actors of a cluster: one for each GPU of a node that has any, else one for each CPU.

Workers have names, so that the replicas of a service share them. Whichever replica finds one missing starts it.
"""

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
    def __init__(self, idle_seconds: float) -> None:
        self.seats: list[Seat] = []
        """The workers that are ready and wanted. The rest get no shards, so that they fall idle."""
        self.statuses: dict[Place, WorkerStatus | None] = {}
        """Every place in the cluster, with the status of its worker if that is ready."""
        self._idle_seconds = idle_seconds
        self._members: dict[Place, _Member] = {}

    def tend(self, live_runs: Collection[str], wanted: int) -> None:
        """Drop the workers that died, start more while too few are ready, and release the idle ones beyond that."""
        places = _places()
        for place, member in list(self._members.items()):
            if place not in places or not _responds(member, live_runs):
                self._dismiss(place)
        statuses = {place: self._members[place].status if place in self._members else None for place in places}
        ready = [(place, status) for place, status in statuses.items() if status]
        self.statuses, self.seats = statuses, [self._members[place].seat for place, _ in ready[:wanted]]
        for place, status in ready[wanted:]:
            if status.idle_seconds > self._idle_seconds:
                self._dismiss(place)
        if len(ready) < wanted:
            for place in set(places).difference(self._members):  # all, since other programs may hold some of them
                seat = Seat(_start(place), place.gpu)
                self._members[place] = _Member(seat, seat.actor.status.remote(live_runs))

    def release(self, run: str) -> None:
        for member in list(self._members.values()):
            member.seat.actor.release.remote(run)

    def _dismiss(self, place: Place) -> None:
        ray.kill(self._members.pop(place).seat.actor)  # even a dead actor holds its name until then


def _responds(member: _Member, live_runs: Collection[str]) -> bool:
    """False only for a worker known to be lost; one that is starting or slow stays."""
    if ray.wait([member.status_call], timeout=0)[0]:
        try:
            member.status = ray.get(member.status_call)
        except RayError:
            return False
        member.status_call = member.seat.actor.status.remote(live_runs)
    return True


def _places() -> list[Place]:
    """GPUs first, then node by node, so that a few workers occupy few nodes."""
    places = []
    for node in ray.nodes():  # type: ignore[no-untyped-call]
        cpus, gpus = (int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU"))
        for index in range((gpus or cpus) if node["Alive"] else 0):
            share = cpus // (gpus or cpus)
            places.append(Place(node["NodeID"], node["NodeManagerAddress"], index, gpus > 0, share, cpus))
    return sorted(places, key=lambda place: (not place.gpu, place.node, place.index))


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
