"""The journal of what a job has paid for. To resume is to run again from the start, with its answers at hand.

An answer is filed under a digest of the batch's description, so it can only come back for the very same points; a
batch that differs in one bit is asked anew. Points that hang on arithmetic whose last bits vary with the device or the
thread count stay the same if what defines them goes through ``settle``.
"""

import functools
import hashlib
import inspect
import io
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np

from ridgeid.backend import Array

FORMAT_VERSION = 1
ROUNDING = 1e-6  # relative to an array's largest entry: how far two runs of the same arithmetic may differ


@dataclass(frozen=True)
class Entry:
    rows: int
    """What it adds to the job's query count; negative if an earlier entry charged too much."""
    key: str = ""
    values: Array = field(default_factory=lambda: np.zeros((0, 0)))
    """Outputs for the next rows of the batch with this key, or a settled array as one row."""


class Journal:
    """``pages`` are what ``take_page`` gave in earlier runs. ``flush`` returns once all entries are stored for good."""

    def __init__(self, pages: Iterable[bytes] = (), flush: Callable[[], None] = lambda: None) -> None:
        self.flush = flush
        self._known: defaultdict[str, list[Array]] = defaultdict(list)
        self._unwritten: deque[Entry] = deque()
        self._occurrences: Counter[str] = Counter()
        self._uncounted = self._unreplayed = 0
        for page in pages:
            for entry in _read(page):
                self._uncounted += entry.rows
                if entry.key:
                    self._known[entry.key].append(entry.values)
                if entry.key.startswith("batch"):
                    self._unreplayed += len(entry.values)

    def recall(self, batch: object) -> tuple[str, list[Array]]:
        """The batch's key, and the outputs that are known for its first rows. Asking twice gets fresh noise."""
        key = self._key(f"batch {_digest(batch)}")
        known = self._known.pop(key, [])
        self._unreplayed -= sum(map(len, known))
        return key, known

    def take_due(self, *, replay_over: bool) -> int:
        """Rows of earlier runs to count now: those replayed or lost, and before any new query, all that are left."""
        due = max(self._uncounted - (0 if replay_over else self._unreplayed), 0)
        self._uncounted -= due
        return due

    def settle(self, array: Array) -> Array:
        """What an earlier run had in this place, if that differs by rounding only; else the array, now on record."""
        key = self._key(f"array {array.shape}")
        allowed = ROUNDING * np.abs(array).max(initial=0)
        for values in reversed(self._known.pop(key, [])):
            if np.abs(values - array.ravel()).max(initial=0) <= allowed:
                return values.reshape(array.shape)
        self.write(Entry(0, key, array.reshape(1, -1).copy()))
        return array

    def write(self, entry: Entry) -> None:
        self._unwritten.append(entry)

    def take_page(self) -> bytes | None:
        """The entries since the last page, if any. Another thread may call this."""
        entries = [self._unwritten.popleft() for _ in range(len(self._unwritten))]
        if not entries:
            return None
        page = io.BytesIO()
        np.savez(
            page,
            version=FORMAT_VERSION,
            rows=[entry.rows for entry in entries],
            keys=np.array([entry.key for entry in entries], dtype=bytes),
            shapes=[entry.values.shape for entry in entries],
            values=np.concatenate([entry.values.ravel() for entry in entries]),
        )
        return page.getvalue()

    def _key(self, name: str) -> str:
        self._occurrences[name] += 1
        return f"{name} {self._occurrences[name]}"


def _read(page: bytes) -> Iterator[Entry]:
    with np.load(io.BytesIO(page)) as arrays:
        shapes = arrays["shapes"]
        values = np.split(arrays["values"], np.cumsum(shapes.prod(axis=1))[:-1])
        for rows, key, shape, flat in zip(arrays["rows"], arrays["keys"], shapes, values, strict=True):
            yield Entry(int(rows), key.decode(), flat.reshape(shape))


def _digest(description: Any) -> str:
    """Of a dataclass whose fields are arrays, numbers or more of its kind."""
    digest = hashlib.sha256()
    if is_dataclass(description):
        digest.update(_source(description.__class__))
        for member in fields(description):
            digest.update(_digest(getattr(description, member.name)).encode())
    else:
        array = np.ascontiguousarray(description)
        if array.dtype.hasobject and description is not None:
            raise TypeError(f"a batch cannot be journaled with a {type(description).__name__} in it")
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(b"" if description is None else array.data)
    return digest.hexdigest()


@functools.cache
def _source(kind: Any) -> bytes:
    """A release that makes other points from the same description must not get the old answers."""
    return inspect.getsource(kind).encode()
