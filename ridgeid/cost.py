"""What a job of a given size will take, before any query is spent."""

import math
from dataclasses import dataclass

from ridgeid.hessian.collection import EXACT_PLAN, LEAST_CENTRES, NOISY_PLAN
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


@dataclass(frozen=True)
class Estimate:
    queries: int
    memory_bytes: int
    """The peak in any one process."""


def estimate(
    inputs: int, neurons: int, outputs: int = 1, options: Options | None = None, noisy: bool = False
) -> Estimate:
    """For a typical network of this size. ``noisy`` stands for answers in single precision, rounded or with noise."""
    options, plan = options or Options(), NOISY_PLAN if noisy else EXACT_PLAN
    neurons = min(neurons, packed_size(inputs))  # a fuller span ends the job
    dimensions, sides, samples = plan.dimensions(neurons, inputs), 1 + noisy, 0
    centres = max(math.ceil(plan.hessians(neurons) / max(outputs - (options.link == "softmax"), 1)), LEAST_CENTRES)
    parameters = neurons * (inputs + 2)
    if options.method == "paper":
        dimensions, sides, centres = inputs, 2, hessian_count(options.paper.hessians, inputs, neurons)
    if options.method == "paper" or options.refinement == "gradient-descent":
        training = options.paper.samples or neurons * inputs**2
    else:
        samples = training = math.ceil(SAMPLES_PER_PARAMETER * parameters / min(outputs, 2)) if noisy else 0
    stencils = centres * packed_size(dimensions + 1)
    lift = math.ceil(EQUATIONS_PER_NEURON * neurons / (ANCHORS - 1)) * ANCHORS * (inputs - dimensions)
    queries = sides * (stencils + lift) + training
    numbers = (
        HESSIAN_COPIES * (stencils + lift) * outputs
        + FRAME_COPIES * packed_size(dimensions) ** 2
        + INPUT_COPIES * inputs * (inputs + neurons)
        + samples * (neurons + 3 * inputs)
        + training * outputs
    )
    overhead = OVERHEAD_QUERIES + QUERIES_PER_INPUT * inputs + CHECKS_PER_NEURON * neurons
    return Estimate(queries + overhead, BASE_BYTES + DOUBLE * numbers)
