from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ridgeid_service import DEFAULT_URL
from ridgeid_service.cli.flags import AsJson, DryRun, Save, ServiceUrl, Token

if TYPE_CHECKING:
    from ridgeid_service.client import Client
    from ridgeid_service.views import AnyResult, JobView


def submit(
    job: Annotated[str, Argument(help="A job as JSON (- for standard input), or a target as for `identify`.")],
    url: ServiceUrl = DEFAULT_URL,
    token: Token = None,
    dry_run: DryRun = False,
    wait: Annotated[bool, Option(help="Follow the job to its end, or only print its id.")] = True,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Send a job to a running service, and follow it."""
    from ridgeid import formats
    from ridgeid_service.cli import output, saving
    from ridgeid_service.cli.documents import read_job
    from ridgeid_service.client import Client
    from ridgeid_workers.model_files import read_model_file

    document = read_job(job)
    saving.check(save, document.get("kind"))
    with Client(url, token=token) as client:
        match document:
            case {"target": {"type": "file", "file": str(path)}} if Path(path).is_file():
                document["target"]["file"] = client.upload(read_model_file(Path(path))).id
            case {"file": str(path)} if Path(path).is_file():
                document["file"] = client.upload(formats.read(path)).id
        if dry_run:
            output.show_estimate(client.estimate(document), as_json)
            return
        view = client.submit(document)
        follow(client, view, wait, save, as_json)


def follow(client: "Client", view: "JobView", wait: bool, save: list[Path] | None, as_json: bool) -> None:
    from ridgeid_service.cli import output

    if not wait:
        print(view.model_dump_json() if as_json else view.id)
        return
    result = awaited(client, view)
    output.conclude(view.title, result, None if view.kind == "sweep" else client.network(view.id), save, as_json)


def awaited(client: "Client", view: "JobView") -> "AnyResult":
    """Show the job's progress until it ends. If it has no result, say why and exit with 1."""
    from ridgeid_service.cli import output
    from ridgeid_service.client import ServiceError

    output.note(f"job {view.id}")
    with output.progress_bar() as show:
        client.wait(view.id, lambda job: show(job.as_progress()))
    try:
        return client.result(view.id)
    except ServiceError as error:
        output.complain(str(error))
        raise Exit(1) from error
