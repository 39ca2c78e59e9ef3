"""From what the user typed to a job document."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from ridgeid import formats
from ridgeid.errors import InvalidArgumentError
from ridgeid_service.targets import Reach
from ridgeid_workers.endpoints import AddressPolicy
from ridgeid_workers.model_files import read_model_file

# In the user's own process a file's id is its path, and any host may be queried.
LOCAL_REACH = Reach(lambda path: read_model_file(Path(path)), AddressPolicy())


def read_job(text: str, options: dict[str, Any] | None = None, target: dict[str, Any] | None = None) -> dict[str, Any]:
    """A job, or a target alone, which stands for a job with default options. The arguments override its fields."""
    document = _document(text)
    job = {"target": document} if "type" in document else document
    for part, given in (("options", options), ("target", target)):
        if given and isinstance(job.setdefault(part, {}), dict):
            job[part] |= given
    return job


def read_headers(lines: list[str]) -> dict[str, str]:
    if not all(":" in line for line in lines):
        raise InvalidArgumentError("--header", "is written 'Name: value'")
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


def _document(text: str) -> dict[str, Any]:
    if text.lower().startswith("teacher:"):
        return _teacher(text)
    if text.lstrip().startswith("{"):
        return _json("the job", text)
    if text == "-":
        return _json("the job", sys.stdin.buffer.read())
    if re.match(r"\w+://|[\w.-]+:\d+/", text):
        return {"type": "endpoint", "url": text}
    data = formats.read(text)
    is_json = Path(text).suffix.lower() == ".json" or formats.detect_format(data) == "json"
    if is_json and ("weights" not in (document := _json(text, data)) or "type" in document):
        return document
    return {"type": "file", "file": text}


def _teacher(text: str) -> dict[str, Any]:
    """``teacher:50-1000``, or with more fields ``teacher:50-1000,activation=sigmoid,seed=3``."""
    match = re.fullmatch(r"teacher:(\d+)[-x](\d+)((?:,\w+=[^,=]+)*)", text.lower().replace(" ", ""))
    if not match:
        raise InvalidArgumentError("a teacher", "is written teacher:INPUTS-NEURONS, then ,seed=3 and the like")
    more = dict(pair.split("=") for pair in match[3].split(",")[1:])
    return {"type": "teacher", "inputs": match[1], "neurons": match[2], **more}


def _json(name: str, source: str | bytes) -> dict[str, Any]:
    try:
        document = json.loads(source)
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(name, f"is not JSON: {error}") from error
    if not isinstance(document, dict):
        raise InvalidArgumentError(name, "must hold a JSON object")
    return document
