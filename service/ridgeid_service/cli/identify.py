from typing import Annotated, Any

from typer import Argument, Option

from ridgeid_service.cli.flags import AsJson, DryRun, Save

TARGET_HELP = "A served model's URL, a model file, teacher:INPUTS-NEURONS (a random network), or a job as JSON."
TARGET_FLAGS = (
    *("inputs", "output", "protocol", "headers", "input_name", "columns", "dtype", "binary"),
    *("concurrency", "requests_per_second", "max_batch_rows", "timeout", "retries"),
)


def _model(help: str, *names: str, default: str | bool = False) -> Any:
    return Option(*names, help=help, show_default=default, rich_help_panel="Endpoints and files")


def identify(
    target: Annotated[str, Argument(help=TARGET_HELP)],
    neurons: Annotated[int | None, Option(help="The width, if known.")] = None,
    activation: Annotated[str | None, Option(help="tanh, sigmoid, softplus, gelu, silu or relu, if known.")] = None,
    link: Annotated[str | None, Option(help="identity, sigmoid or softmax.", show_default="identity")] = None,
    bounds: Annotated[tuple[float, float] | None, Option(metavar="LOW HIGH", help="Query only in this box.")] = None,
    max_queries: Annotated[int | None, Option(help="The most rows to ask for.")] = None,
    tolerance: Annotated[float | None, Option(help="The residual to verify.", show_default="1e-7")] = None,
    method: Annotated[str | None, Option(help="auto, hessian, hyperplanes or paper.", show_default="auto")] = None,
    refinement: Annotated[str | None, Option(help="newton or gradient-descent.", show_default="newton")] = None,
    device: Annotated[str | None, Option(help="auto, cpu or cuda.", show_default="auto")] = None,
    seed: Annotated[int | None, Option(help="Seed of the queries.", show_default="0")] = None,
    inputs: Annotated[int | None, _model("Numbers in a row, if the model does not say.")] = None,
    output_name: Annotated[str | None, _model("The output to identify, if there are several.", "--output")] = None,
    protocol: Annotated[str | None, _model("v1, v2 or mlflow, if the URL does not say.")] = None,
    header: Annotated[list[str] | None, _model("'Name: value'; may be repeated.", "--header", "-H")] = None,
    input_name: Annotated[str | None, _model("The v2 input tensor, if the model does not say.")] = None,
    columns: Annotated[str | None, _model("a,b,c for a model that takes a data frame.")] = None,
    dtype: Annotated[str | None, _model("Send float16, float32 or float64.")] = None,
    binary: Annotated[bool | None, _model("Use v2's binary tensors.", default="tried first")] = None,
    concurrency: Annotated[int | None, _model("The most requests in flight.", default="8")] = None,
    requests_per_second: Annotated[float | None, _model("The most requests a second.")] = None,
    max_batch_rows: Annotated[int | None, _model("The most rows in a request.", default="found out")] = None,
    timeout: Annotated[float | None, _model("Seconds to wait for a reply.", default="30")] = None,
    retries: Annotated[int | None, _model("Repeats of a request that met a fault.", default="8")] = None,
    dry_run: DryRun = False,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Identify a black box in this process, with no service."""
    flags: dict[str, Any] = {name: value for name, value in locals().items() if value is not None}
    from dataclasses import fields

    import psutil

    from ridgeid.options import Options
    from ridgeid_service.admission import admit
    from ridgeid_service.cli import output, saving
    from ridgeid_service.cli.documents import LOCAL_REACH, read_headers, read_job
    from ridgeid_service.estimates import estimate_job
    from ridgeid_service.kinds.identify import IdentifyRequest
    from ridgeid_service.views import ResultView

    options = {field.name: flags[field.name] for field in fields(Options) if field.name in flags}
    names = columns and [name.strip() for name in columns.split(",")]
    flags |= {"output": output_name, "headers": header and read_headers(header), "columns": names}
    details = {name: flags[name] for name in TARGET_FLAGS if flags.get(name) is not None}
    request = IdentifyRequest.model_validate(read_job(target, options, details))
    if dry_run:
        output.show_estimate(estimate_job(request, LOCAL_REACH), as_json)
        return
    admit(request, LOCAL_REACH, psutil.virtual_memory().total, gpu_possible=True)
    saving.check(save, request.kind)
    with output.progress_bar() as show:
        outcome = request.work(LOCAL_REACH).run_in_process(show)
    output.conclude(request.title, ResultView.of(outcome), outcome.result.network, save, as_json)
