import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ridgeid_service.cli.flags import AsJson, Token

if TYPE_CHECKING:
    from ridgeid_service.client import Client
    from ridgeid_service.views import AnyResult

AXES = ("inputs", "orders", "methods", "activations", "noises", "learning_rates")
METHODS_HELP = "Those of `identify`, and sgd for the paper's baseline."
SAVE_HELP = "Write the runs as .csv, or the heat maps as .html; may be repeated."
WHERE = "Where it runs; by default in this process"

SweepUrl = Annotated[str | None, Option(help="On the service at this address.", rich_help_panel=WHERE)]
Workers = Annotated[int | None, Option(min=1, help="On so many CPUs of this machine at once.", rich_help_panel=WHERE)]


def _axis(help: str, default: str | bool = True) -> Any:
    return Option(metavar="A,B,…", help=help, show_default=default, rich_help_panel="Axes")


def sweep(
    inputs: Annotated[str, _axis("Numbers of inputs, D.")] = "10,20",
    orders: Annotated[str | None, _axis("A teacher has ceil(0.4 D^order) neurons.", "1,1.5,2")] = None,
    methods: Annotated[str | None, _axis(METHODS_HELP, "auto")] = None,
    activations: Annotated[str | None, _axis("tanh, sigmoid, softplus, gelu, silu or relu.", "tanh")] = None,
    noises: Annotated[str | None, _axis("Standard deviations of noise on the answers.", "0")] = None,
    learning_rates: Annotated[str | None, _axis("For sgd.", "0.005")] = None,
    repetitions: Annotated[int | None, Option(help="Teachers for each combination.", show_default="4")] = None,
    family: Annotated[str | None, Option(help="Of the teachers: paper or general.", show_default="paper")] = None,
    sgd_seconds: Annotated[float | None, Option(help="How long sgd trains in a run.", show_default="480")] = None,
    max_queries: Annotated[int | None, Option(help="The most rows to ask for in a run.")] = None,
    device: Annotated[str | None, Option(help="auto, cpu or cuda.", show_default="auto")] = None,
    seed: Annotated[int | None, Option(help="Of the first repetition.", show_default="0")] = None,
    save: Annotated[list[Path] | None, Option(metavar="PATH", help=SAVE_HELP)] = None,
    as_json: AsJson = False,
    workers: Workers = None,
    url: SweepUrl = None,
    token: Token = None,
) -> None:
    """Identify a grid of random teachers, for a phase diagram."""
    flags: dict[str, Any] = {name: value for name, value in locals().items() if value is not None}
    from ridgeid_service.cli import output, saving
    from ridgeid_service.kinds.sweep import SweepRequest

    flags |= {name: flags[name].lower().replace(",", " ").split() for name in AXES if name in flags}
    sgd = {"learning_rates": flags.get("learning_rates"), "seconds": sgd_seconds}
    job = {name: value for name, value in flags.items() if name in SweepRequest.model_fields}
    job |= {"kind": "sweep", "sgd": {name: value for name, value in sgd.items() if value is not None}}
    request = SweepRequest.model_validate(job)
    saving.check(save, request.kind)
    with chosen_service(url, token, workers) as client:
        result = run_sweep(job, client)
    output.conclude(request.title, result, None, save, as_json)


@contextmanager
def chosen_service(url: str | None, token: str | None, workers: int | None) -> Iterator["Client | None"]:
    """A client of the service at ``url``, or of one that is started for the block, or None for this process."""
    from tempfile import TemporaryDirectory

    from ridgeid.errors import InvalidArgumentError
    from ridgeid_service.client import Client
    from ridgeid_service.local import local_service

    if url and workers:
        raise InvalidArgumentError("--workers", "cannot go with --url: that service has its own")
    with ExitStack() as stack:
        if workers:
            # Settings that are meant for another service, such as its database, must not reach this one.
            environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("RIDGEID_")}
            folder, quiet = stack.enter_context(TemporaryDirectory()), {"RIDGEID_LOG_LEVEL": "WARNING"}
            url = stack.enter_context(local_service(folder, f"--workers={workers}", env=environment | quiet)).url
        yield stack.enter_context(Client(url, token=token)) if url else None


def run_sweep(job: dict[str, Any], client: "Client | None") -> "AnyResult":
    import psutil

    from ridgeid_service.admission import admit
    from ridgeid_service.cli import output
    from ridgeid_service.cli.documents import LOCAL_REACH
    from ridgeid_service.cli.submit import awaited
    from ridgeid_service.requests import parse_request

    if client:
        return awaited(client, client.submit(job))
    request = parse_request(job)
    admit(request, LOCAL_REACH, psutil.virtual_memory().total, gpu_possible=True)
    with output.progress_bar() as show:
        return request.view(request.work(LOCAL_REACH).run_in_process(show))
