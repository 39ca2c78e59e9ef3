"""Why a request is refused, in words that name the field. The API and the CLI say the same."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, get_args

from ridgeid.errors import InvalidArgumentError, RidgeidError
from ridgeid_service.views import FieldProblem, Kind

MOST_PROBLEMS = 20
LONGEST_TEXT = 300  # a problem may quote the request

_UNKNOWN_FIELD = ("extra_forbidden", "unexpected_keyword_argument")
_REQUEST_PARTS = ("body", "query", "path", "header")


class RefusedError(RidgeidError):
    """A well-formed request that cannot be met."""

    def __init__(self, status: HTTPStatus, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status, self.headers = status, headers


@contextmanager
def fields_under(parent: str) -> Iterator[None]:
    """Errors raised in the block name their field by its path in the request."""
    try:
        yield
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{parent}.{error.field}", error.problem) from error


def field_problems(errors: Sequence[Any]) -> list[FieldProblem]:
    """Pydantic's errors, without the input that they hold."""
    return [_field_problem(error) for error in errors[:MOST_PROBLEMS]]


def sentence(problems: Sequence[FieldProblem]) -> str:
    return "; ".join(f"{problem.field}: {problem.detail}" for problem in problems)


def _field_problem(error: Any) -> FieldProblem:
    path, detail, context = list(error["loc"]), error["msg"], error.get("ctx", {})
    if path and path[0] in _REQUEST_PARTS:
        del path[0]
    if path and path[0] in get_args(Kind):
        del path[0]  # pydantic adds the job's kind
    if path[:1] == ["target"]:
        del path[1:2]  # pydantic adds the target's type
    if isinstance(cause := context.get("error"), InvalidArgumentError):
        path, detail = [*path, cause.field], cause.problem
    elif error["type"] in _UNKNOWN_FIELD:
        detail = "is not a known field"
    elif context.get("class") == "Sequence" or error["type"] == "sequence_str":
        detail = "must be a list"
    elif error["type"] == "string_pattern_mismatch" and path == ["name"]:
        detail = "must be one line, without tabs or other control characters"
    elif error["type"].startswith("union_tag"):
        path.append("type")
    elif error["type"] == "unknown_kind":
        path.append("kind")
    elif error["type"] == "json_invalid":
        path, detail = [], f"is not JSON: {cause}" + "".join(f" at character {place}" for place in path)
    elif not path and isinstance(error.get("input"), bytes):
        detail = "must be sent with Content-Type: application/json"
    # Pydantic names the branches of a union, such as "float" and "json-or-python[...]", in the path.
    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in path if not _is_branch(step)]
    return FieldProblem(field=_short("".join(steps).lstrip(".") or "body"), detail=_short(detail))


def _is_branch(step: str | int) -> bool:
    return step == "float" or "[" in str(step)


def _short(text: str) -> str:
    return text[:LONGEST_TEXT].encode(errors="replace").decode()
