"""What the queue, the dispatcher and the routes need of a request, whatever its kind."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from ridgeid.backend import Device
from ridgeid_service.targets import Reach
from ridgeid_service.views import AnyResult, Kind, describe
from ridgeid_workers.work import Work

MAX_NAME_LENGTH = 200

# Each lane has slots of its own, so that a small job never waits behind a large one or a slow endpoint.
Lane = Literal["small", "large", "remote"]
LANES: tuple[Lane, ...] = get_args(Lane)


@dataclass(frozen=True)
class Needs:
    lane: Lane
    memory_bytes: int
    device: Device
    costly_field: str
    """The field to name if memory is short."""


class JobRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, hide_input_in_errors=True)

    kind: Kind
    name: str = Field("", max_length=MAX_NAME_LENGTH, pattern=r"^\P{Cc}*$")
    """A label of your own."""

    @property
    def title(self) -> str:
        return self.name or describe(self.subject())

    def needs(self, reach: Reach) -> Needs:
        """What it takes to run the job. Raises if the job cannot start."""
        raise NotImplementedError

    def work(self, reach: Reach) -> Work[Any]:
        raise NotImplementedError

    def view(self, outcome: Any) -> AnyResult:
        """The result to show for what the work came to."""
        raise NotImplementedError

    def subject(self) -> dict[str, Any]:
        """What lists of jobs show as the target: small, and without secrets. An upload named as "file" is kept."""
        raise NotImplementedError

    def split_secrets(self, document: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The document without its secrets, and the fields of its target that restore them."""
        return document, {}

    def summary(self) -> dict[str, Any]:
        options = self.model_dump(mode="json", include={"options"}, exclude_defaults=True).get("options", {})
        return {"target": self.subject(), "options": options}

    def stored(self) -> tuple[str, dict[str, Any] | None]:
        """The request as JSON without its secrets, and the secrets."""
        document, secrets = self.split_secrets(self.model_dump(mode="json", exclude_defaults=True))
        return to_json(document | {"kind": self.kind}).decode(), secrets or None
