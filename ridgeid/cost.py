"""What a job of a given size will take, before any query is spent."""

import math
from dataclasses import dataclass

from ridgeid.activations import ACTIVATIONS
from ridgeid.hessian.collection import EXACT_PLAN, LEAST_CENTRES, NOISY_PLAN, capacity
from ridgeid.hessian.lift import ANCHORS, EQUATIONS_PER_NEURON
from ridgeid.hessian.packing import packed_size
from ridgeid.options import Options
from ridgeid.paper import hessian_count
from ridgeid.refinement.refiner import SAMPLES_PER_PARAMETER

OVERHEAD_QUERIES = 2500  # the probe and the verdict
QUERIES_PER_INPUT = 8
CHECKS_PER_NEURON = 6
BASE_BYTES = 2**28
DOUBLE = 8
HESSIAN_COPIES = 7
FRAME_COPIES = 4
INPUT_COPIES = 12
STEP_QUERIES = (1.0, 20)  # to find and read a neuron's hyperplane: so many for each input, and so many more
KINK_QUERIES = (1.1, 35)
PLANE_COPIES = 10
MOST_PLANES_COMPARED = 1000


@dataclass(frozen=True)
class Estimate:
    queries: int
    memory_bytes: int
    """The peak in any one process."""


def estimate(
    inputs: int, neurons: int, outputs: int = 1, options: Options | None = None, noisy: bool = False
) -> Estimate:
    """For a typical network of this size. ``noisy`` stands for answers in single precision, rounded or with noise."""
    options = options or Options()
    too_wide = options.method == "auto" and options.bounds is None and neurons > capacity(inputs)
    relu = options.method == "auto" and options.activation == "relu"
    routes = []
    if options.method == "hyperplanes" or relu or too_wide:
        routes.append(_by_hyperplanes)
    if not routes or (too_wide and not relu and not options.neurons):  # it takes Hessians to learn that it is too wide
        routes.append(_by_hessians)
    queries, numbers = zip(*(route(inputs, neurons, outputs, options, noisy) for route in routes), strict=True)
    overhead = OVERHEAD_QUERIES + QUERIES_PER_INPUT * inputs + CHECKS_PER_NEURON * neurons
    return Estimate(sum(queries) + overhead, BASE_BYTES + DOUBLE * max(numbers))


def _by_hessians(inputs: int, neurons: int, outputs: int, options: Options, noisy: bool) -> tuple[int, int]:
    """Queries, and numbers in memory."""
    plan = NOISY_PLAN if noisy else EXACT_PLAN
    neurons = min(neurons, packed_size(inputs))  # a fuller span ends the route
    dimensions, sides, samples = plan.dimensions(neurons, inputs), 1 + noisy, 0
    centres = max(math.ceil(plan.hessians(neurons) / max(outputs - (options.link == "softmax"), 1)), LEAST_CENTRES)
    if options.method == "paper":
        dimensions, sides, centres = inputs, 2, hessian_count(options.paper.hessians, inputs, neurons)
    if options.method == "paper" or options.refinement == "gradient-descent":
        training = options.paper.samples or neurons * inputs**2
    else:
        samples = training = _samples(inputs, neurons, outputs) if noisy else 0
    stencils = centres * packed_size(dimensions + 1)
    lift = math.ceil(EQUATIONS_PER_NEURON * neurons / (ANCHORS - 1)) * ANCHORS * (inputs - dimensions)
    numbers = (
        HESSIAN_COPIES * (stencils + lift) * outputs
        + FRAME_COPIES * packed_size(dimensions) ** 2
        + INPUT_COPIES * inputs * (inputs + neurons)
        + samples * (neurons + 3 * inputs)
        + training * outputs
    )
    return sides * (stencils + lift) + training, numbers


def _by_hyperplanes(inputs: int, neurons: int, outputs: int, options: Options, noisy: bool) -> tuple[int, int]:
    per_input, more = KINK_QUERIES if ACTIVATIONS[options.activation or "tanh"].mirror_sum is None else STEP_QUERIES
    samples = _samples(inputs, neurons, outputs) if noisy else 0
    numbers = (
        PLANE_COPIES * neurons * inputs * outputs
        + 3 * neurons * min(neurons, MOST_PLANES_COMPARED)
        + samples * (neurons + 3 * inputs + outputs)
    )
    return math.ceil(neurons * (per_input * inputs + more)) + samples, numbers


def _samples(inputs: int, neurons: int, outputs: int) -> int:
    """For refinement under noise."""
    return math.ceil(SAMPLES_PER_PARAMETER * neurons * (inputs + 2) / min(outputs, 2))
