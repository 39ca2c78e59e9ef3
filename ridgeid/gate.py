"""The gate that every query passes: it counts rows, keeps budget and bounds, and checks the answers.

A black box may have an ``input_dtype``, the type that it casts its inputs to; the bounds are rounded inward to it.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ridgeid.backend import NUMPY, Array, Backend
from ridgeid.checks import MAX_OUTPUTS
from ridgeid.errors import BlackBoxError
from ridgeid.journal import Entry, Journal
from ridgeid.network import Network
from ridgeid.options import Bound, Options
from ridgeid.pool import Pool, Worker

BATCH_ROWS = 2**14
BATCH_ELEMENTS = 2**21
SHOWN_INPUTS = 64
PIECES = 16  # under a journal, a crash costs a metered black box at most one such part of its queries
LEAST_PIECE_ROWS = 256


class BudgetSpentError(Exception):
    """The next queries do not fit in ``max_queries``. The pipeline turns this into a result."""


class ShardLostError(Exception):
    """The worker died, perhaps after it had spent the shard's queries."""


@runtime_checkable
class Metered(Protocol):
    """A black box that may evaluate rows unasked, such as those of a lost reply.

    It gets one batch at a time, on whichever worker, so that its allowance and its own limits hold for the whole job.
    """

    evaluated_rows: int
    """A running count, which includes calls that raised."""
    spare_rows: float
    """Set before a call: how many rows beyond the batch it may evaluate. Needing more, it raises BudgetSpentError."""


class Batch(Protocol):
    """A small description of the points of one call to the black box: a dataclass of arrays and numbers."""

    def __len__(self) -> int: ...

    def points(self, xp: Backend) -> Array:
        """A new (rows, D) array."""


@dataclass(frozen=True)
class Points:
    inputs: Array

    def __len__(self) -> int:
        return len(self.inputs)

    def points(self, xp: Backend) -> Array:
        return xp.array(self.inputs)


@dataclass(frozen=True)
class Answers:
    outputs: Array
    rows: int
    seconds: float
    metered: bool = False
    failure: BlackBoxError | BudgetSpentError | None = None
    """Why there are no outputs, though ``rows`` were spent."""


@dataclass(frozen=True)
class Piece:
    """Some rows of a batch."""

    batch: Batch
    start: int
    stop: int
    once: bool = False
    """Whether a pool that loses it must raise ShardLostError rather than run it again."""

    def __len__(self) -> int:
        return self.stop - self.start

    def points(self, xp: Backend) -> Array:
        return self.batch.points(xp)[self.start : self.stop]


@dataclass(frozen=True)
class _Order:
    """A batch, and the outputs for its first rows."""

    batch: Batch
    key: str
    parts: list[Array]

    @property
    def missing(self) -> int:
        return len(self.batch) - sum(map(len, self.parts))

    def piece(self, most_rows: int) -> Piece:
        """The next of the fewest equal pieces."""
        start = len(self.batch) - self.missing
        return Piece(self.batch, start, start + math.ceil(self.missing / math.ceil(self.missing / most_rows)))


