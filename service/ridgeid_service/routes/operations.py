"""What an operator watches."""

from http import HTTPStatus

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import select

from ridgeid_service.context import Service
from ridgeid_service.metrics import JOBS, WORKERS
from ridgeid_service.problems import RETRY_SOON
from ridgeid_service.refusals import RefusedError
from ridgeid_service.views import ClusterView, CoordinatorView, WorkerView

probes = APIRouter(tags=["operations"])
router = APIRouter(tags=["operations"])


@probes.get("/healthz")
async def health() -> dict[str, str]:
    """Whether the process answers."""
    return {"status": "ok"}


@probes.get("/readyz")
def readiness(service: Service) -> dict[str, str]:
    """Whether the database and the cluster answer too; if not, 503. A cluster that is scaled to no workers is ready."""
    with service.engine.connect() as connection:
        connection.execute(select(1))
    if not service.cluster.reachable:
        raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "the Ray cluster is not answering", RETRY_SOON)
    return {"status": "ready"}


@router.get("/v1/workers")
def list_workers(service: Service) -> ClusterView:
    workers = [
        WorkerView(
            name=place.name,
            node=place.node,
            address=place.address,
            device="cuda" if place.gpu else "cpu",
            cpus=place.cpus,
            running=status is not None,
            **(
                {"pid": status.pid, "jobs": status.runs, "busy": status.busy, "shards": status.shards} if status else {}
            ),
        )
        for place, status in service.cluster.fleet.statuses.items()
    ]
    runs = dict(service.cluster.runs)
    coordinators = [CoordinatorView(job=name.partition("/")[0], pid=run.pid) for name, run in runs.items()]
    return ClusterView(workers=workers, coordinators=coordinators)


@router.get("/metrics", response_class=Response)
def metrics(service: Service) -> Response:
    """In Prometheus's text format."""
    for status, count in service.jobs.counts().items():
        JOBS.labels(status).set(count)
    devices = [worker.device for worker in list_workers(service).workers if worker.running]
    for device in ("cpu", "cuda"):
        WORKERS.labels(device).set(devices.count(device))
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
