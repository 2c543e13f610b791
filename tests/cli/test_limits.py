from datetime import UTC, datetime, timedelta

import pytest

from budgetstore import Concurrent, Limit, LimitKind


def test_every_kind_of_limit_can_be_set_and_is_shown_as_it_was_typed(cli, budget_store):
    cli("create acme a=1/quarter b=2/5h c=3/rolling-90m d=4/concurrent")
    assert "a=9/minute (trial)" in cli("set-limits acme a=9/minute --trial")
    assert budget_store.budget("acme").limits() == {
        "a": [Limit(1, "quarter"), Limit(9, "minute", enforce=False)],
        "b": [Limit(2, timedelta(hours=5))],
        "c": [Limit(3, rolling=timedelta(minutes=90))],
        "d": [Concurrent(4)],
    }
    budget_store.budget("acme").reserve({"d": 3})
    cli("top-up acme b 5 --per 5h --request-id t")
    shown = cli("status acme")
    assert all(name in shown for name in ("a/quarter", "b/5h", "c/rolling-90m", "d/concurrent"))
    [slots] = [line for line in shown.splitlines() if "d/concurrent" in line]
    assert slots.split()[-4:] == ["0", "3", "4", "1"]
    assert "rolling" in cli("status acme --json")
    assert "now has: a=1/quarter a=9/minute (trial)\n" in cli(
        "set-limits acme b=none/5h c=none/rolling-90m d=none/concurrent"
    )


def test_no_kind_of_limit_lacks_a_way_to_type_it(cli, budget_store):
    typed = "a=1/lifetime b=2/day c=3/rolling-1h d=4/concurrent e=5/allowance-day"
    cli("create acme")
    assert f"now has: {typed}\n" in cli(f"set-limits acme {typed}")
    resources = budget_store.budget("acme").snapshot().resources
    assert {window.kind for name in "abcde" for window in resources[name].windows} == set(LimitKind)


def test_set_limits_keeps_the_options_that_are_not_typed(cli, budget_store):
    acme, anchor = budget_store.budget("acme"), datetime(2020, 1, 15, 13, 40, tzinfo=UTC)
    cli("create acme cost=100/month --tz Asia/Tokyo --anchor 2020-01-15T13:40Z --alert-at 80")
    cli("set-limits acme cost=90/month")
    assert acme.limits() == {"cost": [Limit(90, "month", "Asia/Tokyo", anchor, [80])]}
    cli("set-limits acme cost=90/month --anchor none --alert-at none")
    assert acme.limits() == {"cost": [Limit(90, "month", "Asia/Tokyo")]}


@pytest.mark.parametrize(
    "typed", ["a=1/5x", "a=1/0s", "a=1/rolling-day", "a=1/concurrent --trial", "a=1/day --anchor x"]
)
def test_a_mistyped_limit_is_one_line_and_makes_nothing(cli, budget_store, typed):
    assert cli.error(f"create acme {typed}")
    assert budget_store.budgets() == []


def test_a_repeated_free_gives_back_once(cli, budget_store):
    acme, person = budget_store.create_budget("acme"), budget_store.create_budget("ann")
    acme.consume({"bytes": 10}, also=[person])
    assert "Freed" in cli("free acme bytes=4 --also ann --request-id f")
    assert "Already done" in cli("free acme bytes=4 --also ann --request-id f")
    assert "in use" in cli.error("free acme bytes=7 --request-id g")
    assert "RESOURCE=AMOUNT" in cli.error("free acme 7 --request-id g")
    assert person.snapshot().resources["bytes"].consumed == 6


def test_set_limits_shows_each_allowance_without_the_credits(cli):
    cli("define-plan pro cost=5/allowance-day cost=100/allowance-month")
    cli("create acme --plan pro")
    cli("credit acme cost 500 --request-id pack")
    said = cli("set-limits acme cost=200/allowance-month")
    assert said.endswith("now has: cost=5/allowance-day cost=200/allowance-month\n")


def test_a_move_dated_in_the_past_is_said_to_be_now(cli):
    cli("define-plan pro cost=5")
    cli("create acme")
    assert cli("set-plan acme pro --at 2020-01-01") == "acme is on plan pro.\n"
