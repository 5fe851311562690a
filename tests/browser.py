"""Fixtures that drive the Chromium on PATH. Import both: `chromium` and `page`."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

# The first is the same engine without the windows, at little over half the cost.
NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def chromium():
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        pytest.skip("needs Chromium on PATH")
    # Playwright runs an event loop in this thread, which Django takes for async code.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A page with cookies of its own. A script error or a blocked resource fails the test."""
    context = chromium.new_context(viewport={"width": 1280, "height": 800}, locale="en-US")
    faults = []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    context.on("console", note)
    context.on("weberror", lambda fault: faults.append(str(fault.error)))
    yield context.new_page()
    context.close()
    assert not faults


def pick_user(page, url, username):
    """Sign in to a running demo."""
    page.goto(f"{url}/sign-in")
    page.click(f"button[name=username][value={username}]")
    page.wait_for_url(f"{url}/")
