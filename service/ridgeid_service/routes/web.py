"""The web page, and the reports that it shows. The page and its assets hold no data, so they need no token."""

from http import HTTPStatus
from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.staticfiles import StaticFiles

from ridgeid import formats
from ridgeid_service.context import Service
from ridgeid_service.routes.jobs import JobId, attachment
from ridgeid_service.views import RESULT
from ridgeid_service.web import OWN_ASSETS, PLOTLY, report

ASSETS = OWN_ASSETS | {"plotly.js": PLOTLY}
PUBLIC_PATHS = ("/", *(f"/assets/{name}" for name in ASSETS))
POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; frame-ancestors 'none'"
HEADERS = {"Content-Security-Policy": POLICY, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}

page = APIRouter(include_in_schema=False)
router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


@page.get("/")
def get_page(request: Request) -> Response:
    return get_asset("index.html", request)


@page.get("/assets/{name}")
def get_asset(name: str, request: Request) -> Response:
    if name not in ASSETS:
        raise HTTPException(HTTPStatus.NOT_FOUND)
    response = StaticFiles().file_response(ASSETS[name], ASSETS[name].stat(), request.scope)
    response.headers.update(HEADERS)
    return response


@router.get("/{id}/report", response_class=Response)
def get_report(job_id: JobId, service: Service, format: Literal["html", "json"] = "html") -> Response:
    """The page's report as one HTML file, or the data that it is drawn from."""
    result = RESULT.validate_json(service.jobs.document(job_id, "result"))
    network = None if result.kind == "sweep" else formats.loads(service.jobs.document(job_id, "network"))
    data = report.report_of(service.jobs.get(job_id).title, result, network)
    if format == "json":
        return Response(report.as_json(data), media_type="application/json")
    return Response(report.as_html(data), headers=attachment(job_id, format), media_type="text/html")
