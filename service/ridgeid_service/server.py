"""Starting and stopping the whole service: socket, database, cluster, dispatcher, HTTP."""

import logging
import signal
import sys
from contextlib import ExitStack, redirect_stdout
from types import FrameType

import uvicorn

from ridgeid_service.app import create_app
from ridgeid_service.context import Context
from ridgeid_service.dispatcher import Dispatcher
from ridgeid_service.listening import listen, url_of
from ridgeid_service.settings import Settings
from ridgeid_service.store.database import open_database, sqlite_url
from ridgeid_service.store.files import Files
from ridgeid_service.store.jobs import Jobs
from ridgeid_service.store.leases import Leases
from ridgeid_service.store.retention import sweeping
from ridgeid_service.targets import Reach
from ridgeid_workers import launch, node

LOG_FORMAT = "%(asctime)s %(levelname)s job=%(job)s %(message)s"
REQUEST_GRACE_SECONDS = 3

logger = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    def __init__(self, context: Context) -> None:
        app = create_app(context)
        super().__init__(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=REQUEST_GRACE_SECONDS))
        self._dispatcher = context.dispatcher

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Jobs are handed back while the last requests are answered."""
        self._dispatcher.stop()
        super().handle_exit(sig, frame)


def serve(settings: Settings) -> None:
    """Run until SIGINT or SIGTERM. The service's address goes to standard output once a job would start at once."""
    _configure_logging(settings.log_level)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as stack:
        stdout = sys.stdout
        stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints its warnings
        listener = stack.enter_context(listen(settings.host, settings.port))
        url = settings.database_url
        engine = open_database(url.get_secret_value() if url else sqlite_url(settings.data_dir))
        stack.callback(engine.dispose)
        logger.info("starting the workers")
        address = settings.ray_address
        stack.enter_context(node.attached(address) if address else launch.embedded(settings.workers))
        from ridgeid_workers.cluster import Cluster  # these import Ray, which had to be configured first
        from ridgeid_workers.demand import Demand

        demand = Demand(settings.idle_seconds, prefer_gpu=settings.autoscale == "gpu") if address else None
        cluster = stack.enter_context(Cluster(demand))
        cluster.warm_up()
        leases = Leases(engine, settings.lease_seconds, settings.max_attempts)
        reach = Reach(Files(engine).read, settings.address_policy)
        dispatcher = stack.enter_context(Dispatcher(leases, cluster, reach, settings))
        stack.enter_context(sweeping(engine, settings.retention_days))
        server = _Server(Context(settings, engine, Jobs(engine, settings.max_queued), dispatcher, cluster))
        print(f"ridgeid is serving at {url_of(listener)}", file=stdout, flush=True)
        server.run([listener])


def _configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(LOG_FORMAT, defaults={"job": "-"}))
    logging.basicConfig(handlers=[handler])
    for package in ("ridgeid_service", "ridgeid_workers"):
        logging.getLogger(package).setLevel(level)
