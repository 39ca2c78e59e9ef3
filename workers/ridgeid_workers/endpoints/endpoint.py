"""What a user says about a served model. Headers, and a URL's user, password and query, count as credentials."""

import base64
import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote

import httpx

from ridgeid.checks import MAX_INPUTS, check_choice, check_integer, check_positive
from ridgeid.errors import InvalidArgumentError
from ridgeid_workers.tensors import FloatType

ProtocolName = Literal["v1", "v2", "mlflow"]

DEFAULT_MAX_QUERIES = 2_000_000
MAX_CONCURRENCY = 256
MAX_RETRIES = 100
MAX_TIMEOUT = 3600
MAX_HEADER_CHARACTERS = 2**15
MAX_PORT = 65_535
HIDDEN = "[hidden]"
SHORTEST_SECRET = 4  # hiding shorter values would garble messages and protect nothing
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
HEADER_VALUE = re.compile(r"[\t -~]*")
FRAMING_HEADERS = ("content-length", "transfer-encoding", "connection", "inference-header-content-length")
# For each protocol: the paths that name a model, and what follows that name in a request for predictions.
ROUTES: dict[ProtocolName, tuple[re.Pattern[str], str]] = {
    "v2": (re.compile(r"(.*/v2/models/[^/]+(?:/versions/[^/]+)?)(?:/infer)?/?"), "/infer"),
    "mlflow": (re.compile(r"(.*)/invocations/?"), "/invocations"),
    "v1": (
        re.compile(r"(.*(?=:predict$)|.*/v1/models/[^/:]+(?:/(?:versions|labels)/[^/:]+)?)(?::predict|/)?"),
        ":predict",
    ),
}


@dataclass(frozen=True)
class Endpoint:
    """A served model. What is left out is taken from the URL and from the model's metadata."""

    url: str = field(repr=False)
    protocol: ProtocolName | None = None
    inputs: int | None = None
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    output: str | None = None
    """The output to identify, if several hold real numbers."""
    input_name: str | None = None
    """The name of the input tensor, for the v2 protocol."""
    columns: list[str] | None = None
    """For a model that takes each input under a name of its own: those names, in order."""
    dtype: FloatType | None = None
    """The type in which inputs are sent; float64 unless the metadata names another."""
    binary: bool | None = None
    """Whether to use v2's binary tensors. By default they are tried first."""
    concurrency: int = 8
    """The most requests in flight, over all workers together."""
    requests_per_second: float | None = None
    """The most requests a second, over all workers together."""
    max_batch_rows: int | None = None
    """The most rows in a request. A lower limit of the server's is found from its replies."""
    timeout: float = 30.0
    """Seconds to wait for a connection or a reply."""
    retries: int = 8
    """How often to repeat a request after a 5xx reply, a timeout or a dropped connection."""

    def __post_init__(self) -> None:
        _check_url(self.url)
        _check_headers(self.headers)
        for name, literal in (("protocol", ProtocolName), ("dtype", FloatType)):
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), literal)
        if self.inputs is not None:
            check_integer("inputs", self.inputs, most=MAX_INPUTS)
        if self.max_batch_rows is not None:
            check_integer("max_batch_rows", self.max_batch_rows)
        if self.requests_per_second is not None:
            check_positive("requests_per_second", self.requests_per_second)
        check_integer("concurrency", self.concurrency, most=MAX_CONCURRENCY)
        check_integer("retries", self.retries, least=0, most=MAX_RETRIES)
        check_positive("timeout", self.timeout, below=MAX_TIMEOUT)
        if self.columns is not None and not 0 < len(set(self.columns)) == len(self.columns):
            raise InvalidArgumentError("columns", "must name each input once")
        if self.spoken_protocol != "v2" and (self.binary or self.input_name):
            raise InvalidArgumentError("binary" if self.binary else "input_name", "applies to the v2 protocol only")

    @property
    def spoken_protocol(self) -> ProtocolName:
        named = [name for name, (pattern, _) in ROUTES.items() if pattern.fullmatch(self._path)]
        if self.protocol is None and not named:
            raise InvalidArgumentError(
                "protocol",
                "must be given (v1, v2 or mlflow), since the URL does not end in "
                "/v1/models/NAME:predict, /v2/models/NAME/infer or /invocations",
            )
        return self.protocol or named[0]

    @property
    def model_path(self) -> str | None:
        """The path that names the model, if the URL follows its protocol's pattern."""
        if self.spoken_protocol == "mlflow" and self._path == "/":
            return ""
        match = ROUTES[self.spoken_protocol][0].fullmatch(self._path)
        return match[1] if match else None

    @property
    def predict_path(self) -> str:
        return self._path if self.model_path is None else self.model_path + ROUTES[self.spoken_protocol][1]

    @property
    def _path(self) -> str:
        return httpx.URL(self.url).raw_path.decode().partition("?")[0]

    @property
    def public_url(self) -> str:
        """The URL without its credentials."""
        return str(httpx.URL(self.url).copy_with(userinfo=b"", query=None, fragment=None))

    @property
    def request_headers(self) -> httpx.Headers:
        url = httpx.URL(self.url)
        headers = httpx.Headers({"Host": url.netloc.decode(), "User-Agent": "ridgeid", "Accept": "*/*"})
        if url.userinfo:
            headers["Authorization"] = "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        headers.update({name: value.strip() for name, value in self.headers.items()})
        headers["Accept-Encoding"] = "identity"  # a compressed reply could hide its size
        return headers

    def hide_credentials(self, text: str) -> str:
        """Servers quote what they were sent, whole or in part, and often escaped."""
        url = httpx.URL(self.url)
        query = url.query.decode()
        values = [*self.headers.values(), self.request_headers.get("Authorization", ""), query, unquote(query)]
        parts = {part for value in values for part in re.split(r"[\s;,&=\"]+", value)}
        parts |= {url.username, url.password, *(value for _, value in url.params.multi_items())}
        secrets = {part for part in parts if len(part) >= SHORTEST_SECRET} - {"Bearer", "Basic"}
        for secret in sorted(secrets, key=len, reverse=True):
            spellings = (rf"(?:\\?{re.escape(each)}|%{ord(each):02x}|\\u{ord(each):04x})" for each in secret)
            text = re.sub("".join(spellings), HIDDEN, text, flags=re.IGNORECASE)
        return text


def _check_url(text: str) -> None:
    """No message quotes the URL, which may hold a password."""
    try:
        url = httpx.URL(text)
        valid = url.scheme in ("http", "https") and bool(url.host) and 0 <= (url.port or 0) <= MAX_PORT
    except (httpx.InvalidURL, ValueError):
        valid = False
    if not valid:
        raise InvalidArgumentError("url", "must be a valid URL that starts with http:// or https://")


def _check_headers(headers: dict[str, str]) -> None:
    if sum(len(name) + len(value) for name, value in headers.items()) > MAX_HEADER_CHARACTERS:
        raise InvalidArgumentError("headers", f"must hold at most {MAX_HEADER_CHARACTERS:,} characters in all")
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            raise InvalidArgumentError("headers", "must have names without spaces, colons or other separators")
        if not HEADER_VALUE.fullmatch(value.strip()):
            raise InvalidArgumentError("headers", f"must hold one line of printable ASCII under {name}")
        if name.lower() in FRAMING_HEADERS:
            raise InvalidArgumentError("headers", f"must not set {name}, which is set for each request")
