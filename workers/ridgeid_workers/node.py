"""Nodes of a cluster that spans machines. They listen on every interface, and trust whoever holds the Ray token."""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from unittest.mock import patch

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from ridgeid.errors import InvalidArgumentError
from ridgeid_workers.errors import ClusterError
from ridgeid_workers.launch import driver, prepare_environment, private_home, usable_gpus

HEAD_PATIENCE_SECONDS = 60.0  # the parts of a cluster start in any order
RETRY_SECONDS = 1.0
STARTED = "Ray runtime started"


def run(address: str, *, head: bool = False, cpus: int | None = None, gpus: int | None = None) -> None:
    """Be a node of the cluster whose head is at ``address``, or that head, until a signal comes."""
    prepare_environment()
    host, port, own_host = _locate(address, is_head=head)
    role = ["--head", f"--port={port}", "--include-dashboard=false"] if head else [f"--address={host}:{port}"]
    counts = {"--num-cpus": cpus, "--num-gpus": usable_gpus() if gpus is None else gpus}
    with private_home() as home:
        os.environ.update(home)
        _start(own_host, *role, *(f"{flag}={count}" for flag, count in counts.items() if count is not None))


@contextmanager
def attached(address: str) -> Iterator[None]:
    """Connect this process to a cluster. A driver needs a node beside it, so it gets one that takes no shards."""
    prepare_environment()
    host, port, own_host = _locate(address, is_head=False)
    head = f"{host}:{port}"
    command = [sys.executable, "-u", "-m", __name__, own_host, f"--address={head}", "--num-cpus=0", "--num-gpus=0"]
    with (
        private_home() as home,
        subprocess.Popen(
            command,
            env=os.environ | home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # so that Ctrl-C reaches the service first
        ) as node,
    ):
        if not any(STARTED in line for line in node.stdout or ()):
            raise ClusterError(f"could not join the cluster at {address}; are the token and Ray's version the same?")
        with driver(head, home):
            yield


def _locate(address: str, *, is_head: bool) -> tuple[str, int, str]:
    """The head's IP address and port, once it listens, and this machine's address on the way there."""
    name, _, port = address.rpartition(":")
    if not name or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise InvalidArgumentError("the head's address", f"must be HOST:PORT, such as 10.0.0.1:6379, not {address!r}")
    if not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & {key for key, value in os.environ.items() if value}:
        raise InvalidArgumentError("RAY_AUTH_TOKEN", "must hold the cluster's secret, the same on every node")

    def find() -> tuple[str, int, str]:
        host = socket.gethostbyname(name)
        if ip_address(host).is_loopback or ip_address(host).is_unspecified:  # Ray would take another in silence
            raise InvalidArgumentError("the head's address", f"must be one that other machines can reach, not {host}")
        if is_head:
            return host, int(port), host
        with socket.create_connection((host, int(port)), RETRY_SECONDS) as connection:
            return host, int(port), connection.getsockname()[0]

    patiently = Retrying(
        retry=retry_if_exception_type(OSError),
        stop=stop_after_delay(0 if is_head else HEAD_PATIENCE_SECONDS),
        wait=wait_fixed(RETRY_SECONDS),
        reraise=True,
    )
    try:
        return patiently(find)
    except OSError as error:
        raise ClusterError(f"no Ray head at {address}: {error}") from error


def _start(own_host: str, *flags: str) -> None:
    """``ray start``. It joins a cluster only if free to look up its address, which it does by way of 8.8.8.8."""
    from ray.scripts.scripts import start

    place = (f"--node-ip-address={own_host}", f"--temp-dir={os.environ['HOME']}", "--dashboard-agent-listen-port=0")
    with (
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", True),
        patch("ray._private.services.node_ip_address_from_perspective", return_value=own_host),
    ):
        start.main([*flags, *place, "--block"])


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent closes the pipe, or dies
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _start(*sys.argv[1:])
