"""Whether a job can run here at all, and in which lane it waits."""

from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import ByteSize

from ridgeid.cost import estimate
from ridgeid.errors import InvalidArgumentError
from ridgeid_service.requests import JobRequest
from ridgeid_service.targets import Reach

# Each lane has slots of its own, so that a small job never waits behind a large one or a slow endpoint.
Lane = Literal["small", "large", "remote"]
LANES: tuple[Lane, ...] = get_args(Lane)

SMALL_JOB_OPERATIONS = 2e9  # multiplications inside the black box: a second or two of work in all


@dataclass(frozen=True)
class Ticket:
    lane: Lane
    memory_bytes: int


def admit(request: JobRequest, reach: Reach, memory_limit: int, gpu_possible: bool) -> Ticket:
    options, known = request.solver_options, request.examine(reach)
    if options.device == "cuda" and not gpu_possible:
        raise InvalidArgumentError("options.device", "is cuda, but no worker has an NVIDIA GPU and CuPy")
    inputs = known.inputs or 1
    neurons = max(options.neurons or 0, known.neurons or 0)
    cost = estimate(inputs, neurons or inputs, known.outputs or 1, options)
    if cost.memory_bytes > memory_limit:
        field = "options.neurons" if neurons > (known.neurons or 0) else "target"
        needed, limit = (ByteSize(size).human_readable(separator=" ") for size in (cost.memory_bytes, memory_limit))
        raise InvalidArgumentError(field, f"makes a job that needs about {needed} of memory, and the limit is {limit}")
    if request.target.remote:
        return Ticket("remote", cost.memory_bytes)
    descends = options.method == "paper" or options.refinement == "gradient-descent"
    small = not descends and 0 < cost.queries * inputs * neurons <= SMALL_JOB_OPERATIONS
    return Ticket("small" if small else "large", cost.memory_bytes)
