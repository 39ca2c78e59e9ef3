"""The FastAPI application."""

from importlib.metadata import version

from fastapi import FastAPI
from starlette.types import ASGIApp

from ridgeid_service.context import Context
from ridgeid_service.problems import DOCUMENTED, add_problem_handlers, explaining_body_limits
from ridgeid_service.routes import jobs, operations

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
    app.include_router(jobs.router)
    app.include_router(operations.router)
    return explaining_body_limits(app)
