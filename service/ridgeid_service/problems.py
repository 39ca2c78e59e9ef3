"""Every error that the API answers with is an RFC 9457 problem document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ridgeid.errors import InvalidArgumentError
from ridgeid_service.refusals import RefusedError, field_problems, sentence
from ridgeid_service.views import FieldProblem, Problem

MEDIA_TYPE = "application/problem+json"
RETRY_SOON = {"Retry-After": "2"}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "A problem document", "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
}


def problem(
    status: int, detail: str, errors: Sequence[FieldProblem] = (), headers: Mapping[str, str] | None = None
) -> Response:
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=list(errors))
    return Response(document.model_dump_json(), status, headers, MEDIA_TYPE)


def explaining_body_limits(app: ASGIApp) -> ASGIApp:
    """Starlette refuses a long body in plain text, past every handler."""

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        replaced = False

        async def send_or_replace(message: Message) -> None:
            nonlocal replaced
            if message.get("status") == HTTPStatus.REQUEST_ENTITY_TOO_LARGE and MAX_BODY_SIZE_SCOPE_KEY in scope:
                replaced, detail = True, f"the body is over the limit of {scope[MAX_BODY_SIZE_SCOPE_KEY]:,} bytes"
                await problem(message["status"], detail)(scope, receive, send)
            elif not replaced:
                await send(message)

        await app(scope, receive, send_or_replace)

    return wrapped


def add_problem_handlers(app: FastAPI) -> None:
    known = (RefusedError, HTTPException, RequestValidationError, ValidationError, InvalidArgumentError)
    for kind in (*known, OperationalError, Exception):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    match error:
        case RefusedError():
            return problem(error.status, str(error), headers=error.headers)
        case HTTPException():
            return problem(error.status_code, error.detail, headers=error.headers)
        case RequestValidationError() | ValidationError():
            return _invalid(field_problems(error.errors()))
        case InvalidArgumentError():
            return _invalid([FieldProblem(field=error.field, detail=error.problem)])
        case OperationalError():
            return problem(HTTPStatus.SERVICE_UNAVAILABLE, "the database is not answering", headers=RETRY_SOON)
    return problem(HTTPStatus.INTERNAL_SERVER_ERROR, "the service failed; its log says why")


def _invalid(errors: list[FieldProblem]) -> Response:
    return problem(HTTPStatus.UNPROCESSABLE_ENTITY, sentence(errors), errors)
