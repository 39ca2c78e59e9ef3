import pytest

from benchmarks.testbed import ISOLATED, Stack


@pytest.fixture(scope="session")
def isolated():
    if not ISOLATED:
        pytest.skip("Ray's nodes listen on every interface, so they need the network namespace of .ci/isolated")


@pytest.fixture(scope="module")
def stack(isolated):
    with Stack() as started:
        started.head = started.start("head")
        yield started
        for log in started.logs.iterdir():
            print(f"--- {log.name}\n{log.read_text()}")
