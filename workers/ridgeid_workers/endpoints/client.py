"""The black box behind an endpoint: it splits a batch into requests, paces and repeats them, and counts the rows.

A row counts if the server answered it or may have: a reply can be lost on the way. Refused rows cost nothing.
The query gate gives out one batch at a time, so the limits kept here hold over all workers together.
"""

import math
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Self

import numpy as np
import tenacity

from ridgeid.backend import Array
from ridgeid.checks import MAX_OUTPUTS
from ridgeid.errors import BlackBoxError, InvalidArgumentError
from ridgeid.gate import BudgetSpentError
from ridgeid_workers.endpoints import protocols
from ridgeid_workers.endpoints.connection import Connections, NoReplyError, Reply, Request
from ridgeid_workers.endpoints.endpoint import Endpoint
from ridgeid_workers.endpoints.pacing import FIRST_TRIAL_ROWS, BatchLimit, Pacer
from ridgeid_workers.endpoints.policy import AddressPolicy
from ridgeid_workers.tensors import Signature

MAX_REQUEST_ELEMENTS = 2**19
REPLY_BASE_BYTES = 2**20
REPLY_BYTES_PER_NUMBER = 64
BACK_OFF = tenacity.wait_exponential(multiplier=0.1, max=20) + tenacity.wait_random(0, 0.05)
FIRST_CONTACT_RETRIES = 4  # few, so that a mistake in the set-up is reported within seconds
MAX_THROTTLED_SECONDS = 900
TOO_LARGE = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
NOT_UNDERSTOOD = (400, 415, 422, 500)  # how servers without binary tensors answer one
LOST_UPSTREAM = (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)


class _PassingError(BlackBoxError):
    """Worth another attempt."""


class _ThrottledError(_PassingError):
    """The server asked for patience, which uses up no retry."""


@dataclass
class _Call:
    """One batch in the course of being answered."""

    inputs: Array
    pending: deque[range]
    answered: dict[int, Array] = field(default_factory=dict)
    stop: threading.Event = field(default_factory=threading.Event)
    trying_size: bool = False


