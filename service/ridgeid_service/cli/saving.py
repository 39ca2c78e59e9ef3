"""What ``--save`` writes, by the path's suffix."""

from pathlib import Path
from typing import get_args

from ridgeid import formats
from ridgeid.errors import InvalidArgumentError
from ridgeid.network import Network
from ridgeid_service.views import AnyResult, SweepView
from ridgeid_service.web import report


def check(paths: list[Path] | None, kind: object) -> None:
    """Before any query is spent."""
    suffixes = [f".{name}" for name in (*(["csv"] if kind == "sweep" else get_args(formats.NetworkFormat)), "html")]
    for path in paths or ():
        if path.suffix.lower() not in suffixes:
            raise InvalidArgumentError("--save", f"must end in one of {', '.join(suffixes)}, not {path.name!r}")
        if not path.parent.is_dir():
            raise InvalidArgumentError("--save", f"names a folder that does not exist: {path.parent}")


def save(path: Path, title: str, result: AnyResult, network: Network | None) -> None:
    if path.suffix.lower() == ".html":
        path.write_text(report.as_html(report.report_of(title, result, network)), "utf-8")
    elif isinstance(result, SweepView):
        path.write_text(result.to_csv(), "utf-8", newline="")
    elif network:
        formats.save(network, path)
