"""What may change when a job is resumed: nothing that would make its journal another black box's."""

from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json

from ridgeid.errors import InvalidArgumentError
from ridgeid_service.kinds.base import JobRequest
from ridgeid_service.requests import parse_request
from ridgeid_service.views import JobView


class Resumption(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, hide_input_in_errors=True)

    max_queries: int | None = None
    """A new budget for the whole job, what it has spent included."""
    headers: dict[str, str] | None = None
    """For an endpoint. The old ones were erased when the job ended."""
    url: str | None = None
    """The endpoint's URL again, if it holds credentials."""

    def applied_to(self, stored: str, job: JobView) -> JobRequest:
        document = from_json(stored)
        credentials = self.model_dump(include={"headers", "url"}, exclude_none=True)
        if credentials and job.target.get("type") != "endpoint":
            raise InvalidArgumentError(next(iter(credentials)), "can be given only for an endpoint")
        if credentials:
            document["target"] |= credentials
        if self.max_queries is not None:
            if self.max_queries <= job.queries:
                raise InvalidArgumentError("max_queries", f"must be above the {job.queries:,} that the job has spent")
            document.setdefault("options", {})["max_queries"] = self.max_queries
        request = parse_request(document)
        if request.subject().get("url") != job.target.get("url"):
            raise InvalidArgumentError("url", "may differ from the job's only in its credentials")
        return request
