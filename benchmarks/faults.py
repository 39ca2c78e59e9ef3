"""100 jobs on two replicas, two nodes and PostgreSQL, while one part after another is killed at random.

A trigger in the database notes every write of a final status, so that a job finished twice would show.
"""

import itertools
import random
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil
from sqlalchemy import text

from benchmarks.testbed import Stack, isolate, kill_family, teacher_job
from ridgeid import Teacher, score
from ridgeid_service.client import Client
from ridgeid_service.store.database import open_database

JOBS = 100
INPUTS, NEURONS = 20, 100
PAUSE_SECONDS = (0.5, 3)
WRONG = 1e-6
AUDIT = """
CREATE TABLE endings (id text);
CREATE FUNCTION note() RETURNS trigger AS 'BEGIN INSERT INTO endings VALUES (NEW.id); RETURN NEW; END' LANGUAGE plpgsql;
CREATE TRIGGER ending AFTER UPDATE ON jobs FOR EACH ROW WHEN (NEW.status IN ('succeeded', 'failed'))
    EXECUTE FUNCTION note()
"""


class Victims:
    """Each method kills one part and, as a supervisor would, starts it again. It returns whether there was one."""

    def __init__(self, stack: Stack, rng: random.Random) -> None:
        self._stack, self._rng, self._ports = stack, rng, itertools.count(8000)
        self._nodes = [stack.start("worker", "--cpus=1") for _ in range(2)]
        self._replicas = [self._start_replica() for _ in range(2)]

    @property
    def client(self) -> Client:
        return self._replicas[-1][1]

    def worker(self) -> bool:
        return self._kill_one([worker.pid for worker in self.client.workers().workers if worker.busy])

    def coordinator(self) -> bool:
        return self._kill_one([each.pid for _, client in self._replicas for each in client.workers().coordinators])

    def node(self) -> bool:
        kill_family(self._nodes.pop(0).pid)
        self._nodes.append(self._stack.start("worker", "--cpus=1"))
        return True

    def replica(self) -> bool:
        kill_family(self._replicas.pop(0)[0])
        self._replicas.append(self._start_replica())
        return True

    def database(self) -> bool:
        self._stack.database.crash()
        self._stack.database.start()
        return True

    def _start_replica(self) -> tuple[int, Client]:
        process = self._stack.start("service", f"--port={next(self._ports)}", RIDGEID_JOBS_PER_LANE="2")
        return process.pid, self._stack.connect(process)

    def _kill_one(self, pids: list[int | None]) -> bool:
        with suppress(IndexError, psutil.NoSuchProcess):
            psutil.Process(self._rng.choice([pid for pid in pids if pid])).kill()
            return True
        return False


def main(seed: int = 0) -> None:
    isolate()
    rng, kills = random.Random(seed), Counter[str]()
    with Stack() as stack:
        engine = open_database(stack.database.url)
        with engine.begin() as connection:
            connection.execute(text(AUDIT))
        stack.start("head")
        victims, start = Victims(stack, rng), time.monotonic()
        ids = [victims.client.submit(teacher_job(INPUTS, NEURONS, number)).id for number in range(JOBS)]
        parts = [victims.worker, victims.coordinator, victims.node, victims.replica, victims.database]
        for kill in itertools.chain.from_iterable(rng.sample(parts, len(parts)) for _ in itertools.count()):
            time.sleep(rng.uniform(*PAUSE_SECONDS))
            if all(job.finished for job in victims.client.jobs()):
                break
            kills[kill.__name__] += kill()

        client, jobs = victims.client, [victims.client.job(job_id) for job_id in ids]
        errors = [
            score(Teacher(INPUTS, NEURONS, seed=number).build(), client.network(job.id)).weight_error
            for number, job in enumerate(jobs)
            if job.status == "succeeded"
        ]
        with engine.connect() as connection:
            endings = Counter(connection.scalars(text("SELECT id FROM endings")))
    wrong, twice = sum(error is None or error > WRONG for error in errors), sum(endings[each] > 1 for each in ids)
    print(f"{sum(kills.values())} kills in {time.monotonic() - start:.0f} s: {dict(kills)}")
    print(f"jobs by attempts: {dict(sorted(Counter(job.attempt for job in jobs).items()))}")
    print(f"{len(errors)} of {JOBS} succeeded, {len(endings)} ended, {twice} of them twice; {wrong} wrong")
    for job in jobs:
        if job.error:
            print(f"  {job.error}")
    sys.exit(len(errors) < JOBS or twice > 0 or wrong > 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
