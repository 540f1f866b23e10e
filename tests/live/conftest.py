import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.stack import Stack


@pytest.fixture
def idle(tmp_path):
    """An empty home, with nothing running."""
    with contextlib.closing(Stack(tmp_path)) as stack:
        yield stack


@contextlib.contextmanager
def running(folder, warehouse, production):
    with contextlib.closing(Stack(folder, production)) as stack:
        stack.start().add_people()
        stack.found(warehouse)
        yield stack


@pytest.fixture
def embedded(tmp_path, warehouse):
    with running(tmp_path, warehouse, production=False) as stack:
        yield stack


@pytest.fixture
def production(tmp_path, warehouse):
    with running(tmp_path, warehouse, production=True) as stack:
        yield stack


@pytest.fixture(params=["embedded", "production"])
def stack(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def visit():
    """Opens an address in a browser of its own. The test fails if any page's script does."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is needed; `make test` installs it"
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])

        def open_page(url):
            page = browser.new_context().new_page()
            page.on("pageerror", errors.append)
            page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
            page.goto(url)
            return page

        yield open_page
        browser.close()
    assert errors == []
