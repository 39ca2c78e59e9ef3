"""What the commands print. Results go to standard output; progress and complaints, to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ByteSize, ValidationError
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text
from typer import Exit

from ridgeid.errors import RidgeidError
from ridgeid.network import Network
from ridgeid.result import Progress as Step
from ridgeid_service.cli import saving
from ridgeid_service.cli.fit_summary import fit_summary
from ridgeid_service.cli.sweep_summary import sweep_summary
from ridgeid_service.refusals import field_problems, sentence
from ridgeid_service.views import RESULT, AnyResult, EstimateView, FitView, ResultView, SweepView

_out = Console(markup=False, highlight=False, emoji=False)
_err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def explanation(error: Exception) -> str | None:
    """One line for an error that the user can mend; None for a fault of ours."""
    if isinstance(error, ValidationError):
        return sentence(field_problems(error.errors()))
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) if isinstance(error, RidgeidError | OSError) else None


def note(message: str) -> None:
    _err.print(_plain(message), soft_wrap=True)


def complain(message: str) -> None:
    _err.print(Text.assemble(("error: ", "bold red"), _plain(message)), soft_wrap=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[Step], None]]:
    """A live bar on a terminal; elsewhere, a line for each new stage."""
    columns = (
        TextColumn("{task.description:<16}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[counts]}"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=_err, transient=True, disable=not _err.is_terminal) as bar:
        task, seen = bar.add_task("starting", total=1, counts=""), set()

        def show(step: Step) -> None:
            stage, fraction = step.stage, step.fraction
            counts = f"{step.queries:,} queries, {step.neurons_found:,} neurons" if step.queries else ""
            bar.update(task, description=_plain(stage), completed=fraction, counts=counts)
            if not _err.is_terminal and stage not in seen:
                seen.add(stage)
                note(f"{fraction:4.0%} {stage}: {counts}".removesuffix(": "))

        yield show


def conclude(title: str, result: AnyResult, network: Network | None, save: list[Path] | None, as_json: bool) -> None:
    """Print the result, save what was asked for, and exit with 1 unless the job succeeded."""
    if as_json:
        print(RESULT.dump_json(result).decode())
    elif isinstance(result, FitView):
        _out.print(fit_summary(result, _plain))
    elif isinstance(result, SweepView):
        _out.print(sweep_summary(result))
    elif network:
        _summarise(result, network)
    for path in save or ():
        saving.save(path, title, result, network)
        note(f"saved {path}")
    if not result.succeeded:
        raise Exit(1)


def show_estimate(estimate: EstimateView, as_json: bool) -> None:
    if as_json:
        print(estimate.model_dump_json())
        return
    budget = f"a budget of {estimate.max_queries:,} queries" if estimate.max_queries else "no query budget"
    width = "" if estimate.width_known else " The width is not known; --neurons sets it."
    _out.print(f"An estimate for {estimate.inputs:,} inputs, with {budget}. No query was spent.{width}\n")
    names = ("neurons", "queries", "memory", "queries if float32 or noisy", "memory")
    table = Table(*(Column(name, justify="right") for name in names), box=None, pad_edge=False)
    for cost in sorted([estimate, *estimate.other_widths], key=lambda cost: cost.neurons):
        sizes = (cost.memory_bytes, cost.noisy_memory_bytes)
        memory, noisy_memory = (ByteSize(size).human_readable(separator=" ") for size in sizes)
        table.add_row(f"{cost.neurons:,}", f"{cost.queries:,}", memory, f"{cost.noisy_queries:,}", noisy_memory)
    _out.print(table)


def _summarise(result: ResultView, network: Network) -> None:
    message = Text(_plain(result.message) + "\n")
    message.highlight_regex(r"^[^:.]*", "bold green" if result.verified else "bold red")
    _out.print(message)
    facts = Table.grid(Column(style="bold"), Column(), padding=(0, 2))
    facts.add_row("network", f"{network.inputs}-{network.neurons}-{network.outputs}, {network.activation}")
    facts.add_row("route", _plain(f"{result.method}: {result.method_reason}"))
    facts.add_row("queries", f"{result.queries:,}")
    facts.add_row("seconds", f"{result.seconds:.2f}")
    for name, value in vars(result.errors).items() if result.errors else ():
        if value is not None:
            facts.add_row(name.replace("_", " "), f"{value:.1e}")
    numbers = (Column(name, justify="right") for name in ("seconds", "queries"))
    stages = Table("stage", *numbers, "stopped", box=None, pad_edge=False)
    for stage in result.stages:
        stages.add_row(_plain(stage.name), f"{stage.seconds:.2f}", f"{stage.queries:,}", _plain(stage.stopped))
    _out.print(facts, "", stages)


def _plain(text: str) -> str:
    """A message may quote a server, whose escape codes must not reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
