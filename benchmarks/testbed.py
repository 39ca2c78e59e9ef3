"""Real processes to measure and to kill: PostgreSQL, Ray nodes and services, run as docker-compose.yml runs them."""

import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import yaml

from ridgeid_service.client import Client
from ridgeid_service.views import ResultView

ROOT = Path(__file__).parents[1]
ISOLATED = "RIDGEID_ISOLATED" in os.environ
STOP_SECONDS = 30


def isolate() -> None:
    """Start this program again on a network of its own, unless it is on one."""
    if not ISOLATED:
        os.execv(ROOT / ".ci/isolated", ["isolated", *sys.orig_argv])


def family(pid: int) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def kill_family(pid: int) -> None:
    """SIGKILL for a process and all that it started, as when a machine goes."""
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def postgres_program(name: str) -> str | None:
    """Debian keeps the server's programs off the PATH."""
    return shutil.which(name) or max(map(str, Path("/usr/lib/postgresql").glob(f"*/bin/{name}")), default=None)


class Postgres:
    def __init__(self, folder: str, host: str) -> None:
        self.url = f"postgresql://ridgeid@/ridgeid?host={folder}"
        self._folder, self._options = folder, f"-c listen_addresses={host} -k {folder}"

    def run(self, program: str, *arguments: str) -> None:
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(self._folder, user)
        command = [postgres_program(program) or program, *arguments]
        subprocess.run(command, user=user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        self.run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", self._options)

    def crash(self) -> None:
        """Stop with no checkpoint, so that the next start has to recover."""
        self.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@contextmanager
def postgres(host: str = "") -> Iterator[Postgres]:
    """A new server, on a Unix socket and, if a ``host`` is given, on that too."""
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Postgres(folder, host)
        server.run("initdb", "-D", "data", "--username=ridgeid", "--auth=trust", "--encoding=UTF8", "--no-sync")
        Path(folder, "data/pg_hba.conf").write_text("local all all trust\nhost all all all trust\n")
        server.start()
        try:
            server.run("createdb", "--host", folder, "--username=ridgeid", "ridgeid")
            yield server
        finally:
            server.crash()


class Stack(ExitStack):
    """The containers of docker-compose.yml as processes, with their very commands and variables."""

    def __init__(self) -> None:
        super().__init__()
        if not ISOLATED:
            raise RuntimeError("Ray's nodes listen on every interface; run this under .ci/isolated")
        self.secrets = {name: secrets.token_hex() for name in ("RIDGEID_TOKEN", "RAY_AUTH_TOKEN", "POSTGRES_PASSWORD")}
        text = (ROOT / "docker-compose.yml").read_text()
        variables = self.secrets | {"RIDGEID_ALLOWED_HOSTS": "127.0.0.1"}
        self.containers = yaml.safe_load(re.sub(r"\$\{(\w+):[^}]*\}", lambda use: variables[use[1]], text))["services"]
        self.logs = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="logs-")))
        self.database = self.enter_context(postgres("database"))

    def start(
        self, name: str, *flags: str, command: Sequence[str] = (), wrapper: Sequence[str] = (), **variables: str
    ) -> "subprocess.Popen[bytes]":
        """Start one, with more flags and variables or another command, perhaps under a ``wrapper`` command."""
        container = self.containers[name]
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "PYTHONUNBUFFERED": "1"}
        with (self.logs / name).open("ab") as log:
            process = subprocess.Popen(
                [*wrapper, *(command or container["command"]), *flags],
                env=os.environ | path | container["environment"] | variables,
                stdout=subprocess.PIPE if name == "service" else log,
                stderr=log,
                start_new_session=True,
            )
        self.callback(stop, process)
        return process

    def connect(self, service: "subprocess.Popen[bytes]") -> Client:
        """A client, once the service has said that it is up."""
        announcement = service.stdout.readline().decode() if service.stdout else ""
        if not announcement:
            raise RuntimeError(f"the service did not start:\n{(self.logs / 'service').read_text()}")
        self.url = f"http://127.0.0.1:{announcement.strip().rpartition(':')[2]}"
        return self.enter_context(Client(self.url, token=self.secrets["RIDGEID_TOKEN"]))


def stop(process: "subprocess.Popen[Any]") -> None:
    process.send_signal(signal.SIGTERM)
    try:
        process.communicate(timeout=STOP_SECONDS)
    except subprocess.TimeoutExpired:
        kill_family(process.pid)
        raise


def teacher_job(inputs: int, neurons: int, seed: int = 0) -> dict[str, Any]:
    return {"target": {"type": "teacher", "inputs": inputs, "neurons": neurons, "seed": seed}}


def timed_job(client: Client, job: dict[str, Any]) -> tuple[float, ResultView]:
    """Seconds from the POST until the result is in hand. It must be verified."""
    start = time.perf_counter()
    ended = client.wait(client.submit(job).id)
    if ended.status != "succeeded":
        raise RuntimeError(f"the job {ended.status}: {ended.error}")
    result = client.result(ended.id)
    return time.perf_counter() - start, result


def total_memory(pid: int) -> int:
    """Bytes that a process and its descendants take, with shared pages counted once. Linux only."""
    total = 0
    for process in family(pid):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def cpu_seconds(pid: int) -> float:
    """Of a process and its living descendants. Unlike time on the clock, it hardly depends on what else runs."""
    return sum(sum(process.cpu_times()[:2]) for process in family(pid))


def peak_memories(pid: int) -> dict[str, int]:
    """For each kind of process in the family, the most bytes that one has ever had resident. Linux only."""
    peaks: dict[str, int] = {}
    for process in family(pid):
        with suppress(psutil.Error, OSError):
            peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
            actor = re.search(r"(Worker|Coordinator)Actor", " ".join(process.cmdline()))
            kind = "API" if process.pid == pid else actor[1].lower() if actor else "Ray's own"
            peaks[kind] = max(peaks.get(kind, 0), int(peak[1]) * 1024 if peak else 0)
    return peaks
