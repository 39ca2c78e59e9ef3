"""In process: nothing here listens or connects."""

import pytest
from fastapi import FastAPI
from pydantic import SecretStr, ValidationError

from ridgeid.errors import InvalidArgumentError
from ridgeid_service.security import Guard
from ridgeid_service.settings import Settings
from tests.endpoints.asgi import send

TOKEN = "a-token-of-sixteen-or-more"


def status(headers, token=None, path="/private"):
    app = FastAPI()
    app.get("/{name}")(lambda name: name)
    return send(Guard(app, token and SecretStr(token), ["/public"]), "GET", path, headers=headers).status_code


@pytest.mark.parametrize(
    ("host", "origin", "expected"),
    [
        ("localhost:8000", None, 200),
        ("[::1]:8000", "http://[::1]:8000", 200),
        ("127.0.0.1", "http://127.0.0.1", 200),
        ("localhost:8000", "http://localhost:3000", 403),
        ("localhost:8000", "null", 403),
        ("localhost.other.example", None, 403),
        ("127.0.0.1.other.example:8000", "http://127.0.0.1.other.example:8000", 403),
        ("", None, 403),
    ],
)
def test_without_a_token_only_the_own_host_and_origin_pass(host, origin, expected):
    assert status({"Host": host} | ({"Origin": origin} if origin else {})) == expected


@pytest.mark.parametrize(
    ("authorization", "expected"),
    [(f"Bearer {TOKEN}", 200), (f"bearer {TOKEN}", 200), (f"Basic {TOKEN}", 401), ("Bearer é", 401), ("", 401)],
)
def test_with_a_token_its_holder_passes(authorization, expected):
    headers = {"Host": "ridgeid.example", "Authorization": authorization.encode()}
    assert (status(headers, TOKEN), status(headers, TOKEN, "/public")) == (expected, 200)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "ridgeid.example"])
def test_beyond_loopback_a_token_is_needed_and_no_endpoint_is_allowed(host):
    for token in (None, "short"):
        with pytest.raises(ValidationError, match="RIDGEID_TOKEN"):
            Settings(host=host, token=token)
    with pytest.raises(InvalidArgumentError, match="allow-list"):
        Settings(host=host, token=TOKEN).address_policy.check("models.example", 443)
    Settings(host=host, token=TOKEN, allowed_hosts="models.example").address_policy.check("models.example", 443)
