"""The ``ridgeid`` command. Each subcommand imports what it needs when it runs, so that ``--help`` is quick."""

import sys
from typing import Annotated

import typer

from ridgeid_service.cli.figures import figures
from ridgeid_service.cli.fit import fit
from ridgeid_service.cli.identify import identify
from ridgeid_service.cli.resume import resume
from ridgeid_service.cli.serve import serve
from ridgeid_service.cli.submit import submit
from ridgeid_service.cli.sweep import sweep
from ridgeid_service.cli.teacher import teacher
from ridgeid_service.cli.worker import worker

BAD_INPUT = 2  # as for a usage error; 1 means that the job did not succeed

app = typer.Typer(
    help="Recover the parameters of a one-hidden-layer network from queries, and check them.",
    epilog="To start, try `ridgeid identify teacher:30-200`, or `ridgeid serve` and open its address in a browser.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (identify, fit, sweep, figures, serve, submit, resume, worker):
    app.command()(command)
app.add_typer(teacher, name="teacher")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("ridgeid"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except Exception as error:
        from ridgeid_service.cli.output import complain, explanation

        message = explanation(error)
        if message is None:
            raise
        complain(message)
        sys.exit(BAD_INPUT)
