import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from itertools import cycle
from traceback import format_exception

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeid.backend import NUMPY
from ridgeid.errors import BlackBoxError
from ridgeid.gate import BudgetSpentError, Gate, Points
from ridgeid.options import Options
from ridgeid.pool import Worker
from ridgeid.teachers import Teacher
from ridgeid_workers.endpoints.pacing import BatchLimit
from tests.endpoints.mock_server import DROP
from tests.waiting import eventually

NETWORK = Teacher(4, 3).build()
X = np.random.default_rng(0).standard_normal((3000, 4))
V1 = "/v1/models/m:predict"


class ThreadedPool:
    """Runs all the shards of a map at once, on workers taken in turn."""

    def __init__(self, *black_boxes):
        self.workers = cycle([Worker(black_box, NUMPY) for black_box in black_boxes])

    def map(self, task, shared, shards):
        with ThreadPoolExecutor() as threads:
            futures = [threads.submit(task, next(self.workers), shared, shard) for shard in shards]
        return (future.result() for future in futures)


def gate_to(*black_boxes, **options):
    return Gate(ThreadedPool(*black_boxes), Options(**options), lambda: None)


def on(numbers, outcome):
    return lambda query: outcome if query.number in numbers else None


def assert_answers(black_box, x=X):
    np.testing.assert_allclose(black_box(x)[:, 0], NETWORK(x), atol=1e-13)


@pytest.mark.parametrize("status", [400, 413])
def test_the_batch_limit_is_found_and_costs_nothing(serve, connect, status):
    server = serve(NETWORK, script=lambda query: (status,) if len(query.rows) > 75 else None)
    gate = gate_to(connect(server.url + V1, inputs=4))
    for _ in range(3):
        assert_answers(gate.ask)
    sizes = [len(query.rows) for query in server.queries]
    assert gate.queries == server.evaluated == 3 * len(X)
    assert sizes.count(75) > 30
    assert sum(size > 75 for size in sizes) <= 8
    assert server.connections <= 1 + 8 + sum(size > 75 for size in sizes)


@settings(derandomize=True)
@given(st.integers(1, 10**5), st.integers(1, 10**5))
def test_bisection_ends_at_the_limit(server_limit, ceiling):
    limit = BatchLimit(ceiling)
    for _ in range(25):
        (limit.accept if limit.trial <= server_limit else limit.refuse)(limit.trial)
    assert limit.trial == limit.accepted == min(server_limit, ceiling)


def test_a_server_that_breaks_on_large_batches_gets_smaller_ones(serve, connect):
    server = serve(NETWORK, script=lambda query: (500,) if len(query.rows) > 100 else None)
    assert_answers(client := connect(server.url + V1, inputs=4, retries=0))
    assert client.evaluated_rows == server.evaluated == len(X)


def test_a_body_refused_before_it_is_read_costs_nothing(serve, connect):
    server = serve(lambda x: x[:, :1], max_body_bytes=300_000)
    x = np.random.default_rng(0).standard_normal((1000, 784))
    client = connect(server.url + "/v2/models/m/infer", inputs=784)
    np.testing.assert_array_equal(client(x), x[:, :1])
    assert client.evaluated_rows == server.evaluated == len(x)


def test_a_reply_that_breaks_off_is_lost(serve, connect):
    server = serve(NETWORK, script=on({1}, (200, b'{"predi', {"Content-Length": 99, "Connection": "close"})))
    assert_answers(client := connect(server.url + V1, inputs=4), X[:1])
    assert client.evaluated_rows == 2


def test_a_connection_that_the_server_closed_while_idle_loses_nothing(serve, connect):
    server = serve(NETWORK, keeps_alive=False)
    client = connect(server.url + V1, inputs=4, retries=0)
    assert_answers(client, X[:1])
    eventually(lambda: server.hung_up)
    assert_answers(client, X[:1])
    assert client.evaluated_rows == 2


def test_a_row_that_is_always_refused_is_reported_in_the_servers_words(serve, connect):
    server = serve(NETWORK, script=lambda query: (400, b"too old") if (query.rows == X[40]).all(1).any() else None)
    gate = gate_to(connect(server.url + V1, inputs=4))
    with pytest.raises(BlackBoxError, match="400 Bad Request: too old"):
        gate.ask(X[:100])
    assert gate.queries == server.evaluated > 0


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_ends_the_call_at_once(serve, connect, status):
    server = serve(NETWORK, script=lambda _: (status, {"error": "ask \x1b[31mthe owner"}))
    with pytest.raises(BlackBoxError, match=f"answered {status} .*the owner"):
        connect(server.url + V1, inputs=4)(X)
    assert len(server.queries) == 1


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(serve, connect, status, as_date):
    def script(query):
        wait = formatdate(time.time() + 1.3, usegmt=True) if as_date else "0.3"
        return (status, b"", {"Retry-After": wait}) if query.number == 1 else None

    server = serve(NETWORK, script=script)
    assert_answers(connect(server.url + V1, inputs=4, retries=0), X[:5])
    assert server.queries[1].time - server.queries[0].time >= 0.29


