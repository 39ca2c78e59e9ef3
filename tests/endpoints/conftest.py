from contextlib import ExitStack

import pytest

from ridgeid_workers import endpoints
from tests.endpoints.mock_server import Mock, serving


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack):
    return lambda model, tls=None, **behaviour: stack.enter_context(serving(Mock(model, **behaviour), tls))


@pytest.fixture
def connect(stack):
    return lambda url, **fields: stack.enter_context(endpoints.connect(url, **fields))
