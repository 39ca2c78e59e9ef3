from typing import Annotated, Any

from typer import Argument, Option

from ridgeid_service.cli.flags import AsJson, Save

PENALTY_HELP = "A number, oracle or heavy-tail."
CHOSEN = "chosen on held-out rows"


def _grouped(panel: str, help: str, default: str | bool = False) -> Any:
    return Option(help=help, show_default=default, rich_help_panel=panel)


def fit(
    file: Annotated[str, Argument(help="A table as CSV, TSV, Parquet or npz.")],
    target: Annotated[str, Option(help="The column to predict.")] = "y",
    columns: Annotated[str | None, Option(help="The inputs, as a,b,c.", show_default="all others")] = None,
    ignore: Annotated[str | None, Option(help="Columns to leave out, as a,b,c.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark, if the numbers leave it in doubt.")] = None,
    neurons: Annotated[int | None, _grouped("Model", "The width.", "10")] = None,
    activation: Annotated[
        str | None, _grouped("Model", "linear, relu, tanh, sigmoid, softplus, gelu or silu.", "relu")
    ] = None,
    biases: Annotated[bool, _grouped("Model", "Give the neurons and the output biases.", True)] = True,
    standardize: Annotated[bool, _grouped("Model", "Charge the penalty on data of unit scale.", True)] = True,
    penalty: Annotated[str | None, _grouped("Penalty", PENALTY_HELP, CHOSEN)] = None,
    constant: Annotated[float | None, _grouped("Penalty", "The constant of either rate.", "1")] = None,
    tail: Annotated[float | None, _grouped("Penalty", "Alpha of the heavy-tail rate and Theorem 4.", "2")] = None,
    norm_bound: Annotated[float | None, _grouped("Penalty", "Theorem 5's q.")] = None,
    holdout: Annotated[float | None, _grouped("Penalty", "The share of rows that trials leave out.", "0.2")] = None,
    restarts: Annotated[int | None, _grouped("Solver", "How many starts.", "100, fewer for large data")] = None,
    start: Annotated[str | None, _grouped("Solver", "small, gaussian or scaled-gaussian.", "small")] = None,
    solver: Annotated[str | None, _grouped("Solver", "proximal, sgd or adam.", "proximal")] = None,
    steps: Annotated[int | None, _grouped("Solver", "The most steps of a restart.", "2000")] = None,
    learning_rate: Annotated[float | None, _grouped("Solver", "For sgd and adam.", "0.02, 0.005")] = None,
    batch_size: Annotated[int | None, _grouped("Solver", "Rows in a step of sgd or adam.", "all")] = None,
    device: Annotated[str | None, _grouped("Solver", "auto, cpu or cuda.", "auto")] = None,
    seed: Annotated[int | None, _grouped("Solver", "Seed of the starts and the held-out rows.", "0")] = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Fit a sparse network to a table of recorded data, in this process."""
    flags: dict[str, Any] = {name: value for name, value in locals().items() if value is not None}
    from dataclasses import fields, replace

    import psutil

    from ridgeid import formats
    from ridgeid.fitting.options import FitOptions
    from ridgeid_service.admission import ticket_for
    from ridgeid_service.cli import output, saving
    from ridgeid_service.cli.documents import LOCAL_REACH
    from ridgeid_service.kinds.fit import FitRequest

    options = {field.name: flags[field.name] for field in fields(FitOptions) if field.name in flags}
    names: dict[str, Any] = {
        flag: [name.strip() for name in flags[flag].split(",")] for flag in ("columns", "ignore") if flag in flags
    }
    document: dict[str, Any] = {"file": file, "target": target, "decimal": decimal, "options": options, **names}
    request = FitRequest.model_validate(document)
    saving.check(save, request.kind)
    work = request.work(replace(LOCAL_REACH, read_file=formats.read))
    ticket_for(request.needs_for(work.table), psutil.virtual_memory().total, gpu_possible=True)
    with output.progress_bar() as show:
        outcome = work.run_in_process(show)
    output.conclude(request.title, request.view(outcome), outcome.network, save, as_json)
