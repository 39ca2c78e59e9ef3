"""A job as it is submitted, of any kind."""

from typing import Annotated, Any, get_args

from pydantic import Discriminator, Tag, TypeAdapter
from pydantic_core import from_json

from ridgeid_service.kinds import fit, identify, sweep
from ridgeid_service.kinds.base import JobRequest
from ridgeid_service.views import Kind


def _kind(document: Any) -> str:
    return str(document.get("kind", "identify")) if isinstance(document, dict) else "identify"


AnyRequest = Annotated[
    Annotated[identify.IdentifyRequest, Tag("identify")]
    | Annotated[fit.FitRequest, Tag("fit")]
    | Annotated[sweep.SweepRequest, Tag("sweep")],
    Discriminator(
        _kind, custom_error_type="unknown_kind", custom_error_message=f"must be one of {', '.join(get_args(Kind))}"
    ),
]
EXAMPLES = identify.EXAMPLES | fit.EXAMPLES | sweep.EXAMPLES

_REQUEST: TypeAdapter[JobRequest] = TypeAdapter(AnyRequest, config={"hide_input_in_errors": True})


def parse_request(document: Any) -> JobRequest:
    return _REQUEST.validate_python(document)


def restore_request(stored: str, secrets: dict[str, Any] | None) -> JobRequest:
    document = from_json(stored)
    if secrets:
        document["target"] |= secrets
    return parse_request(document)