class EndpointClient:
    """A callable from (n, D) inputs to (n, K) outputs. Close it, or use it in a ``with`` block."""

    def __init__(self, endpoint: Endpoint, signature: Signature, policy: AddressPolicy) -> None:
        self.inputs, self.input_dtype = signature.inputs, signature.dtype
        self.evaluated_rows = 0
        self.spare_rows = math.inf
        self._endpoint, self._signature = endpoint, signature
        self._protocol, self._path = endpoint.spoken_protocol, endpoint.predict_path
        self._connections = Connections(endpoint, policy)
        self._threads = ThreadPoolExecutor(endpoint.concurrency, "ridgeid-endpoint")
        self._pacer = Pacer(endpoint.requests_per_second)
        ceiling = endpoint.max_batch_rows or max(MAX_REQUEST_ELEMENTS // signature.inputs, 1)
        self._limit = BatchLimit(ceiling)
        self._binary = self._protocol == "v2" and endpoint.binary is not False
        self._outputs = 0
        self._lock = threading.Condition()
        self._closed, self._stop_call = False, threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Any thread may close the client; a call in progress then sends nothing more, and raises."""
        self._closed = True
        self._stop_call.set()
        self._threads.shutdown(wait=False)
        self._connections.close()

    def __call__(self, x: Array) -> Array:
        call = _Call(np.asarray(x), deque([range(len(x))]))
        self._stop_call = call.stop
        while not (self._outputs or self._closed):  # one row, alone, so that a mistake in the set-up costs no more
            self._ask(call, self._cut(call, self._signature.fixed_rows or 1), is_trial=False)
        self._check_open()
        lanes = [self._threads.submit(self._run_lane, call) for _ in range(self._endpoint.concurrency)]
        try:
            failures = [failure for lane in lanes if (failure := lane.exception())]
        finally:
            call.stop.set()
        self._check_open()
        if failures:
            raise failures[0]
        self._pacer.run_out()
        return np.concatenate([call.answered[start] for start in sorted(call.answered)])

    def _check_open(self) -> None:
        if self._closed:
            raise BlackBoxError(self._connections.describe("is no longer queried: the client was closed"))

    def _run_lane(self, call: _Call) -> None:
        try:
            while piece := self._next_piece(call):
                self._ask(call, *piece)
        except BaseException:
            call.stop.set()
            with self._lock:
                self._lock.notify_all()
            raise

    def _next_piece(self, call: _Call) -> tuple[range, bool] | None:
        """The rows of the next request, and whether their number is on trial. One trial is in flight at a time."""
        with self._lock:
            # A refused trial gives its rows back, and until one has passed only single rows could be sent.
            while call.trying_size and not (call.stop.is_set() or (call.pending and self._limit.accepted > 1)):
                self._lock.wait()
            if not call.pending or call.stop.is_set():
                return None
            if self._signature.fixed_rows:
                return self._cut(call, self._signature.fixed_rows), False
            # Even shares keep every lane busy, but under a rate limit it is requests that are scarce.
            lanes = 1 if self._endpoint.requests_per_second else self._endpoint.concurrency
            share = max(math.ceil(len(call.inputs) / lanes), FIRST_TRIAL_ROWS)
            piece = self._cut(call, min(self._limit.accepted if call.trying_size else self._limit.trial, share))
            is_trial = len(piece) > self._limit.accepted
            call.trying_size |= is_trial
            return piece, is_trial

    @staticmethod
    def _cut(call: _Call, size: int) -> range:
        rows = call.pending.popleft()
        if len(rows) > size:
            call.pending.appendleft(rows[size:])
        return rows[:size]

    def _ask(self, call: _Call, piece: range, is_trial: bool) -> None:
        """Get the piece answered, or put it back to be sent in another size or form."""
        rows = self._signature.padded(call.inputs[piece.start : piece.stop])
        faults, start = 0, time.monotonic()

        def gives_up(state: tenacity.RetryCallState) -> bool:
            nonlocal faults
            if state.outcome and isinstance(state.outcome.exception(), _ThrottledError):
                return time.monotonic() - start > MAX_THROTTLED_SECONDS
            faults += 1
            return faults > self._endpoint.retries or (faults > FIRST_CONTACT_RETRIES and not self._outputs)

        def sleep(seconds: float) -> None:
            call.stop.wait(seconds)

        self._use_spare(len(rows) - len(piece))
        retrying = tenacity.Retrying(sleep, gives_up, BACK_OFF, tenacity.retry_if_exception_type(_PassingError))
        try:
            outputs = retrying(self._attempt, call, rows, is_trial)
        except tenacity.RetryError as error:
            last = error.last_attempt
            raise BlackBoxError(f"{last.exception()} (attempts: {last.attempt_number})") from None
        with self._lock:
            if is_trial:
                call.trying_size = False
                self._lock.notify_all()
            if outputs is None:
                self.spare_rows += len(rows) - len(piece)
                call.pending.appendleft(piece)
            else:
                call.answered[piece.start] = outputs[: len(piece)]
                self._limit.accept(len(rows))

    def _attempt(self, call: _Call, rows: Array, is_trial: bool) -> Array | None:
        tensors = self._signature.pack(rows)
        body, headers = protocols.encode_query(self._protocol, tensors, self._endpoint.output, self._binary)
        max_bytes = REPLY_BASE_BYTES + REPLY_BYTES_PER_NUMBER * len(rows) * (self._outputs or MAX_OUTPUTS)
        if not self._pacer.take_turn(call.stop):
            return None
        try:
            reply = self._connections.exchange(Request("POST", self._path, body, headers), max_bytes)
        except NoReplyError as error:
            self._note_fault(str(error), len(rows), lost=error.sent, blames_size=is_trial and error.sent)
            return None
        if reply.status >= HTTPStatus.MULTIPLE_CHOICES:
            self._note_refusal(reply, len(rows), is_trial)
            return None
        with self._lock:
            self.evaluated_rows += len(rows)
        return self._decode(reply, len(rows))

    def _note_refusal(self, reply: Reply, rows: int, is_trial: bool) -> None:
        """Return if the rows are to be sent in another size or form; else raise."""
        message = self._connections.describe_refusal(reply)
        busy = reply.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
        if busy and reply.retry_after > MAX_THROTTLED_SECONDS:
            raise BlackBoxError(f"{message} (it asks for a wait of {reply.retry_after:,.0f} s)")
        if reply.status == HTTPStatus.TOO_MANY_REQUESTS or (busy and reply.retry_after):
            self._pacer.pause(reply.retry_after)
            raise _ThrottledError(message)
        if self._binary and not self._endpoint.binary and not self._outputs and reply.status in NOT_UNDERSTOOD:
            self._binary = False
        elif reply.status in TOO_LARGE and rows > 1 and not self._signature.fixed_rows:
            with self._lock:
                self._limit.refuse(rows)
        elif reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR or reply.status == HTTPStatus.REQUEST_TIMEOUT:
            self._note_fault(message, rows, lost=reply.status in LOST_UPSTREAM, blames_size=is_trial and not busy)
        else:
            raise BlackBoxError(message)

    def _note_fault(self, message: str, rows: int, lost: bool, blames_size: bool) -> None:
        if lost:
            with self._lock:
                self.evaluated_rows += rows
            self._use_spare(rows)
        if not blames_size:
            raise _PassingError(message)
        with self._lock:
            self._limit.fail(rows)

    def _use_spare(self, rows: int) -> None:
        with self._lock:
            if rows > self.spare_rows:
                raise BudgetSpentError(f"lost replies or padding need {rows:,} more queries than planned")
            self.spare_rows -= rows

    def _decode(self, reply: Reply, rows: int) -> Array:
        try:
            if reply.cut_short:
                raise ValueError(f"it is over {len(reply.body):,} bytes long, too much for {rows} rows")
            header_length = reply.headers.get(protocols.HEADER_LENGTH)
            outputs = protocols.decode_answer(self._protocol, reply.body, header_length, rows, self._endpoint.output)
            if self._outputs not in (0, outputs.shape[1]):
                raise ValueError(f"it has {outputs.shape[1]} outputs a row, after {self._outputs} at first")
        except InvalidArgumentError as error:
            raise BlackBoxError(self._connections.describe("answered, but", str(error))) from None
        except ValueError as error:
            words = f"{error}. It reads: {reply.text}"
            raise BlackBoxError(self._connections.describe(f"gave an unusable {self._protocol} reply", words)) from None
        self._outputs = outputs.shape[1]
        return outputs
