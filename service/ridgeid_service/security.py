"""Who may talk to a server of ours.

With a token, whoever holds it. Without one, only programs on this machine: the server must be on loopback, and since
a browser there can be led to it by any web page, the Host must be a loopback name and the Origin the server's own.
"""

import hmac
import re
from collections.abc import Collection
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ridgeid.errors import InvalidArgumentError
from ridgeid_service.problems import problem

SHORTEST_TOKEN = 16
TOKEN = re.compile(rf"[!-~]{{{SHORTEST_TOKEN},}}")
HOST_HEADER = re.compile(r"(?:\[(?P<address>[^]]+)\]|(?P<name>[^:]+))(?::\d+)?")
TOKEN_ADVICE = "python -c 'import secrets; print(secrets.token_urlsafe())' makes one"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"


def check_exposure(host: str, token: SecretStr | None) -> None:
    """Raise unless a server may listen on this address."""
    if token is None and not is_loopback(host):
        raise InvalidArgumentError(
            "RIDGEID_TOKEN", f"must be set to listen on {host!r}, beyond loopback; {TOKEN_ADVICE}"
        )
    if token is not None and not TOKEN.fullmatch(token.get_secret_value()):
        rule = f"must be {SHORTEST_TOKEN} or more ASCII characters without spaces"
        raise InvalidArgumentError("RIDGEID_TOKEN", f"{rule}; {TOKEN_ADVICE}")


class Guard:
    """ASGI middleware that refuses a stranger's request before its body is read."""

    def __init__(self, app: ASGIApp, token: SecretStr | None, public_paths: Collection[str] = ()) -> None:
        self._app, self._token, self._public_paths = app, token, public_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(Headers(scope=scope), scope["path"])
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers, path: str) -> Response | None:
        if self._token is None:
            return _refuse_other_sites(headers)
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        matches = hmac.compare_digest(token.strip().encode(), self._token.get_secret_value().encode())
        if path in self._public_paths or (matches and scheme.lower() == "bearer"):
            return None
        detail = "send this service's token as `Authorization: Bearer TOKEN`; the CLI reads it from RIDGEID_TOKEN"
        return problem(HTTPStatus.UNAUTHORIZED, detail, headers={"WWW-Authenticate": "Bearer"})


def _refuse_other_sites(headers: Headers) -> Response | None:
    host = headers.get("Host", "")
    match = HOST_HEADER.fullmatch(host)
    if not match or not is_loopback(match["address"] or match["name"]):
        detail = "the Host must be localhost or a loopback address; behind a proxy, set RIDGEID_TOKEN"
        return problem(HTTPStatus.FORBIDDEN, detail)
    if headers.get("Origin", f"http://{host}").lower() != f"http://{host}".lower():
        return problem(HTTPStatus.FORBIDDEN, "the request comes from a web page of another Origin")
    return None
