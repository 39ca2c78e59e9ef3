"""How fast the endpoint client moves rows, against ``ridgeid teacher serve`` in another process on loopback."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ridgeid.gate import BATCH_ROWS
from ridgeid_service.teacher_server import MLFLOW_PATH, V1_PATH, V2_PATH
from ridgeid_workers.endpoints import connect

INPUTS = 50
SECONDS = 3.0
LATENCY, BATCH_LIMIT = 0.05, 75


@contextmanager
def teacher(*flags: str) -> Iterator[str]:
    """The server's address. Its network is small, so that the wire is what is timed."""
    command = [sys.executable, "-m", "ridgeid_service", "teacher", "serve", f"teacher:{INPUTS}-20", "--port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().split()[-1].removesuffix(V2_PATH)
        finally:
            process.terminate()


def rows_per_second(url: str, **fields: Any) -> float:
    """In batches of the size that the solver asks for, once a first one has found the batch limit."""
    batch, rows = np.random.default_rng(0).standard_normal((BATCH_ROWS, INPUTS)), 0
    with connect(url, inputs=INPUTS, **fields) as client:
        client(batch)
        start = time.perf_counter()
        while (seconds := time.perf_counter() - start) < SECONDS:
            rows += len(client(batch))
    return rows / seconds


def main() -> None:
    print(f"{INPUTS} inputs, no added latency")
    with teacher() as url:
        for name, path, binary in [
            ("v2 binary", V2_PATH, True),
            ("v2 JSON", V2_PATH, False),
            ("v1", V1_PATH, None),
            ("mlflow", MLFLOW_PATH, None),
        ]:
            print(f"  {name:10} {rows_per_second(url + path, binary=binary):>12,.0f} rows/s")
    print(f"{LATENCY * 1000:.0f} ms a request, at most {BATCH_LIMIT} rows in each")
    with teacher(f"--latency={LATENCY}", f"--max-batch-rows={BATCH_LIMIT}") as url:
        for concurrency in (4, 8, 16, 32):
            for name, binary in [("v2 binary", True), ("v2 JSON", False)]:
                rate = rows_per_second(url + V2_PATH, binary=binary, concurrency=concurrency)
                share = rate / (concurrency * BATCH_LIMIT / LATENCY)
                print(f"  {name:10} {rate:>12,.0f} rows/s with {concurrency:2} in flight: {share:.0%} of the possible")


if __name__ == "__main__":
    main()
