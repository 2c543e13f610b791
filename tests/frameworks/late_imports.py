"""A program that calls `instrument()` before it imports any framework, and then undoes it."""

import sys
from importlib import import_module
from operator import attrgetter

import pytest

from budgetstore import BudgetStore
from budgetstore.llm import UnmeteredError, charging, frameworks, instrument

LIBRARIES = {"aiohttp", "botocore", "dspy", "google.genai", "litellm", "requests", "urllib3"}


def wrapped():
    functions = (attrgetter(each.name)(import_module(each.module)) for each in frameworks.PATCHES)
    return {each.__code__.co_filename == frameworks.patches.__file__ for each in functions}


def main(database_url, url):
    instrument()()
    undo = instrument()
    assert not LIBRARIES & sys.modules.keys()
    from tests.frameworks import test_transports, ways

    with BudgetStore(database_url) as store, charging(store.budget("acme")):
        for way in (
            "genai-async",
            "litellm-rust_messages",
            "dspy-call-openai",
            "dspy-acall-openai",
        ):
            ways.call(way, url)
        for post in test_transports.every_client.args[1]:
            with pytest.raises(UnmeteredError):
                ways.finish(post(url, "/v1/messages", ways.CLAUDE_REQUEST))
    assert wrapped() == {True}
    undo()
    assert wrapped() == {False}


if __name__ == "__main__":
    main(*sys.argv[1:])
