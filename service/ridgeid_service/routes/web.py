"""The web page, and the reports that it shows. The page and its assets hold no data, so they need no token."""

from http import HTTPStatus
from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.staticfiles import StaticFiles

from ridgeid import formats
from ridgeid.errors import InvalidArgumentError
from ridgeid_service.context import Service
from ridgeid_service.routes.jobs import JobId
from ridgeid_service.views import RESULT, SweepView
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
def get_report(job_id: JobId, service: Service, format: Literal["html", "json", "csv"] = "html") -> Response:
    """The page's report as one HTML file, or the data behind it as JSON. For a sweep, `csv` has a row for each run."""
    result = RESULT.validate_json(service.jobs.document(job_id, "result"))
    attachment = {"Content-Disposition": f'attachment; filename="{job_id}.{format}"'}
    if format == "csv":
        if not isinstance(result, SweepView):
            raise InvalidArgumentError("format", "can be csv only for a sweep")
        return Response(result.to_csv(), headers=attachment, media_type="text/csv")
    network = None if isinstance(result, SweepView) else formats.loads(service.jobs.document(job_id, "network"))
    data = report.report_of(service.jobs.get(job_id).title, result, network)
    if format == "json":
        return Response(report.as_json(data), media_type="application/json")
    return Response(report.as_html(data), headers=attachment, media_type="text/html")
