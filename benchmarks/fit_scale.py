"""Time and memory of a default fit as the rows grow, through each interface: python -m benchmarks.fit_scale."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import fit_data
from ridgeid_service.client import Client
from ridgeid_service.local import local_service

SIZES = ((500, 10), (10_000, 100), (100_000, 100))
LIBRARY = "import sys, numpy, ridgeid; ridgeid.fit(**numpy.load(sys.argv[1]), biases=True, standardize=True)"


def write(folder: Path, rows: int, inputs: int) -> None:
    data = fit_data.draw("relu", inputs, seed=2, rows=rows)
    np.savez(folder / "data.npz", x=data.x, y=data.y)
    header = ",".join([*(f"x{index}" for index in range(inputs)), "y"])
    np.savetxt(folder / "data.csv", np.column_stack([data.x, data.y]), "%.6f", ",", header=header, comments="")


def measured(*arguments: object) -> str:
    """Seconds and peak memory of a Python process, start-up included."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, *map(str, arguments)], **quiet).pid, 0)
    assert status == 0, arguments
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:,.0f} MiB"


def over_http(client: Client, path: Path) -> str:
    start = time.perf_counter()
    job = client.wait(client.submit({"kind": "fit", "file": client.upload(path.read_bytes()).id}).id)
    return f"{time.perf_counter() - start:.1f} s | {client.result(job.id).held_out_risk / fit_data.NOISE**2:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", nargs=3, help=argparse.SUPPRESS)  # a child's peak memory would include ours
    if task := parser.parse_args().write:
        write(Path(task[0]), int(task[1]), int(task[2]))
        return
    print("| Rows × inputs | Library | `ridgeid fit`, CSV | HTTP, CSV | Held-out risk / noise |\n|---|---|---|---|---|")
    with TemporaryDirectory() as name, local_service(name, stderr=subprocess.DEVNULL) as service:
        folder, client = Path(name), Client(service.url)
        for rows, inputs in SIZES:
            measured("-m", "benchmarks.fit_scale", "--write", folder, rows, inputs)
            library = measured("-c", LIBRARY, folder / "data.npz")
            command = measured("-m", "ridgeid_service", "fit", folder / "data.csv")
            print(
                f"| {rows:,} × {inputs} | {library} | {command} | {over_http(client, folder / 'data.csv')} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
