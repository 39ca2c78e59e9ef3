"""What a sweep returns."""

import csv
import io
from dataclasses import astuple, dataclass, fields

from ridgeid.sweeps.grid import Case

FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Run(Case):
    """How one case went. An error is None where it cannot be measured."""

    verified: bool
    queries: int
    seconds: float
    message: str
    neurons_found: int = 0
    uniform_error: float | None = None
    weight_error: float | None = None
    shift_error: float | None = None
    initial_shift_error: float | None = None
    """The shift error before the descent. This and the next three are Figure 2's, for the paper's method."""
    shift_bound: float | None = None
    """The right side of the paper's equation 21."""
    descent_bound: float | None = None
    """Δ_{W,1}, its equation 12."""
    summed_residual: float | None = None
    """‖Σ (w_k − ŵ_k)‖."""


@dataclass(frozen=True)
class SweepResult:
    message: str
    queries: int
    seconds: float
    runs: list[Run]

    @classmethod
    def of(cls, runs: list[Run], seconds: float) -> "SweepResult":
        message = f"{sum(run.verified for run in runs):,} of {len(runs):,} runs were verified."
        return cls(message, sum(run.queries for run in runs), seconds, runs)

    def to_csv(self) -> str:
        """A row for each run."""
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(field.name for field in fields(Run))
        writer.writerows(map(_cell, astuple(run)) for run in self.runs)
        return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value
