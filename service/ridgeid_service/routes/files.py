"""Model files for jobs to identify, and tables for jobs to fit."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from ridgeid import tables
from ridgeid.errors import InvalidArgumentError
from ridgeid.formats import NetworkFormat
from ridgeid_service.context import Service
from ridgeid_service.views import FileView
from ridgeid_workers.model_files import check_model_file

MAX_UPLOAD_BYTES = 256 * 2**20
_BINARY = {"type": "string", "format": "binary"}
_BODY = {
    "application/octet-stream": {"schema": _BINARY},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}},
}

router = APIRouter(prefix="/v1/files", tags=["files"], max_body_size=MAX_UPLOAD_BYTES)


@router.post("", status_code=HTTPStatus.CREATED, openapi_extra={"requestBody": {"required": True, "content": _BODY}})
async def upload_file(request: Request, service: Service, response: Response) -> FileView:
    """Store a model (ONNX, npz, JSON, safetensors) or a table (CSV, TSV, Parquet, npz) of up to 256 MiB.

    It is the body, or a form's file. A table is checked when a job names it and its target.
    """
    data = await _content(request)
    format = await run_in_threadpool(_format, data)
    file_id = await run_in_threadpool(service.files.add, data)
    response.headers["Location"] = f"{router.prefix}/{file_id}"
    return FileView(id=file_id, format=format, bytes=len(data))


@router.delete("/{id}", status_code=HTTPStatus.NO_CONTENT)
def delete_file(id: str, service: Service) -> None:
    """Forget the file. A job that has yet to start on it will fail."""
    service.files.delete(id)


def _format(data: bytes) -> NetworkFormat | tables.TableFormat:
    try:
        return check_model_file(data)
    except InvalidArgumentError:
        if table_format := tables.resembles(data):
            return table_format
        raise


async def _content(request: Request) -> bytes:
    if not request.headers.get("Content-Type", "").lower().startswith("multipart/form-data"):
        return await request.body()
    async with request.form(max_files=1) as form:
        for part in form.values():
            if not isinstance(part, str):
                return await part.read()
    raise InvalidArgumentError("file", "is missing from the form; with curl, write -F file=@model.onnx")
