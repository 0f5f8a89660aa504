from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from support.browser import EXECUTABLE, chromium
from support.site import Site

expect.set_options(timeout=30_000)


@pytest.fixture
def site(user):
    user.configure("[daemon]\nui_port = 0\n")
    return Site(user)


@pytest.fixture(scope="module")
def window():
    """Shared by a file's tests, since opening one costs Chromium more than a test does."""
    if not EXECUTABLE:
        pytest.skip("chromium is not on PATH")
    with chromium() as browser, browser.new_context() as context:
        context.new_page()  # The window would close with its last tab.
        yield context


@pytest.fixture
def page(window, site):
    """Signed in. A script error or a breach of the content security policy fails the test."""
    faults = []
    with window.new_page() as tab:
        tab.goto = lambda url, goto=tab.goto: goto(urljoin(site.origin, url))
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        tab.goto(site.url)
        yield tab
    window.clear_cookies()
    window.clear_permissions()
    assert not faults
