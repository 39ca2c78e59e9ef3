"""Starting Ray without its habits: left alone, it listens on every interface and calls cloud metadata addresses.

Ray reads some of these settings when it is imported, so nothing that imports it may be imported before them.
"""

import importlib.util
import logging
import os
import secrets
import signal
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ridgeid_workers.errors import ClusterError

NAMESPACE = f"ridgeid-{version('ridgeid')}"  # replicas share workers only with their own release
SCRATCH = "/tmp"  # Ray's socket paths must fit in 104 bytes, which rules out the temporary folder of macOS
QUIET = {
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: loopback unless given an address, and no search for one
    "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0",  # a node that leaves at once costs only its shards
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "nowhere:",  # a head node reports even that statistics are off
}
PROMPT = {  # by default Ray takes up to a minute to notice that a node or the head is gone
    "RAY_gcs_rpc_server_reconnect_timeout_s": "20",
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_timeout_ms": "5000",
    "RAY_raylet_liveness_self_check_interval_ms": "5000",
}
THRIFTY = {
    "MALLOC_ARENA_MAX": "1",  # a worker's calls wander among threads, and glibc would keep a heap for each
    "MALLOC_MMAP_THRESHOLD_": str(2**25),  # these two let temporaries reuse their pages
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "OPENBLAS_THREAD_TIMEOUT": "18",  # 2**18 cycles; idle threads would spin on the next worker's core
    "RAY_worker_niceness": "3",  # the API comes first; but at Ray's 15, any other busy program all but stops a job
}


def prepare_environment() -> None:
    os.environ.update(PROMPT | THRIFTY | dict(os.environ) | QUIET)


@contextmanager
def private_home() -> Iterator[dict[str, str]]:
    """Variables for Ray's processes. A bootstrap file in their home keeps them from asking which cloud this is."""
    with tempfile.TemporaryDirectory(prefix="ridgeid-", dir=SCRATCH, ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        kernels = os.environ.get("CUPY_CACHE_DIR", str(Path.home() / ".cupy" / "kernel_cache"))
        yield {"HOME": home, "PYTHONUSERBASE": site.getuserbase(), "CUPY_CACHE_DIR": kernels}


def usable_gpus() -> int | None:
    """None lets Ray count them. Without CuPy they are of no use."""
    return None if importlib.util.find_spec("cupy") else 0


@contextmanager
def embedded(cpus: int | None = None) -> Iterator[None]:
    """Run a Ray cluster of one node, on loopback, that ends with this process."""
    prepare_environment()
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex()
    import ray

    if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise ClusterError("Ray was imported too early to be kept on loopback")
    with private_home() as home, driver("local", home, num_cpus=cpus, num_gpus=usable_gpus(), include_dashboard=False):
        yield


@contextmanager
def driver(address: str, home: dict[str, str], **options: Any) -> Iterator[None]:
    """Connect this process to Ray, through the node whose files are in this home."""
    import ray

    on_termination = signal.getsignal(signal.SIGTERM)
    try:
        with patch.dict(os.environ, home):
            quietly: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
            ray.init(address, namespace=NAMESPACE, _temp_dir=home["HOME"], **quietly, **options)
        signal.signal(signal.SIGTERM, on_termination)  # Ray's handler would kill its processes before anything else
        yield
    finally:
        ray.shutdown(wait_for_processes=True)
