import os

import pytest
from playwright.sync_api import expect

from tests.web.browser import EXECUTABLE, chromium

PATIENCE_MILLISECONDS = 120_000

expect.set_options(timeout=PATIENCE_MILLISECONDS)


@pytest.fixture(scope="module")
def browser():
    """For a module only: while Playwright runs, its event loop keeps other tests from starting their own."""
    if not EXECUTABLE and not os.environ.get("CI"):
        pytest.skip("Chromium is not on the PATH, and RIDGEID_BROWSER names no other browser")
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """A fresh tab. The test fails if a script does, or if the page reaches for anything but its own service."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        tab, faults, requests = context.new_page(), [], []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        tab.on("request", lambda request: requests.append(request.url))
        yield tab
    assert faults == []
    assert [url for url in requests if url.startswith("http") and not url.startswith("http://127.0.0.1:")] == []
