"""What every stage of one identification shares: the gate, the pool, the random streams and the ledger."""

import logging
import math
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec, TypeVar

import numpy as np

from ridgeid.backend import Array, Backend
from ridgeid.gate import BudgetSpentError, Gate
from ridgeid.journal import Journal
from ridgeid.options import Method, Options
from ridgeid.pool import Pool, Worker
from ridgeid.result import Choices, Progress, StageReport
from ridgeid.student import Student

log = logging.getLogger("ridgeid")

Stage = Literal[
    "probe",
    "hessians",
    "span",
    "directions",
    "lift",
    "walks",
    "readings",
    "signs and shifts",
    "refinement",
    "verification",
]
P = ParamSpec("P")
Outcome = TypeVar("Outcome")

# The part of a typical job that each stage covers, for progress reports.
STAGE_FRACTIONS: dict[Stage, tuple[float, float]] = {
    "probe": (0.0, 0.02),
    "hessians": (0.02, 0.5),
    "span": (0.5, 0.55),
    "directions": (0.55, 0.75),
    "lift": (0.75, 0.8),
    "walks": (0.05, 0.2),
    "readings": (0.2, 0.8),
    "signs and shifts": (0.8, 0.85),
    "refinement": (0.85, 0.97),
    "verification": (0.97, 1.0),
}


class NotIdentifiableError(Exception):
    """No further work can identify this black box. The pipeline turns this into a result."""


class Route(NamedTuple):
    method: Method
    reason: str


class Job:
    def __init__(
        self, pool: Pool, options: Options, on_progress: Callable[[Progress], None] | None, journal: Journal | None
    ) -> None:
        self.pool, self.options = pool, options
        self.gate = Gate(pool, options, self.advance, journal)
        self.stages: dict[Stage, StageReport] = {}
        self.current: Stage = "probe"
        self.stopped = ""
        """A stage says here why it stopped."""
        self.neurons_found = 0
        self.discoveries: list[tuple[float, int, int]] = []
        self.least_neurons = 0
        """A lower bound on the width."""
        self.route = Route("paper" if options.method == "paper" else "hessian", "no route was reached")
        self.choices: Choices | None = None
        self.singular_values: Array = np.zeros(0)
        self.best: Student | None = None
        """The network to return if the job stops now."""
        self._expected_queries = math.inf
        self._on_progress = on_progress
        self._fraction = 0.0
        self._streams: Counter[Stage] = Counter()
        self._start = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    @contextmanager
    def stage(self, name: Stage) -> Iterator[None]:
        """Charge the time and queries of the block to this stage."""
        self.current, self.stopped, self._expected_queries = name, "done", math.inf
        start, queries = time.perf_counter(), self.gate.queries
        self.advance()
        try:
            yield
        except (BudgetSpentError, NotIdentifiableError) as reason:
            self.stopped = str(reason)
            raise
        finally:
            before = self.stages.get(name, StageReport(name, 0.0, 0, ""))
            seconds = before.seconds + time.perf_counter() - start
            self.stages[name] = StageReport(name, seconds, before.queries + self.gate.queries - queries, self.stopped)

    def expect(self, queries: int) -> None:
        """Announce queries that are of use only all together, so that none is spent unless all fit the budget."""
        if queries > self.gate.remaining:
            raise BudgetSpentError(f"the next step needs {queries:,} queries and only {self.gate.remaining:,} are left")
        self._expected_queries = max(self.gate.queries + queries, 1)

    def advance(self, share: float = 0.0) -> None:
        """Report progress, with at least this share of the current stage done."""
        share = max(share, self.gate.queries / self._expected_queries)
        start, end = STAGE_FRACTIONS[self.current]
        self._fraction = max(self._fraction, start + min(share, 1.0) * (end - start))
        if self.neurons_found != (self.discoveries[-1][2] if self.discoveries else 0):
            self.discoveries.append((self.seconds, self.gate.queries, self.neurons_found))
        if self._on_progress:
            self._on_progress(Progress(self.current, self._fraction, self.gate.queries, self.neurons_found))

    def seed(self) -> np.random.SeedSequence:
        """The next of the current stage's seeds, which depend on the job's seed and nothing else."""
        self._streams[self.current] += 1
        key = (zlib.crc32(self.current.encode()), self._streams[self.current])
        return np.random.SeedSequence(self.options.seed, spawn_key=key)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed())

    def dispatch(self, task: Callable[Concatenate[Backend, P], Outcome], *args: P.args, **kwargs: P.kwargs) -> Outcome:
        """Run ``task(xp, ...)`` on a worker, with that worker's backend."""
        (outcome,) = self.pool.map(_call, task, [(args, kwargs)])
        self.advance()
        return outcome


def _call(worker: Worker, task: Callable[..., Outcome], arguments: tuple[Any, Any]) -> Outcome:
    return task(worker.xp, *arguments[0], **arguments[1])
