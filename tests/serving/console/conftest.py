import re

import pytest
from playwright.sync_api import expect

from tests.conftest import open_browser
from tests.serving.console.site import SCENARIOS, Site, demo_station

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def browser(program):
    with open_browser(program) as chromium:
        yield chromium


@pytest.fixture(scope="package")
def site():
    """The server of the tests that leave its model as it is."""
    with Site(demo_station(), scenarios=SCENARIOS) as site:
        yield site


@pytest.fixture
def visit(browser):
    """Opens a server's console at a place. No script may fail, and no request may go anywhere else."""
    context = browser.new_context()
    context.clock.install()  # it runs as usual, until a test moves it on
    faults = []

    def open_console(server, place="", width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 860})
        page.urls = []
        page.on("pageerror", faults.append)
        page.on(
            "console",
            lambda line: re.search("Security Policy|Trusted", line.text) and faults.append(line.text),
        )
        page.on("request", lambda request: page.urls.append(request.url))
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.goto(f"{server.url}/#{place}")
        return page

    yield open_console
    context.close()
    assert not faults
