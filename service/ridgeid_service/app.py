"""The FastAPI application."""

from importlib.metadata import version

from fastapi import FastAPI, Security
from fastapi.security import HTTPBearer
from starlette.types import ASGIApp

from ridgeid_service.context import Context
from ridgeid_service.metrics import timing_requests
from ridgeid_service.problems import DOCUMENTED, add_problem_handlers, explaining_body_limits
from ridgeid_service.routes import estimates, files, jobs, operations, web
from ridgeid_service.security import Guard

PUBLIC_PATHS = ("/healthz", "/readyz", "/docs", "/openapi.json", *web.PUBLIC_PATHS)
MAX_BODY_BYTES = 32 * 2**20  # about 1.5 million parameters as JSON


def create_app(context: Context) -> ASGIApp:
    app = FastAPI(
        title="ridgeid",
        summary="Recover the parameters of a one-hidden-layer network from queries, and check them.",
        version=version("ridgeid"),
        max_body_size=MAX_BODY_BYTES,
        responses=DOCUMENTED,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = context
    add_problem_handlers(app)
    app.add_middleware(Guard, token=context.settings.token, public_paths=PUBLIC_PATHS)
    access = (
        [Security(HTTPBearer(auto_error=False))] if context.settings.token else []
    )  # only for the API's description
    for router in (jobs.router, web.router, files.router, estimates.router, operations.router):
        app.include_router(router, dependencies=access)
    app.include_router(operations.probes)
    app.include_router(web.page)
    return timing_requests(explaining_body_limits(app))
