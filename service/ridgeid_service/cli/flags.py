"""Flags that several subcommands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print JSON in place of the summary.")]
Save = Annotated[
    list[Path] | None,
    Option(
        dir_okay=False,
        metavar="PATH",
        help="Write the network as .npz, .json, .onnx or .safetensors, or the report as .html; may be repeated.",
    ),
]
ServiceUrl = Annotated[str, Option(envvar="RIDGEID_URL", help="The service.")]
Token = Annotated[str | None, Option(envvar="RIDGEID_TOKEN", help="The bearer token; best given in the variable.")]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate queries and memory, and spend no query.")]
