"""The coordinator actor: it runs the control flow of one job at a time, and is kept warm for the next."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from ridgeid.result import Progress
from ridgeid_workers.pool import RayPool, Seat
from ridgeid_workers.work import Failure, Identification, Outcome


@dataclass(frozen=True)
class News:
    progress: Progress | None = None
    backlog: int = 0
    ending: Outcome | Failure | None = None


class _Run:
    def __init__(self, name: str, work: Identification, seats: Sequence[Seat]) -> None:
        self.pool = RayPool(name, work.recipe, work.options.device, seats)
        self.progress: Progress | None = None
        self.ending: Outcome | Failure | None = None
        self.urgent = threading.Event()
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Identification) -> None:
        try:
            self.ending = work.run(self.pool, self._note)
        except Exception as error:
            self.ending = Failure.of(error)
        self.urgent.set()

    def _note(self, progress: Progress) -> None:
        self.progress = progress


class CoordinatorActor:
    """It never calls the service; the service asks it for news. To stop a job, the service kills it."""

    _run: _Run

    def pid(self) -> int:
        return os.getpid()

    def start(self, name: str, work: Identification, seats: Sequence[Seat]) -> int:
        self._run = _Run(name, work, seats)
        return self.pid()

    def news(self, seats: Sequence[Seat] | None, seconds: float) -> News:
        """Take the new list of workers, if any, and report after ``seconds`` or as soon as something cannot wait."""
        run = self._run
        if seats is not None:
            run.pool.seats = seats
        run.urgent.wait(seconds)
        ending = run.ending
        if ending:
            del self._run
        return News(run.progress, run.pool.backlog, ending)
