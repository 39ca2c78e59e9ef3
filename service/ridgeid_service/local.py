"""A service in a child process, for scripts, tests and benchmarks."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import Any

from ridgeid.errors import RidgeidError


@dataclass(frozen=True)
class LocalService:
    url: str
    process: "subprocess.Popen[str]"


@contextmanager
def local_service(
    data_dir: str | PathLike[str], *flags: str, wrapper: Sequence[str] = (), **popen_options: Any
) -> Iterator[LocalService]:
    """Run ``ridgeid serve`` on a free port, under the ``wrapper`` command if any, until the block ends."""
    command = [*wrapper, sys.executable, "-m", "ridgeid_service", "serve", "--port=0", f"--data-dir={data_dir}", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen_options) as process:
        try:
            announcement = process.stdout.readline() if process.stdout else ""
            if not announcement:
                raise RidgeidError(f"the service did not start; it exited with status {process.wait()}")
            yield LocalService(announcement.split()[-1], process)
        finally:
            process.terminate()
