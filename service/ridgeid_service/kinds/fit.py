"""Fitting a network to a table."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ridgeid import tables
from ridgeid.checks import MAX_INPUTS
from ridgeid.errors import InvalidArgumentError
from ridgeid.fitting.cost import memory_bytes, step_work
from ridgeid.fitting.data import Table
from ridgeid.fitting.options import TableFitOptions
from ridgeid.fitting.restarts import restart_count
from ridgeid_service.kinds.base import JobRequest, Needs
from ridgeid_service.targets import Reach
from ridgeid_service.views import FitView
from ridgeid_workers.fitting import FitOutcome, Fitting

SMALL_JOB_WORK = 5e11  # multiplications if every restart took all its steps; most take a tenth: a second or two
MAX_COLUMN_NAME = 1000

ColumnName = Annotated[str, Field(min_length=1, max_length=MAX_COLUMN_NAME, pattern=r"^[^\x00]*$")]
ColumnNames = Annotated[list[ColumnName], Field(fail_fast=True, max_length=MAX_INPUTS)]


class FitRequest(JobRequest):
    kind: Literal["fit"] = "fit"
    file: str
    """An id from POST /v1/files, of a table as CSV, TSV, Parquet or npz."""
    target: ColumnName = "y"
    """The column to predict."""
    columns: ColumnNames | None = None
    """The inputs; by default all other columns."""
    ignore: ColumnNames = Field(default_factory=list)
    decimal: tables.DecimalMark | None = None
    """Needed only if the numbers leave the mark in doubt, as 1,250 does."""
    options: TableFitOptions = Field(default_factory=TableFitOptions)

    def table(self, reach: Reach) -> Table:
        choices = self.model_dump(include={"columns", "ignore", "decimal"})
        return tables.loads(reach.read_file(self.file), self.target, **choices)

    def needs(self, reach: Reach) -> Needs:
        return self.needs_for(self.table(reach))

    def needs_for(self, table: Table) -> Needs:
        options, size = self.options, (len(table.y), len(table.names))
        try:
            options.check_for(*size)
        except InvalidArgumentError as error:
            field = "file" if error.field == "x" else f"options.{error.field}"
            raise InvalidArgumentError(field, error.problem) from error
        small = step_work(*size, options) * restart_count(*size, options) * options.steps <= SMALL_JOB_WORK
        return Needs("small" if small else "large", memory_bytes(*size, options), options.device, "file")

    def work(self, reach: Reach) -> Fitting:
        return Fitting(self.table(reach), self.options)

    def view(self, outcome: FitOutcome) -> FitView:
        return FitView(**vars(outcome.result.report))

    def subject(self) -> dict[str, Any]:
        return {"type": "table", "file": self.file, "column": self.target}


EXAMPLES: dict[str, Any] = {
    "fit": {
        "summary": "A sparse network for a table that you have uploaded",
        "value": {"kind": "fit", "file": "the id from POST /v1/files", "target": "y", "options": {"neurons": 10}},
    },
}
