"""From what the user typed to a job document."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from ridgeid.errors import InvalidArgumentError


def read_job(text: str, options: dict[str, Any] | None = None) -> dict[str, Any]:
    """A job, or a target alone, which stands for a job with default options. ``options`` override the job's."""
    document = _teacher(text) if text.lower().startswith("teacher:") else _json(text)
    job = {"target": document} if "type" in document else document
    if options and isinstance(job.setdefault("options", {}), dict):
        job["options"] |= options
    return job


def _teacher(text: str) -> dict[str, Any]:
    """``teacher:50-1000``, or with more fields ``teacher:50-1000,activation=sigmoid,seed=3``."""
    match = re.fullmatch(r"teacher:(\d+)[-x](\d+)((?:,\w+=[^,=]+)*)", text.lower().replace(" ", ""))
    if not match:
        raise InvalidArgumentError("a teacher", "is written teacher:INPUTS-NEURONS, then ,seed=3 and the like")
    more = dict(pair.split("=") for pair in match[3].split(",")[1:])
    return {"type": "teacher", "inputs": match[1], "neurons": match[2], **more}


def _json(text: str) -> dict[str, Any]:
    inline = text.lstrip().startswith("{")
    source = text if inline else sys.stdin.buffer.read() if text == "-" else Path(text).read_bytes()
    try:
        document = json.loads(source)
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError("the job" if inline else text, f"is not JSON: {error}") from error
    if not isinstance(document, dict):
        raise InvalidArgumentError(text, "must hold a JSON object")
    return document