def batch_rows(inputs: int) -> int:
    return max(min(BATCH_ROWS, BATCH_ELEMENTS // inputs), 1)


class Gate:
    def __init__(
        self, pool: Pool, options: Options, on_answers: Callable[[], None], journal: Journal | None = None
    ) -> None:
        self._pool, self._options, self._on_answers, self._journal = pool, options, on_answers, journal
        self.queries = 0
        self.black_box_seconds = 0.0
        self.outputs = 0
        """How many outputs the black box has, once it has answered."""
        self._metered = True  # until the first answer tells

    @property
    def remaining(self) -> float:
        return (self._options.max_queries or np.inf) - self.queries

    def ask(self, inputs: Array) -> Array:
        """(n, K) outputs at (n, D) inputs."""
        size = batch_rows(inputs.shape[1])
        return self.ask_batches([Points(inputs[start : start + size]) for start in range(0, len(inputs), size)])

    def ask_batches(self, batches: Sequence[Batch]) -> Array:
        """The outputs of all the batches, stacked. Either all of them fit the budget, or none is asked."""
        orders = [_Order(batch, *(self._journal.recall(batch) if self._journal else ("", []))) for batch in batches]
        pending, rows = deque(order for order in orders if order.missing), sum(order.missing for order in orders)
        if self._journal:
            self.queries += self._journal.take_due(replay_over=rows > 0)
        if rows > max(self.remaining, 0):
            raise BudgetSpentError(f"the next step needs {rows:,} queries and only {self.remaining:,} are left")
        size = max((self.queries + rows) // PIECES, LEAST_PIECE_ROWS) if self._journal else rows
        while pending and self._metered:
            rows -= self._ask_alone(pending[0], size, self.remaining - rows)
            if not pending[0].missing:
                pending.popleft()
        if pending:
            pieces = [order.piece(order.missing) for order in pending]
            for order, answers in zip(pending, self._pool.map(answer, (self._options.bounds, 0), pieces), strict=True):
                self._accept(order, answers)
        parts = [part for order in orders for part in order.parts]
        for part in parts:
            self._check_width(part)
        return np.concatenate(parts)

    def settle(self, array: Array) -> Array:
        """Use the result in place of an array that a worker computed and that later points depend on."""
        return self._journal.settle(array) if self._journal else array

    def _ask_alone(self, order: _Order, most_rows: int, spare_rows: float) -> int:
        """Ask for the order's next piece, charged beforehand in case the reply is lost. Returns the rows gained."""
        piece = replace(order.piece(most_rows), once=True)
        if spare_rows < 0:
            raise BudgetSpentError(f"a lost worker took {-spare_rows:,} more queries than planned")
        self._charge(Entry(len(piece)))
        if self._journal:
            self._journal.flush()
        try:
            (answers,) = self._pool.map(answer, (self._options.bounds, spare_rows), [piece])
        except ShardLostError:
            return 0
        self._accept(order, answers, prepaid=len(piece))
        return len(piece)

    def _accept(self, order: _Order, answers: Answers, prepaid: int = 0) -> None:
        self.black_box_seconds += answers.seconds
        self._metered = answers.metered
        try:
            if answers.failure:
                raise answers.failure
            self._check_width(answers.outputs)
        except (BlackBoxError, BudgetSpentError):
            self._charge(Entry(answers.rows - prepaid))
            raise
        order.parts.append(answers.outputs)
        self._charge(Entry(answers.rows - prepaid, order.key, answers.outputs))

    def _charge(self, entry: Entry) -> None:
        self.queries += entry.rows
        if self._journal:
            self._journal.write(entry)
        self._on_answers()

    def _check_width(self, outputs: Array) -> None:
        width = outputs.shape[1]
        if self.outputs not in (0, width):
            raise BlackBoxError(f"the black box gave {self.outputs} outputs a row at first, and now {width}")
        self.outputs = width


def answer(worker: Worker, limits: tuple[tuple[Bound, Bound] | None, float], batch: Batch) -> Answers:
    """Put one batch to the black box."""
    black_box, (bounds, spare_rows) = worker.black_box, limits
    xp = worker.xp if isinstance(black_box, Network) else NUMPY

    def points() -> Array:
        inputs = batch.points(xp)
        if bounds is not None:
            low, high = _rounded_inward(bounds, getattr(black_box, "input_dtype", float))
            xp.clip(inputs, xp.asarray(low), xp.asarray(high), out=inputs)
        return inputs

    def outputs() -> Array:
        inputs = points()
        reply = xp.to_host(black_box.evaluate(xp, inputs)) if isinstance(black_box, Network) else black_box(inputs)
        # The query is built anew for an error, since the black box may have written over it.
        return _checked(reply, len(batch), lambda row: xp.to_host(points()[row]))

    start = time.perf_counter()
    if not isinstance(black_box, Metered):
        return Answers(outputs(), len(batch), time.perf_counter() - start)
    black_box.spare_rows, before = spare_rows, black_box.evaluated_rows
    try:
        answered, failure = outputs(), None
    except (BlackBoxError, BudgetSpentError) as error:
        answered, failure = None, error
    return Answers(answered, black_box.evaluated_rows - before, time.perf_counter() - start, True, failure)


def _rounded_inward(bounds: tuple[Bound, Bound], dtype: type[Any]) -> tuple[Array, Array]:
    low, high = np.broadcast_arrays(*bounds)
    inner_low, inner_high = low.astype(dtype), high.astype(dtype)
    inner_low = np.where(inner_low < low, np.nextafter(inner_low, inner_high), inner_low)
    inner_high = np.where(inner_high > high, np.nextafter(inner_high, inner_low), inner_high)
    return inner_low.astype(float), inner_high.astype(float)


def _checked(reply: object, rows: int, query: Callable[[int], Array]) -> Array:
    """The reply as a new (rows, K) float64 array."""

    def refusal(problem: str, row: int = 0) -> BlackBoxError:
        shown = np.array2string(query(row), separator=", ", threshold=SHOWN_INPUTS, max_line_width=2**31)
        return BlackBoxError(f"the black box {problem} x = {shown}")

    batch = f"to a batch of {rows} rows that starts with"
    try:
        outputs = np.asarray(reply)
    except (TypeError, ValueError) as error:
        raise refusal(f"gave no array of numbers ({error}) {batch}") from error
    if outputs.dtype.kind not in "biuf":
        raise refusal(f"gave {type(reply).__name__} of type {outputs.dtype}, not real numbers, {batch}")
    if outputs.ndim not in (1, 2) or len(outputs) != rows or not 0 < outputs.size <= rows * MAX_OUTPUTS:
        raise refusal(f"gave shape {outputs.shape}, not ({rows},) or ({rows}, K) with K up to {MAX_OUTPUTS}, {batch}")
    outputs = outputs.reshape(rows, -1).astype(float)
    broken = np.argwhere(~np.isfinite(outputs))
    if len(broken):
        raise refusal(f"answered {outputs[tuple(broken[0])]} at", row=broken[0, 0])
    return outputs
