"""Single HTTP exchanges with an endpoint, over pooled connections to addresses that the policy has passed.

Requests go to httpx's transport, not its client: that follows no redirect, uses no proxy and logs no URL.
"""

import email.utils
import socket
import ssl
import time
from dataclasses import dataclass
from queue import LifoQueue

import httpx

from ridgeid.errors import BlackBoxError
from ridgeid_workers.endpoints.endpoint import Endpoint
from ridgeid_workers.endpoints.policy import AddressPolicy

DEFAULT_PORTS = {"http": 80, "https": 443}
KEEPALIVE_SECONDS = 1.5  # below servers' own limits, so that no request is lost to a connection as it closes
ERROR_BYTES = 2**16
QUOTED_CHARACTERS = 250  # from each end


class NoReplyError(BlackBoxError):
    """An exchange broke off. If the request was ``sent``, the server may have evaluated it."""

    def __init__(self, message: str, sent: bool = True) -> None:
        super().__init__(message)
        self.sent = sent


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    body: bytes = b""
    headers: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    body: bytes
    cut_short: bool
    """Whether the body went on past the size limit."""

    @property
    def text(self) -> str:
        """The body, or the whole words at its start: a credential that was cut in two would not be recognised."""
        text = self.body[:ERROR_BYTES].decode(errors="replace")
        return text.rpartition(" ")[0] if len(self.body) > ERROR_BYTES else text

    @property
    def retry_after(self) -> float:
        """The seconds that the server asks for, as a number or a date; 0 if it does not."""
        value = self.headers.get("Retry-After", "")
        if value.replace(".", "", 1).isdecimal():
            return float(value)
        date = email.utils.parsedate_tz(value)
        return max(email.utils.mktime_tz(date) - time.time(), 0.0) if date else 0.0


def host_and_port(endpoint: Endpoint) -> tuple[str, int]:
    url = httpx.URL(endpoint.url)
    return url.raw_host.decode(), url.port or DEFAULT_PORTS[url.scheme]


def resolve(host: str, port: int) -> list[str]:
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


class Connections:
    """At most ``endpoint.concurrency`` connections, each used by one thread at a time."""

    def __init__(self, endpoint: Endpoint, policy: AddressPolicy) -> None:
        self._endpoint, self._policy = endpoint, policy
        self._url, self._headers = httpx.URL(endpoint.url).copy_with(userinfo=b""), endpoint.request_headers
        self._host, self._port = host_and_port(endpoint)
        self._addresses: list[str] = []
        self._urls: dict[tuple[str, str], httpx.URL] = {}
        # Loading the certificate authorities takes a while, and plain HTTP never uses them.
        tls = httpx.create_ssl_context() if self._url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        limits = httpx.Limits(keepalive_expiry=KEEPALIVE_SECONDS)
        self._transports = [httpx.HTTPTransport(verify=tls, limits=limits) for _ in range(endpoint.concurrency)]
        self._idle: LifoQueue[httpx.HTTPTransport] = LifoQueue()
        for transport in self._transports:
            self._idle.put(transport)

    def close(self) -> None:
        for transport in self._transports:
            transport.close()

    def exchange(self, request: Request, max_bytes: int) -> Reply:
        transport, addresses = self._idle.get(), self._addresses
        try:
            *others, last = addresses or self._checked_addresses()
            for address in others:
                try:
                    return self._exchange(transport, address, request, max_bytes)
                except (httpx.ConnectError, httpx.ConnectTimeout):
                    continue
            return self._exchange(transport, last, request, max_bytes)
        except (httpx.ConnectError, httpx.ConnectTimeout, socket.gaierror, UnicodeError) as error:
            self._addresses = []
            raise NoReplyError(self.describe("could not be reached", str(error)), sent=False) from None
        except httpx.TimeoutException:
            raise NoReplyError(self.describe(f"gave no reply within {self._endpoint.timeout:g} s")) from None
        except httpx.TransportError as error:
            raise NoReplyError(self.describe("dropped the connection", str(error))) from None
        finally:
            self._idle.put(transport)

    def _checked_addresses(self) -> list[str]:
        self._policy.check(self._host, self._port)
        addresses = resolve(self._host, self._port)
        self._policy.check(self._host, self._port, addresses)
        return addresses

    def _exchange(self, transport: httpx.HTTPTransport, address: str, request: Request, max_bytes: int) -> Reply:
        """Connect to the address itself; the name serves only for the Host header and the certificate."""
        headers = httpx.Headers(request.headers)
        headers.update(self._headers)
        headers["Accept-Encoding"] = "identity"
        extensions = {"sni_hostname": self._host, "timeout": httpx.Timeout(self._endpoint.timeout).as_dict()}
        url = self._url_at(address, request.path)
        deadline, body = time.monotonic() + self._endpoint.timeout, bytearray()
        response = transport.handle_request(
            httpx.Request(request.method, url, headers=headers, content=request.body, extensions=extensions)
        )
        self._addresses = [address]
        limit = max_bytes if response.is_success else ERROR_BYTES
        try:
            for chunk in response.iter_raw():
                body += chunk
                if len(body) > limit:
                    break
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("the reply trickles")
        finally:
            response.close()
        if response.is_server_error:
            transport.close()  # uvicorn hangs up after an exception, without saying so
        return Reply(response.status_code, response.headers, bytes(body), len(body) > limit)

    def _url_at(self, address: str, path: str) -> httpx.URL:
        if (address, path) not in self._urls:  # parsing one takes a tenth of a request's time
            target = path.encode() + (b"?" + self._url.query if self._url.query else b"")
            self._urls[address, path] = self._url.copy_with(host=address, raw_path=target)
        return self._urls[address, path]

    def describe(self, problem: str, words: str = "") -> str:
        """A message about the endpoint, with its own words cut short and made safe to show."""
        words = "".join(each if each.isprintable() else " " for each in self._endpoint.hide_credentials(words))
        words = " ".join(words.split())
        if len(words) > 2 * QUOTED_CHARACTERS:  # a traceback names the cause last
            words = f"{words[:QUOTED_CHARACTERS]} ... {words[-QUOTED_CHARACTERS:]}"
        return f"{self._endpoint.public_url} {problem}" + f": {words}" * bool(words)

    def describe_refusal(self, reply: Reply, occasion: str = "") -> str:
        problem = f"answered {reply.status} {httpx.codes.get_reason_phrase(reply.status)}".strip() + occasion
        if httpx.codes.is_redirect(reply.status):
            location = reply.headers.get("Location", "").partition("?")[0]
            return self.describe(f"{problem}. Redirects are not followed; give the final URL", location)
        return self.describe(problem, reply.text)
