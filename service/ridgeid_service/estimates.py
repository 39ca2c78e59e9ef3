"""What a job would cost, worked out before any query is spent."""

from contextlib import closing

from pydantic import BaseModel, ConfigDict, Field

from ridgeid.checks import MAX_INPUTS, MAX_NEURONS, MAX_OUTPUTS
from ridgeid.cost import estimate
from ridgeid.errors import BlackBoxError, InvalidArgumentError
from ridgeid.hessian.packing import packed_size
from ridgeid.options import Options
from ridgeid_service.kinds.identify import IdentifyRequest
from ridgeid_service.refusals import fields_under
from ridgeid_service.targets import Reach
from ridgeid_service.views import CostView, EstimateView
from ridgeid_workers.endpoints import ServedModel

TYPICAL_WIDTHS = (8, 32, 128, 512)


class Size(BaseModel):
    """A black box of which only the size is given."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    inputs: int = Field(ge=1, le=MAX_INPUTS)
    neurons: int | None = Field(None, ge=1, le=MAX_NEURONS)
    outputs: int = Field(1, ge=1, le=MAX_OUTPUTS)
    options: Options = Field(default_factory=Options)


def estimate_size(size: Size) -> EstimateView:
    def cost(neurons: int) -> CostView:
        exact, noisy = (estimate(size.inputs, neurons, size.outputs, size.options, noisy) for noisy in (False, True))
        return CostView(
            neurons=neurons,
            queries=exact.queries,
            memory_bytes=exact.memory_bytes,
            noisy_queries=noisy.queries,
            noisy_memory_bytes=noisy.memory_bytes,
        )

    neurons = size.neurons or size.options.neurons
    widths = [] if neurons else [width for width in TYPICAL_WIDTHS if width < packed_size(size.inputs)]
    return EstimateView(
        **dict(cost(neurons or size.inputs)),
        inputs=size.inputs,
        outputs=size.outputs,
        max_queries=size.options.max_queries,
        width_known=neurons is not None,
        other_widths=[cost(width) for width in widths if width != size.inputs],
    )


def estimate_job(request: IdentifyRequest, reach: Reach) -> EstimateView:
    """An endpoint is asked for its metadata if its input count is not given, and for nothing else."""
    known = request.examine(reach)
    options = request.options_for_estimate(known)
    with fields_under("target"):
        inputs = known.inputs or _published_inputs(request, reach)
    request.check_options(inputs)
    return estimate_size(
        Size(inputs=inputs, neurons=known.neurons or None, outputs=known.outputs or 1, options=options)
    )


def _published_inputs(request: IdentifyRequest, reach: Reach) -> int:
    recipe = request.target.recipe(reach)
    assert isinstance(recipe, ServedModel)
    try:
        with closing(recipe.build()) as client:
            return client.inputs
    except BlackBoxError as error:
        raise InvalidArgumentError("inputs", f"must be given, or the URL corrected: {error}") from None
