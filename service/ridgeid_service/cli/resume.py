from typing import Annotated

from typer import Argument, Option

from ridgeid_service import DEFAULT_URL
from ridgeid_service.cli.flags import AsJson, Save, ServiceUrl, Token
from ridgeid_service.cli.submit import follow


def resume(
    job_id: Annotated[str, Argument(metavar="ID", help="A job that failed or was cancelled.")],
    max_queries: Annotated[int | None, Option(help="A new budget for the whole job.")] = None,
    header: Annotated[list[str] | None, Option("--header", "-H", help="'Name: value' for an endpoint.")] = None,
    endpoint_url: Annotated[str | None, Option(help="The endpoint's URL again, if it holds credentials.")] = None,
    url: ServiceUrl = DEFAULT_URL,
    token: Token = None,
    wait: Annotated[bool, Option(help="Follow the job to its end, or only print its id.")] = True,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Go on with a job, without paying again for the answers that it has."""
    from ridgeid_service.cli import saving
    from ridgeid_service.cli.documents import read_headers
    from ridgeid_service.client import Client

    with Client(url, token=token) as client:
        saving.check(save, client.job(job_id).kind)
        view = client.resume(job_id, max_queries=max_queries, headers=header and read_headers(header), url=endpoint_url)
        follow(client, view, wait, save, as_json)
