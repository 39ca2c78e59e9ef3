"""Forgetting old jobs and files."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import Engine, delete, exists
from sqlalchemy.exc import OperationalError

from ridgeid_service.store.database import clock, scrub
from ridgeid_service.store.tables import files, jobs

SWEEP_SECONDS = 10.0

logger = logging.getLogger(__name__)


def sweep(engine: Engine, days: float) -> None:
    """Delete the jobs that ended longer ago than this, and the files as old that no job names."""
    cutoff = clock(engine) - timedelta(days=days).total_seconds()
    in_use = exists().where(jobs.c.target["file"].as_string() == files.c.id)
    with engine.begin() as connection:
        connection.execute(delete(jobs).where(jobs.c.finished_at < cutoff))
        connection.execute(delete(files).where(files.c.uploaded_at < cutoff, ~in_use))
    scrub(engine)


@contextmanager
def sweeping(engine: Engine, days: float) -> Iterator[None]:
    done = threading.Event()

    def keep_sweeping() -> None:
        while not done.wait(SWEEP_SECONDS):
            try:
                sweep(engine, days)
            except OperationalError as error:
                logger.warning("could not delete old jobs: %s", error.orig)

    threading.Thread(target=keep_sweeping, name="retention", daemon=True).start()
    try:
        yield
    finally:
        done.set()
