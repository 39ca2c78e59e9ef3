"""When the next request may start, and how many rows it may carry."""

import threading
import time

FIRST_TRIAL_ROWS = 256
TRIAL_GROWTH = 8
FORGIVEN_AFTER = 64  # answered requests


class Pacer:
    """Spaces the starts of requests evenly, and holds them all back when the server asks for a pause."""

    def __init__(self, requests_per_second: float | None) -> None:
        self._interval = 1 / requests_per_second if requests_per_second else 0.0
        self._next_start = 0.0
        self._lock = threading.Lock()

    def take_turn(self, stop: threading.Event) -> bool:
        """Wait until a request may start. False if stopped first."""
        while not stop.is_set():
            with self._lock:
                now = time.monotonic()
                if now >= self._next_start:
                    self._next_start = now + self._interval
                    return True
                delay = self._next_start - now
            stop.wait(delay)
        return False

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._next_start = max(self._next_start, time.monotonic() + seconds)

    def run_out(self) -> None:
        """Wait until the next request could start, so that another worker may send it at once."""
        time.sleep(max(self._next_start - time.monotonic(), 0.0))


class BatchLimit:
    """Finds the most rows that the server takes: sizes grow until one is refused, and then the gap is bisected."""

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self.accepted = 0
        """The largest size known to work."""
        self._refused = ceiling + 1
        self._failed = ceiling + 1
        """A size that met a fault, which may have had another cause, so it is tried again later."""
        self._answered_since_fault = 0

    @property
    def trial(self) -> int:
        """The next size to try; ``accepted`` once the limit is known."""
        upper = min(self._refused, self._failed)
        if upper > self._ceiling:
            return min(max(self.accepted * TRIAL_GROWTH, FIRST_TRIAL_ROWS), self._ceiling)
        return max((self.accepted + upper) // 2, 1)

    def accept(self, rows: int) -> None:
        self.accepted = max(self.accepted, min(rows, self._refused - 1, self._failed - 1))
        self._answered_since_fault += 1
        if self._answered_since_fault == FORGIVEN_AFTER:
            self._failed = self._ceiling + 1

    def refuse(self, rows: int) -> None:
        self._refused = min(self._refused, rows)
        if rows <= self.accepted:  # a limit in bytes, which some batches of this size meet and others do not
            self.accepted = rows // 2

    def fail(self, rows: int) -> None:
        self._failed, self._answered_since_fault = min(self._failed, rows), 0
        self.accepted = min(self.accepted, rows - 1)
