"""The coordinator actor: it runs the control flow of one job at a time, and is kept warm for the next."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

from ridgeid.journal import Journal
from ridgeid.result import Progress
from ridgeid_workers.pool import RayPool, Seat
from ridgeid_workers.work import Failure, Finished, Work


@dataclass(frozen=True)
class News:
    progress: Progress | None = None
    page: bytes | None = None
    """What the journal has gained."""
    breadth: int = 1
    ending: Finished | Failure | None = None


class _Run:
    def __init__(self, name: str, work: Work[Any], pages: Sequence[bytes], seats: Sequence[Seat]) -> None:
        self.pool = RayPool(name, work.recipe, work.device, seats)
        self._journal = Journal(pages, self._flush)
        self._progress: Progress | None = None
        self._ending: Finished | Failure | None = None
        self._urgent: SimpleQueue[threading.Event] = SimpleQueue()
        self._stored = threading.Event()
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def news(self, seconds: float) -> News:
        self._stored.set()  # the service asks again only once it has stored the last news
        with suppress(Empty):
            self._stored = self._urgent.get(timeout=seconds)
        ending = self._ending  # read first, so that the page that goes with it is the last
        succeeded = isinstance(ending, Finished) and ending.succeeded
        return News(self._progress, None if succeeded else self._journal.take_page(), self.pool.breadth, ending)

    def _run(self, work: Work[Any]) -> None:
        try:
            self._ending = work.run(self.pool, self._note, self._journal)
        except Exception as error:
            self._ending = Failure.of(error)
        self._urgent.put(threading.Event())

    def _note(self, progress: Progress) -> None:
        self._progress = progress

    def _flush(self) -> None:
        stored = threading.Event()
        self._urgent.put(stored)
        stored.wait()


class CoordinatorActor:
    """It never calls the service; the service asks it for news. To stop a job, the service kills it."""

    _run: _Run

    def pid(self) -> int:
        return os.getpid()

    def start(self, name: str, work: Work[Any], pages: Sequence[bytes], seats: Sequence[Seat]) -> int:
        self._run = _Run(name, work, pages, seats)
        return self.pid()

    def news(self, seats: Sequence[Seat] | None, seconds: float) -> News:
        """Take the new list of workers, if any, and report after ``seconds`` or as soon as something cannot wait."""
        if seats is not None:
            self._run.pool.seats = seats
        news = self._run.news(seconds)
        if news.ending:
            del self._run
        return news