def test_a_wait_of_hours_is_an_error(serve, connect):
    server = serve(NETWORK, script=lambda _: (429, b"quota", {"Retry-After": "86400"}))
    with pytest.raises(BlackBoxError, match=r"quota.*86,400 s"):
        connect(server.url + V1, inputs=4)(X)


@pytest.mark.parametrize("fault", [DROP, (500,), (503,), (429,)], ids=str)
def test_faults_are_retried_and_counted_as_the_server_counts(serve, connect, fault):
    server = serve(NETWORK, script=on({1, 3, 4, 9, 20}, fault))
    gate = gate_to(connect(server.url + V1, inputs=4, max_batch_rows=100))
    assert_answers(gate.ask)
    assert gate.queries == server.evaluated
    assert (gate.queries > len(X)) == (fault == DROP)


def test_a_late_reply_is_asked_for_again_and_paid_for_twice(serve, connect):
    released = threading.Event()
    server = serve(NETWORK, script=lambda query: None if query.number > 1 or released.wait(30) else DROP)
    assert_answers(client := connect(server.url + V1, inputs=4, timeout=1), X[:1])
    released.set()
    assert client.evaluated_rows == len(server.queries) > 1


def test_retries_end(serve, connect):
    server = serve(NETWORK, script=lambda _: (500, b"out of memory"))
    with pytest.raises(BlackBoxError, match=r"out of memory \(attempts: 3\)"):
        connect(server.url + V1, inputs=4, retries=2)(X)
    assert len(server.queries) == 3


def test_an_unreachable_endpoint_is_named(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(BlackBoxError, match=r"127\.0\.0\.1.* could not be reached"):
            connect(f"http://127.0.0.1:{unused.getsockname()[1]}{V1}", retries=1)


@pytest.mark.parametrize("spare", [0, 150, 450])
def test_lost_replies_never_overdraw_the_budget(serve, connect, spare):
    server = serve(NETWORK, script=lambda query: DROP if query.number % 3 == 0 else None)
    gate = gate_to(
        *(connect(server.url + V1, inputs=4, max_batch_rows=100) for _ in range(2)), max_queries=3000 + spare
    )
    with pytest.raises(BudgetSpentError):
        gate.ask_batches([Points(part) for part in np.split(X, 3)])
    assert gate.queries == server.evaluated <= 3000 + spare


def test_requests_in_flight_are_limited_over_all_workers(serve, connect):
    server = serve(NETWORK, latency=0.05)
    gate = gate_to(*(connect(server.url + V1, inputs=4, concurrency=3, max_batch_rows=100) for _ in range(3)))
    gate.ask_batches([Points(part) for part in np.split(X, 4)])
    assert server.most_in_flight == 3


def test_the_rate_is_limited_over_all_workers(serve, connect):
    server = serve(NETWORK)
    gate = gate_to(*(connect(server.url + V1, inputs=4, requests_per_second=20) for _ in range(3)))
    start = time.monotonic()
    gate.ask_batches([Points(part) for part in np.split(X[:100], 10)])
    assert len(server.queries) >= 10
    assert all(query.time - start >= index / 20 for index, query in enumerate(server.queries))


def test_closing_stops_a_call(serve, connect):
    server = serve(NETWORK, script=lambda query: client.close() if query.number == 3 else None)
    client = connect(server.url + V1, inputs=4, max_batch_rows=1, concurrency=1)
    with pytest.raises(BlackBoxError, match="closed"):
        client(X)
    assert len(server.queries) == 3


def test_credentials_are_sent_but_never_shown(serve, connect, caplog):
    caplog.set_level(logging.DEBUG)
    server = serve(NETWORK, script=lambda query: (403, {"path": query.path, "headers": query.headers}))
    url = server.url.replace("//", "//owner:sesame1@") + V1 + "?key=sesame%2F2"
    client = connect(url, inputs=4, headers={"X-Key": "Token sesame/3", "Cookie": "id=sesame4; b=c"})
    with pytest.raises(BlackBoxError, match="403") as caught:
        client(X)
    sent = server.queries[0]
    assert (sent.path, sent.headers["X-Key"]) == (V1 + "?key=sesame%2F2", "Token sesame/3")
    shown = "".join(format_exception(caught.value, limit=0)) + caplog.text
    assert "sesame" not in shown
    assert sent.headers["Authorization"].removeprefix("Basic ") not in shown
