"""Single HTTP exchanges with an endpoint, over pooled connections to addresses that the policy has passed.

``http.client`` talks over a socket that it is handed, follows no redirect, uses no proxy and logs no URL. It also takes
a third of httpx's time for a request, which is what limits many small requests in flight.
"""

import email.utils
import selectors
import socket
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPMessage, IncompleteRead
from queue import LifoQueue

import httpx

from ridgeid.errors import BlackBoxError
from ridgeid_workers.endpoints.endpoint import Endpoint
from ridgeid_workers.endpoints.policy import AddressPolicy

DEFAULT_PORTS = {"http": 80, "https": 443}
KEEPALIVE_SECONDS = 1.5  # below servers' own limits, so that no request is lost to a connection as it closes
CHUNK_BYTES = 2**18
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
    headers: HTTPMessage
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
        with suppress(ValueError, OverflowError):
            if date := email.utils.parsedate_tz(value):
                return max(email.utils.mktime_tz(date) - time.time(), 0.0)
        return 0.0


def host_and_port(endpoint: Endpoint) -> tuple[str, int]:
    url = httpx.URL(endpoint.url)
    return url.raw_host.decode(), url.port or DEFAULT_PORTS[url.scheme]


def resolve(host: str, port: int) -> list[str]:
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


class _Connection(HTTPConnection):
    auto_open = 0  # it would resolve the name itself
    idle_since = 0.0

    def is_usable(self) -> bool:
        """An idle socket that can be read from has been closed by the server."""
        if self.sock is None or time.monotonic() - self.idle_since > KEEPALIVE_SECONDS:
            return False
        with selectors.DefaultSelector() as selector:
            selector.register(self.sock, selectors.EVENT_READ)
            return not selector.select(0)


class Connections:
    """At most ``endpoint.concurrency`` connections, each used by one thread at a time."""

    def __init__(self, endpoint: Endpoint, policy: AddressPolicy) -> None:
        self._endpoint, self._policy, url = endpoint, policy, httpx.URL(endpoint.url)
        self._host, self._port = host_and_port(endpoint)
        self._query = f"?{url.query.decode()}" if url.query else ""
        self._headers = {name.decode(): value.decode() for name, value in endpoint.request_headers.raw}
        self._given = {name.lower() for name in self._headers}
        self._tls = httpx.create_ssl_context() if url.scheme == "https" else None
        self._address: str | None = None
        """The last one that took a connection."""
        self._closed = False
        self._idle: LifoQueue[_Connection] = LifoQueue()
        for _ in range(endpoint.concurrency):
            self._idle.put(_Connection(self._host, self._port))

    def close(self) -> None:
        """Connections in use are closed when their exchanges end."""
        self._closed = True
        for connection in list(self._idle.queue):
            connection.close()

    def exchange(self, request: Request, max_bytes: int) -> Reply:
        connection, reusable = self._idle.get(), False
        try:
            if not connection.is_usable():
                connection.close()
                connection.sock = self._connect()
            reply = self._exchange(connection, request, max_bytes)
            # After a refusal, servers often hang up without saying so.
            reusable = not reply.cut_short and reply.status in (httpx.codes.OK, httpx.codes.TOO_MANY_REQUESTS)
            return reply
        except TimeoutError:
            raise NoReplyError(self.describe(f"gave no reply within {self._endpoint.timeout:g} s")) from None
        except (OSError, HTTPException) as error:
            raise NoReplyError(self.describe("dropped the connection", repr(error))) from None
        finally:
            connection.idle_since = time.monotonic()
            if self._closed or not reusable:
                connection.close()
            self._idle.put(connection)

    def _connect(self) -> socket.socket:
        """To a checked address itself; the name serves only for the certificate and the Host header."""
        try:
            *others, last = [self._address] if self._address else self._checked_addresses()
            for address in others:
                with suppress(OSError):
                    return self._connect_to(address)
            return self._connect_to(last)
        except (OSError, UnicodeError) as error:
            self._address = None
            raise NoReplyError(self.describe("could not be reached", str(error)), sent=False) from None

    def _checked_addresses(self) -> list[str]:
        self._policy.check(self._host, self._port)
        addresses = resolve(self._host, self._port)
        self._policy.check(self._host, self._port, addresses)
        return addresses

    def _connect_to(self, address: str) -> socket.socket:
        connected = socket.create_connection((address, self._port), self._endpoint.timeout)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._address = address
        return self._tls.wrap_socket(connected, server_hostname=self._host) if self._tls else connected

    def _exchange(self, connection: _Connection, request: Request, max_bytes: int) -> Reply:
        deadline, body = time.monotonic() + self._endpoint.timeout, bytearray()
        headers = {name: value for name, value in request.headers if name.lower() not in self._given} | self._headers
        with suppress(
            ConnectionError, ssl.SSLEOFError
        ):  # a server may refuse a body, and hang up, before it is all sent
            connection.request(request.method, request.path + self._query, request.body or None, headers)
        with connection.getresponse() as response:
            limit = max_bytes if httpx.codes.is_success(response.status) else ERROR_BYTES
            while len(body) <= limit and (chunk := response.read1(CHUNK_BYTES)):
                body += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
            if response.length and len(body) <= limit:
                raise IncompleteRead(bytes(body), response.length)
        return Reply(response.status, response.headers, bytes(body), len(body) > limit)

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
