"""Costs, before any query is spent."""

from typing import Annotated, Any

from fastapi import APIRouter, Body

from ridgeid.errors import InvalidArgumentError
from ridgeid_service.context import Service
from ridgeid_service.estimates import Size, estimate_job, estimate_size
from ridgeid_service.kinds.identify import EXAMPLES, IdentifyRequest
from ridgeid_service.views import EstimateView

SIZE_EXAMPLE: dict[str, Any] = {"size": {"summary": "A size alone", "value": {"inputs": 50, "neurons": 1000}}}

router = APIRouter(prefix="/v1/estimates", tags=["jobs"])


@router.post("")
def estimate_cost(
    document: Annotated[dict[str, Any], Body(openapi_examples=SIZE_EXAMPLE | EXAMPLES)], service: Service
) -> EstimateView:
    """Queries and memory for a job as you would submit it, or for `inputs`, `neurons`, `outputs` and `options`."""
    if document.get("kind", "identify") != "identify":
        raise InvalidArgumentError("kind", "must be identify: other jobs spend no query of yours, and have no estimate")
    if "target" in document:
        return estimate_job(IdentifyRequest.model_validate(document), service.reach)
    return estimate_size(Size.model_validate(document))
