"""--actor, --reason and --request-id."""

import getpass
import os

import pytest

from budgetstore.cli import main


@pytest.fixture(autouse=True)
def login(monkeypatch):
    monkeypatch.setenv("LOGNAME", "carol")
    monkeypatch.delenv("BUDGETSTORE_ACTOR", raising=False)


def who_and_why(cli, line="events"):
    return [(each["actor"], each["reason"]) for each in cli.json(line)]


def test_the_actor_is_the_option_or_else_the_variable_or_else_the_login(cli, monkeypatch):
    cli("create acme cost=100")
    monkeypatch.setenv("BUDGETSTORE_ACTOR", "deploy")
    cli("suspend acme --reason unpaid")
    cli("resume acme --actor ann --reason paid")
    assert who_and_why(cli) == [("carol", None), ("deploy", "unpaid"), ("ann", "paid")]


@pytest.mark.parametrize("error", [KeyError, OSError])
def test_a_user_with_no_name_is_its_number(cli, monkeypatch, error):
    def no_passwd_entry():
        raise error

    monkeypatch.setattr(getpass, "getuser", no_passwd_entry)
    cli("create acme")
    assert who_and_why(cli) == [(f"uid {os.getuid()}", None)]


def test_a_command_that_prints_json_reads_and_takes_no_actor():
    for command in main.commands.values():
        options = {option for each in command.params for option in each.opts}
        asks_in_its_forms = command.name == "console"
        assert ("--actor" in options) == ("--reason" in options or asks_in_its_forms)
        assert not {"--json", "--actor"} <= options, command.name


def test_each_revision_of_a_plan_says_who_made_it(cli):
    cli("define-plan pro cost=100 --reason launch")
    cli("define-plan pro cost=100 --actor bob")
    cli("define-plan pro cost=200 --actor ann")
    assert who_and_why(cli, "plans --history") == [("carol", "launch"), ("ann", None)]
    assert cli("plans --history").splitlines()[1].split()[-2:] == ["carol", "launch"]


def test_they_are_shown_as_text(cli):
    cli("create acme", "--actor", "[red]\x1b[2J", "--reason", "two\nlines")
    _, row = cli("events").splitlines()
    assert "\x1b" not in row
    assert "[red]" in row
    assert "reason: two" in row


def test_bad_text_is_one_line_and_changes_nothing(cli):
    assert "actor must be non-empty" in cli.error("create acme --actor ''")
    assert "reason is longer" in cli.error("create acme --reason", "x" * 2_001)
    assert "--reason" in cli.error("correct some-hold 5 --event-id refund")
    assert cli.json("events") == []


def test_a_request_is_found_by_its_id(cli, budget_store):
    acme = budget_store.create_budget("acme", limits={"cost": 100})
    for request_id in ("wanted", "other"):
        acme.consume({"cost": 1}, request_id=request_id)
    cli("top-up acme cost 5 --request-id wanted")
    assert [each["request_id"] for each in cli.json("holds --request-id wanted")] == ["wanted"]
    found = cli.json("events --budget acme --request-id wanted")
    assert [each["kind"] for each in found] == ["consume", "top_up"]
