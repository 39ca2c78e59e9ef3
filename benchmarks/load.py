"""A service under load: status polls and small jobs beside a large job, then 200 small jobs at once."""

import os
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.testbed import teacher_job, timed_job, total_memory
from ridgeid_service.client import Client
from ridgeid_service.local import local_service

JOBS = 200
SUBMITTERS = 50
POLL_PAUSE_SECONDS = 0.01
SMALL_BESIDE_LARGE = 3
MEMORY_SAMPLES = 5


def polls_until_finished(client: Client, job_id: str) -> str:
    milliseconds, finished = [], False
    while not finished:
        start = time.perf_counter()
        finished = client.job(job_id).finished
        milliseconds.append(1000 * (time.perf_counter() - start))
        time.sleep(POLL_PAUSE_SECONDS)
    median, tail, worst = np.percentile(milliseconds, [50, 99, 100])
    return f"{len(milliseconds):,} polls: median {median:.1f} ms, 99th percentile {tail:.1f} ms, worst {worst:.0f} ms"


def beside_a_large_job(client: Client) -> None:
    large = client.submit(teacher_job(50, 1000))
    with ThreadPoolExecutor(1) as thread:
        polls = thread.submit(polls_until_finished, client, large.id)
        while not client.job(large.id).neurons_found and client.job(large.id).queries < 100_000:
            time.sleep(POLL_PAUSE_SECONDS * 10)
        small = [timed_job(client, teacher_job(10, 20, seed))[0] for seed in range(SMALL_BESIDE_LARGE)]
        print(f"beside 50-1000 ({client.job(large.id).status}), 10-20 takes", *(f"{each:.1f} s" for each in small))
    print(f"  {polls.result()}")


def burst(client: Client, pid: int) -> None:
    start = time.perf_counter()
    with ThreadPoolExecutor(SUBMITTERS) as threads:
        jobs = list(threads.map(client.submit, (teacher_job(10, 20, seed) for seed in range(JOBS))))
        print(f"{JOBS} jobs accepted in {time.perf_counter() - start:.1f} s")
        polls, statuses, memory = threads.submit(polls_until_finished, client, jobs[-1].id), Counter[str](), []
        for done, job in enumerate(sorted(jobs, key=lambda job: job.created_at), start=1):
            statuses[client.wait(job.id).status] += 1
            if done % (JOBS // MEMORY_SAMPLES) == 0:
                memory.append(f"{total_memory(pid) / 1e6:,.0f} MB after {done}")
    print(f"  {dict(statuses)} in {time.perf_counter() - start:.0f} s\n  {polls.result()}\n  {', '.join(memory)}")


def main() -> None:
    quiet = os.environ | {"RIDGEID_LOG_LEVEL": "WARNING"}
    with (
        tempfile.TemporaryDirectory() as folder,
        local_service(folder, env=quiet) as service,
        Client(service.url) as client,
    ):
        burst(client, service.process.pid)
        beside_a_large_job(client)


if __name__ == "__main__":
    main()
