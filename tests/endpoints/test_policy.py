"""The policy is tested as a pure function; only the tests' own loopback servers are ever connected to."""

import ssl

import numpy as np
import pytest
import trustme

from ridgeid.errors import BlackBoxError, InvalidArgumentError
from ridgeid_workers.endpoints import AddressPolicy, Endpoint, ServedModel, connection

X = np.ones((1, 2))
LISTED = AddressPolicy(("Models.example.com", "*.svc.example:8080", "10.1.0.0/16", "[fd12::1]:443", "localhost:9"))


def double(x):
    return 2 * x


@pytest.mark.parametrize(
    "address",
    [
        *("169.254.169.254", "169.254.0.1", "100.100.100.200", "168.63.129.16", "192.0.0.192", "224.0.0.1"),
        *("fe80::1%eth0", "fd00:ec2::254", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::"),
    ],
)
@pytest.mark.parametrize("policy", [AddressPolicy(), AddressPolicy(("*", "0.0.0.0/0", "::/0"))], ids=["any", "listed"])
def test_link_local_and_metadata_addresses_never_pass(policy, address):
    for host, addresses in [(address, []), ("models.example.com", ["10.0.0.1", address])]:
        with pytest.raises(InvalidArgumentError, match="never queried"):
            policy.check(host, 80, addresses)


def test_a_metadata_name_is_refused_unresolved():
    with pytest.raises(InvalidArgumentError, match="never queried"):
        AddressPolicy().check("Metadata.Google.Internal.", 80)


@pytest.mark.parametrize(
    ("host", "port", "addresses", "passes"),
    [
        ("models.example.com.", 443, ["203.0.113.5"], True),
        ("models.example.com.evil.example", 443, ["203.0.113.5"], False),
        ("models.example.com", 443, ["127.0.0.1"], False),
        ("models.example.com", 443, ["0.0.0.0"], False),
        ("a.b.svc.example", 8080, ["10.9.9.9"], True),
        ("a.svc.example", 22, ["10.9.9.9"], False),
        ("anything", 80, ["10.1.2.3"], True),
        ("anything", 80, ["10.1.2.3", "10.2.0.1"], False),
        ("10.2.0.1", 80, [], False),
        ("fd12::1", 443, ["fd12::1"], True),
        ("localhost", 9, ["::1", "127.0.0.1"], True),
        ("localhost", 8000, ["127.0.0.1"], False),
    ],
)
def test_the_allow_list(host, port, addresses, passes):
    AddressPolicy().check(host, port, addresses)
    if passes:
        LISTED.check(host, port)
        LISTED.check(host, port, addresses)
    else:
        with pytest.raises(InvalidArgumentError, match="allow-list"):
            LISTED.check(host, port, addresses)


def test_a_malformed_entry_is_refused():
    with pytest.raises(InvalidArgumentError, match="allowed_hosts"):
        AddressPolicy(("https://models.example.com/",))


def test_an_unlisted_server_sees_no_connection(serve):
    server = serve(double)
    for policy, url in [(AddressPolicy(()), server.url), (LISTED, server.url.replace("127.0.0.1", "localhost"))]:
        with pytest.raises(InvalidArgumentError, match="allow-list"):
            ServedModel(Endpoint(url + "/v2/models/m/infer"), policy).build()
    assert server.connections == 0


def test_the_address_checked_is_the_address_connected_to(serve, connect, monkeypatch, tmp_path):
    """Only the stand-in resolver is asked, and once; the certificate is still checked against the name."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    server, answers, looked_up = serve(double, tls), [["127.0.0.1"]], []
    monkeypatch.setattr(connection, "resolve", lambda host, port: answers.pop())
    getaddrinfo = connection.socket.getaddrinfo
    monkeypatch.setattr("socket.getaddrinfo", lambda host, *rest: looked_up.append(host) or getaddrinfo(host, *rest))
    client = connect(server.url.replace("127.0.0.1", "localhost") + "/invocations", inputs=2)
    assert (client(np.ones((2000, 2))) == 2).all()
    assert set(looked_up) == {"127.0.0.1"}
    assert server.queries[0].headers["Host"].startswith("localhost:")
    answers.append(["127.0.0.1"])
    with pytest.raises(BlackBoxError, match="CERTIFICATE_VERIFY_FAILED"):
        connect(server.url + "/invocations", inputs=2, retries=0)(X)


def test_neither_redirects_nor_proxies_are_followed(serve, connect, monkeypatch):
    other = serve(double)
    monkeypatch.setenv("HTTP_PROXY", other.url)
    monkeypatch.setenv("NO_PROXY", "")
    server = serve(double, script=lambda _: (307, b"", {"Location": other.url + "/invocations"}))
    with pytest.raises(BlackBoxError, match="Redirects are not followed"):
        connect(server.url + "/invocations", inputs=2)(X)
    assert other.connections == 0
