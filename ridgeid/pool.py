"""The one interface through which work fans out, and its in-process implementation."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from ridgeid.backend import Array, Backend

BlackBox = Callable[[Array], Any]
Shared = TypeVar("Shared")
Shard = TypeVar("Shard")
Outcome = TypeVar("Outcome")


def even_shards(count: int, most: int) -> list[slice]:
    """Equal parts of ``count`` rows, of at most ``most`` each: one, or an even number, to leave no worker over."""
    parts = 1 if count <= most else min(2 * math.ceil(count / most / 2), count)
    return [slice(*ends) for ends in itertools.pairwise(count * part // parts for part in range(parts + 1))]


@dataclass(frozen=True)
class Worker:
    """What a task finds where it runs."""

    black_box: BlackBox
    xp: Backend


def no_black_box(points: Array) -> Array:
    """For workers whose tasks ask no questions."""
    raise TypeError("this job has no black box")


class Pool(Protocol):
    def map(
        self, task: Callable[[Worker, Shared, Shard], Outcome], shared: Shared, shards: Sequence[Shard]
    ) -> Iterator[Outcome]:
        """Yield ``task(worker, shared, shard)`` for each shard, in the shards' order.

        Tasks are module-level functions that take and return host data, and never write to their arguments.
        The outcome of a shard does not depend on the worker that runs it.
        """


@dataclass(frozen=True)
class LocalPool:
    """Runs every shard in the calling thread, so that the black box need not be thread-safe."""

    worker: Worker

    def map(
        self, task: Callable[[Worker, Shared, Shard], Outcome], shared: Shared, shards: Sequence[Shard]
    ) -> Iterator[Outcome]:
        return (task(self.worker, shared, shard) for shard in shards)
