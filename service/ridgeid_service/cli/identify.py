from typing import Annotated, Any

from typer import Argument, Option

from ridgeid_service.cli.flags import AsJson, Save

TARGET_HELP = "teacher:INPUTS-NEURONS (a random one, such as teacher:50-1000), a job as a JSON file, or JSON itself."


def identify(
    target: Annotated[str, Argument(help=TARGET_HELP)],
    neurons: Annotated[int | None, Option(help="The width, if known.")] = None,
    activation: Annotated[str | None, Option(help="tanh, sigmoid, softplus, gelu, silu or relu, if known.")] = None,
    link: Annotated[str | None, Option(help="identity, sigmoid or softmax.", show_default="identity")] = None,
    bounds: Annotated[tuple[float, float] | None, Option(metavar="LOW HIGH", help="Query only in this box.")] = None,
    max_queries: Annotated[int | None, Option(help="The most rows to ask for.")] = None,
    tolerance: Annotated[float | None, Option(help="The residual to verify.", show_default="1e-7")] = None,
    method: Annotated[str | None, Option(help="auto, hessian or paper.", show_default="auto")] = None,
    refinement: Annotated[str | None, Option(help="newton or gradient-descent.", show_default="newton")] = None,
    device: Annotated[str | None, Option(help="auto, cpu or cuda.", show_default="auto")] = None,
    seed: Annotated[int | None, Option(help="Seed of the queries.", show_default="0")] = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Identify a black box in this process, with no service."""
    flags: dict[str, Any] = {name: value for name, value in locals().items() if value is not None}
    from dataclasses import fields

    import psutil

    from ridgeid.options import Options
    from ridgeid_service.admission import admit
    from ridgeid_service.cli import output
    from ridgeid_service.cli.documents import read_job
    from ridgeid_service.requests import JobRequest
    from ridgeid_service.views import ResultView

    options = {field.name: flags[field.name] for field in fields(Options) if field.name in flags}
    request = JobRequest.model_validate(read_job(target, options))
    admit(request, psutil.virtual_memory().total, gpu_possible=True)
    output.check_destination(save)
    with output.progress_bar() as show:
        outcome = request.work().run_in_process(show)
    output.conclude(ResultView.of(outcome), outcome.result.network, save, as_json)
