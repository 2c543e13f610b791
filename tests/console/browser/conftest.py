from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.console.browser import servers
from tests.console.browser.chromium import chromium
from tests.console.visiting import STAFF

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """A tab. The test fails if anything in it breaks the content security policy."""
    messages = []
    with browser.new_context() as context:
        context.on("console", lambda message: messages.append(message.text))
        yield context.new_page()
    assert not [text for text in messages if "Content Security Policy" in text]


@pytest.fixture
def serve(budget_url):
    """Starts an application, and gives the address of its console."""
    with ExitStack() as stack:
        yield lambda framework=servers.flask, access=STAFF: stack.enter_context(
            framework(budget_url, lambda _: access)
        )
