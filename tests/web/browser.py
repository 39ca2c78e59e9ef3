"""The machine's own Chromium, headless, and able to reach loopback only."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

NAMES = (os.environ.get("RIDGEID_BROWSER", "chromium"), "chromium-browser", "google-chrome")
EXECUTABLE = next(filter(None, map(shutil.which, NAMES)), None)
FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-gpu"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=EXECUTABLE or NAMES[0], args=FLAGS)


def wait_for_charts(page):
    drawn = "(chart) => !chart.clientWidth || chart.querySelector('svg')"
    page.wait_for_function(f"() => [...document.querySelectorAll('.chart')].every({drawn})")
