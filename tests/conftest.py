import socket

import pytest

from ridgeid_service.client import Client
from ridgeid_service.local import local_service
from ridgeid_workers import launch

launch.prepare_environment()  # before any test module imports Ray


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A real ``ridgeid serve`` with two workers, shared by all tests: ``.url`` and ``.process``."""
    with local_service(tmp_path_factory.mktemp("service"), "--workers=2") as running:
        yield running


@pytest.fixture
def client(service):
    with Client(service.url) as connected:
        yield connected


@pytest.fixture
def closed_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
