"""Wrapping a library that may not be imported yet, and undoing that."""

import sys
from importlib import import_module

import pytest

from budgetstore.llm import UnmeteredError, charging
from budgetstore.llm.frameworks.patches import Patch, applied

pytestmark = pytest.mark.budgetstore_db("sqlite")
NAME = "a_library"
SHOUT = Patch(NAME, "Client.send", lambda send, client, text: send(client, text.upper()))


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    (tmp_path / f"{NAME}.py").write_text("class Client:\n    def send(self, text): return text")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop(NAME, None)


@pytest.fixture
def send_inside_a_block(budget_store):
    budget = budget_store.create_budget("acme")
    return charging(budget)(lambda: import_module(NAME).Client().send("hi"))


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_a_patch_acts_inside_blocks_until_it_is_undone(is_imported_first, send_inside_a_block):
    if is_imported_first:
        import_module(NAME)
    for _ in range(2):
        with applied([SHOUT]):
            assert send_inside_a_block() == "HI"
            client = import_module(NAME).Client
            assert client().send("hi") == "hi"
            original = client.send.__wrapped__
        assert client.send is original


def test_a_library_that_is_imported_after_the_undoing_is_not_patched():
    applied([SHOUT]).close()
    assert NAME not in sys.modules
    assert not hasattr(import_module(NAME).Client.send, "__wrapped__")


def test_undoing_keeps_a_wrapper_that_a_tracer_has_added(send_inside_a_block):
    with applied([SHOUT]):
        client = import_module(NAME).Client
        patched = client.send
        client.send = lambda self, text: patched(self, text) + "!"
        assert send_inside_a_block() == "HI!"
    assert send_inside_a_block() == "hi!"


def test_a_version_that_lacks_the_function_is_an_error_and_leaves_no_patch(send_inside_a_block):
    import_module(NAME)
    renamed = SHOUT._replace(name="Client.post")
    with pytest.raises(UnmeteredError, match=r"this version of a_library, .* no Client\.post"):
        applied([SHOUT, renamed])
    assert send_inside_a_block() == "hi"
    with applied([renamed._replace(optional=True), SHOUT]):
        assert send_inside_a_block() == "HI"
