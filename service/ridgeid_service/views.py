"""What the API answers with."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, computed_field, with_config

from ridgeid.fitting.result import FitReport
from ridgeid.formats import NetworkFormat
from ridgeid.messages import counted
from ridgeid.metrics import Score
from ridgeid.result import Progress, Report
from ridgeid.sweeps import SweepResult
from ridgeid.tables import TableFormat
from ridgeid_workers.work import Outcome

Kind = Literal["identify", "fit", "sweep"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")
ID_SHOWN = 8


def describe(target: dict[str, Any]) -> str:
    match target:
        case {"type": "endpoint", "url": str(url)}:
            return url
        case {"type": "file", "file": file}:
            return f"Model file {file[:ID_SHOWN] if file.isalnum() else PurePath(file).name}"
        case {"type": "table", "column": column}:
            return f"Fit of the column {column}"
        case {"type": "grid", "runs": runs, "inputs": inputs}:
            return f"Sweep of {counted(runs, 'run')}, up to {counted(inputs, 'input')}"
    return "{type} {inputs}–{neurons}, {activation}".format_map(target).capitalize()


class View(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class JobView(View):
    id: str
    kind: Kind
    name: str
    status: Status
    stage: str | None
    progress: float
    """A rough share of the job that is done, from 0 to 1."""
    queries: int
    neurons_found: int
    error: str | None
    """Why the job failed."""
    attempt: int
    """How many times the job has been started."""
    target: dict[str, Any]
    options: dict[str, Any]
    """Those that differ from the defaults."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def title(self) -> str:
        """The name, or else a few words on the target."""
        return self.name or describe(self.target)

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    def as_progress(self) -> Progress:
        return Progress(self.stage or self.status, self.progress, self.queries, self.neurons_found)


class JobPage(View):
    jobs: list[JobView]
    """Newest first."""
    next_cursor: str | None
    """Pass it as `cursor` for the next page."""


@with_config(ConfigDict(ser_json_inf_nan="strings", use_attribute_docstrings=True))
@dataclass(frozen=True)
class ResultView(Report):
    errors: Score | None
    """The paper's three metrics, where the teacher is known."""
    kind: Literal["identify"] = "identify"

    @property
    def succeeded(self) -> bool:
        return self.verified

    @classmethod
    def of(cls, outcome: Outcome) -> "ResultView":
        return cls(**vars(outcome.result.report), errors=outcome.errors)


@with_config(ConfigDict(ser_json_inf_nan="strings", use_attribute_docstrings=True))
@dataclass(frozen=True)
class FitView(FitReport):
    kind: Literal["fit"] = "fit"
    succeeded = True
    queries = 0


@with_config(ConfigDict(use_attribute_docstrings=True))
@dataclass(frozen=True)
class SweepView(SweepResult):
    kind: Literal["sweep"] = "sweep"
    succeeded = True

    @property
    def neurons(self) -> int:
        return sum(run.neurons_found for run in self.runs)


AnyResult = Annotated[ResultView | FitView | SweepView, Field(discriminator="kind")]
"""Each has ``succeeded``, ``message``, ``seconds``, ``queries`` and ``neurons``."""
RESULT: TypeAdapter[AnyResult] = TypeAdapter(AnyResult)


class FileView(View):
    id: str
    """The SHA-256 of the content. A `file` target or a fit job names it."""
    format: NetworkFormat | TableFormat
    bytes: int


class CostView(View):
    """For a typical network of this width."""

    neurons: int
    queries: int
    memory_bytes: int
    """The peak in any one process."""
    noisy_queries: int
    """If the answers are in single precision, rounded or noisy."""
    noisy_memory_bytes: int


class EstimateView(CostView):
    inputs: int
    outputs: int
    max_queries: int | None
    """The budget that the job would run under."""
    width_known: bool
    """If not, there are taken to be as many neurons as inputs."""
    other_widths: list[CostView]


class WorkerView(View):
    name: str
    node: str
    address: str
    device: Literal["cpu", "cuda"]
    cpus: int
    running: bool
    """False for a place in the cluster whose worker is starting, or has been released."""
    pid: int | None = None
    jobs: int = 0
    busy: int = 0
    """Shards that it is working on."""
    shards: int = 0
    """Finished since it started."""


class CoordinatorView(View):
    job: str
    pid: int | None


class ClusterView(View):
    workers: list[WorkerView]
    coordinators: list[CoordinatorView]
    """Of the jobs that this replica runs."""


class FieldProblem(View):
    field: str
    """The path to the field, such as `target.weights`."""
    detail: str


class Problem(View):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldProblem] = []
