"""The paper's largest job on one node of one core, and on two. Each node is confined to its core."""

import os
import time

from benchmarks.testbed import Stack, isolate, teacher_job, timed_job

WARM_UP_JOB = teacher_job(30, 200)  # broad enough to start every worker


def main() -> None:
    isolate()
    with Stack() as stack:
        stack.start("head")
        client, seconds = stack.connect(stack.start("service")), []
        for nodes, cpu in enumerate(sorted(os.sched_getaffinity(0))[:2], start=1):
            stack.start("worker", "--cpus=1", wrapper=["taskset", "--cpu-list", str(cpu)])
            while sum(worker.running for worker in client.workers().workers) < nodes:
                timed_job(client, WARM_UP_JOB)
                time.sleep(1)
            took, result = timed_job(client, teacher_job(50, 1000))
            seconds.append(took)
            stages = ", ".join(f"{stage.name} {stage.seconds:.1f}" for stage in result.stages)
            print(f"{nodes} nodes: {took:.1f} s, {result.queries:,} queries ({stages})")
    print(f"two nodes are {seconds[0] / seconds[1]:.2f} times as fast")


if __name__ == "__main__":
    main()
