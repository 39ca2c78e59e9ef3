"""Whether a job can run here at all, and in which lane it waits."""

from dataclasses import dataclass

from pydantic import ByteSize

from ridgeid.errors import InvalidArgumentError
from ridgeid_service.kinds.base import JobRequest, Lane, Needs
from ridgeid_service.targets import Reach


@dataclass(frozen=True)
class Ticket:
    lane: Lane
    memory_bytes: int


def admit(request: JobRequest, reach: Reach, memory_limit: int, gpu_possible: bool) -> Ticket:
    return ticket_for(request.needs(reach), memory_limit, gpu_possible)


def ticket_for(needs: Needs, memory_limit: int, gpu_possible: bool) -> Ticket:
    if needs.device == "cuda" and not gpu_possible:
        raise InvalidArgumentError("options.device", "is cuda, but no worker has an NVIDIA GPU and CuPy")
    if needs.memory_bytes > memory_limit:
        needed, limit = (ByteSize(size).human_readable(separator=" ") for size in (needs.memory_bytes, memory_limit))
        problem = f"makes a job that needs about {needed} of memory, and the limit is {limit}"
        raise InvalidArgumentError(needs.costly_field, problem)
    return Ticket(needs.lane, needs.memory_bytes)
