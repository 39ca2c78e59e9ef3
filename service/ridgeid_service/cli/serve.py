from pathlib import Path
from typing import Annotated

from typer import Option


def serve(
    host: Annotated[str | None, Option(help="Address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, Option(help="0 takes any free port.", show_default="8000")] = None,
    data_dir: Annotated[Path | None, Option(help="Where jobs are kept.", show_default="~/.ridgeid")] = None,
    workers: Annotated[int | None, Option(help="How many CPUs to use.", show_default="all")] = None,
    ray_address: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Use this Ray cluster in place of an embedded one.")
    ] = None,
) -> None:
    """Run the HTTP service, with its job queue and workers. RIDGEID_* variables set the rest."""
    given = {name: value for name, value in locals().items() if value is not None}
    from ridgeid_service import server
    from ridgeid_service.settings import Settings

    server.serve(Settings(**given))
