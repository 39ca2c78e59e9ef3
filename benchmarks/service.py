"""Jobs over HTTP on a warm service, from POST to result, against the paper's restarts.

``python -m benchmarks.service 100 4000`` takes another size for the large job.
"""

import os
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait

from benchmarks.baseline import paper_restart_seconds
from benchmarks.testbed import cpu_seconds, peak_memories, teacher_job, timed_job, total_memory
from ridgeid.cost import estimate
from ridgeid_service.client import Client
from ridgeid_service.local import local_service

SMALL_RUNS = 15
SAMPLE_SECONDS = 2.0
GB = 1e9


def main(inputs: int = 50, neurons: int = 1000) -> None:
    quiet = os.environ | {"RIDGEID_LOG_LEVEL": "WARNING"}
    with tempfile.TemporaryDirectory() as folder, local_service(folder, env=quiet) as service:
        client, pid = Client(service.url), service.process.pid
        small = [timed_job(client, teacher_job(10, 20, seed))[0] for seed in range(SMALL_RUNS)]
        print(f"10-20: first {small[0]:.2f} s, median {statistics.median(small):.2f} s, worst {max(small):.2f} s")

        spent = cpu_seconds(pid)
        with ThreadPoolExecutor(1) as thread:
            job, most = thread.submit(timed_job, client, teacher_job(inputs, neurons)), 0
            while wait([job], SAMPLE_SECONDS).not_done:
                most = max(most, total_memory(pid))
        peaks, spent = peak_memories(pid), cpu_seconds(pid) - spent
    (seconds, result), baseline = job.result(), paper_restart_seconds(inputs, neurons)
    print(f"{inputs}-{neurons}: {seconds:.1f} s, {result.queries:,} queries, errors {result.errors}")
    print("  " + ", ".join(f"{stage.name} {stage.seconds:.1f} s" for stage in result.stages))
    print(
        f"  inside the teacher, summed over workers: {result.black_box_seconds:.1f} s; CPU time in all: {spent:.0f} s"
    )
    print(f"  the paper's restarts alone: {baseline:,.0f} s, which is {baseline / seconds:.0f} times as long")
    print("  peak memory: " + ", ".join(f"{kind} {peak / GB:.2f} GB" for kind, peak in peaks.items()))
    print(f"  all processes together, sampled: {most / GB:.1f} GB")
    expected = estimate(inputs, neurons)
    print(f"  estimated: {expected.queries:,} queries, {expected.memory_bytes / GB:.2f} GB in one process")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
