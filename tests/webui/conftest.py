import pytest
from playwright.sync_api import expect

from support.browser import chromium
from support.site import Site

expect.set_options(timeout=30_000)


@pytest.fixture
def site(user):
    user.configure("[daemon]\nui_port = 0\n")
    return Site(user)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, site):
    """Signed in. A script error or a breach of the content security policy fails the test."""
    faults = []
    with browser.new_context(base_url=site.origin) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        tab.goto(site.url)
        yield tab
    assert not faults
