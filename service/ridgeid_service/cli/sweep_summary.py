"""A sweep's result, for a terminal."""

from itertools import groupby
from statistics import fmean

from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from ridgeid.sweeps import Run, SweepResult

COLUMNS = ("inputs", "order", "neurons", "verified", "uniform error", "queries", "seconds")


def sweep_summary(result: SweepResult) -> Group:
    """A table for each method, activation and noise level, with means over the repetitions."""
    parts: list[str | Table | Text] = []
    for setting, runs in groupby(result.runs, _setting):
        table = Table(*(Column(name, justify="right") for name in COLUMNS), box=None, pad_edge=False)
        unverified = []
        for (inputs, order, neurons), some in groupby(runs, lambda run: (run.inputs, run.order, run.neurons)):
            cell = list(some)
            errors = [run.uniform_error for run in cell if run.uniform_error is not None]
            unverified += [run for run in cell if not run.verified]
            table.add_row(
                *(f"{inputs:,}", f"{order:g}", f"{neurons:,}"),
                f"{sum(run.verified for run in cell)} of {len(cell)}",
                f"{fmean(errors):.1e}" if errors else "",
                f"{fmean(run.queries for run in cell):,.0f}",
                f"{fmean(run.seconds for run in cell):.2f}",
            )
        reasons = [f"For example, at {run.inputs}-{run.neurons}: {run.message}" for run in unverified[:1]]
        parts += [Text(setting, "bold"), table, *reasons, ""]
    return Group(*parts, f"{result.message} It took {result.seconds:.1f} s.")


def _setting(run: Run) -> str:
    rate = f" at rate {run.learning_rate:g}" if run.learning_rate else ""
    return f"method {run.method}{rate}, {run.activation}" + f", noise {run.noise:g}" * bool(run.noise)
