"""Limits that reset. The window follows from the clock."""

from datetime import date, timedelta

from budgetstore import BudgetExceededError, Limit
from tests.contract.helpers import DAY, HOUR, expect, raises, used, utc

NEW_YORK, BRAZIL, TOKYO = "America/New_York", "America/Sao_Paulo", "Asia/Tokyo"
# The limit, an instant, and the start and end of its window, all in UTC.
WINDOWS = [
    (Limit(1, "hour"), "2030-05-15 12:59:59", "2030-05-15 12:00", "2030-05-15 13:00"),
    (Limit(1, "hour", "Asia/Kolkata"), "2030-05-15 12:00", "2030-05-15 11:30", "2030-05-15 12:30"),
    (Limit(1, "hour", NEW_YORK), "2030-11-03 05:30", "2030-11-03 05:00", "2030-11-03 06:00"),
    (Limit(1, "hour", NEW_YORK), "2030-11-03 06:30", "2030-11-03 06:00", "2030-11-03 07:00"),
    (Limit(1, "day"), "2030-05-15", "2030-05-15", "2030-05-16"),
    (Limit(1, "day", NEW_YORK), "2030-03-10 12:00", "2030-03-10 05:00", "2030-03-11 04:00"),
    (Limit(1, "day", NEW_YORK), "2030-11-03 12:00", "2030-11-03 04:00", "2030-11-04 05:00"),
    (Limit(1, "day", BRAZIL), "2017-10-15 12:00", "2017-10-15 03:00", "2017-10-16 02:00"),
    (Limit(1, "week"), "2030-05-19 23:59", "2030-05-13", "2030-05-20"),
    (Limit(1, "week", anchor=date(2040, 1, 5)), "2030-05-15", "2030-05-09", "2030-05-16"),
    (Limit(1, "month"), "2030-12-31", "2030-12-01", "2031-01-01"),
    (Limit(1, "month", TOKYO), "2030-07-31 14:59:59", "2030-06-30 15:00", "2030-07-31 15:00"),
    (Limit(1, "month", anchor=date(2030, 1, 31)), "2030-02-01", "2030-01-31", "2030-02-28"),
    (Limit(1, "month", anchor=date(2030, 1, 31)), "2030-02-28", "2030-02-28", "2030-03-31"),
    (Limit(1, "month", anchor=date(2030, 1, 31)), "2032-02-28", "2032-01-31", "2032-02-29"),
    (Limit(1, "year"), "2030-05-15", "2030-01-01", "2031-01-01"),
    (Limit(1, "year", anchor=date(2028, 2, 29)), "2031-05-15", "2031-02-28", "2032-02-29"),
]


def test_each_window_resets_at_its_very_boundary(store, clock):
    for n, (limit, now, start, end) in enumerate(WINDOWS):
        clock.set(utc(now))
        budget = store.create_budget(f"b{n}", limits={"cost": limit})
        budget.consume({"cost": 1})
        [window] = budget.snapshot().resources["cost"].windows
        assert (window.starts_at, window.resets_at) == (utc(start), utc(end)), limit
        clock.set(utc(end) - timedelta(microseconds=1))
        with raises(BudgetExceededError, resets_at=utc(end)):
            budget.consume({"cost": 1})
        clock.set(utc(end))
        assert budget.consume({"cost": 1})


def test_a_hold_belongs_to_the_window_that_admitted_it(store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(100, "day")})
    clock.set(utc("2030-05-15 23:59"))
    hold = budget.spend({"cost": 80})
    clock.set(utc("2030-05-16 00:01"))
    assert budget.remaining("cost") == 100
    with raises(BudgetExceededError, remaining=20):
        hold.grow({"cost": 21})
    hold.commit({"cost": 30})
    assert budget.remaining("cost") == 100
    [yesterday] = budget.history("cost")
    expect(yesterday, starts_at=utc("2030-05-15"), limit=100, consumed=30, reserved=0)


def test_every_window_and_resource_must_have_room(store):
    limits = {"cost": [Limit(10, "day"), Limit(100, "month")], "tokens": 1_000}
    budget = store.create_budget("b", limits=limits)
    with raises(BudgetExceededError, resource="tokens", resets_at=None):
        budget.reserve({"cost": 5, "tokens": 1_001})
    with raises(BudgetExceededError, resource="cost", limit=10, resets_at=utc("2030-05-16")):
        budget.reserve({"cost": 11, "tokens": 1})
    assert used(budget) == used(budget, "tokens") == (0, 0)


def test_a_snapshot_lists_every_window_and_leads_with_the_one_that_binds(store, clock):
    org = store.create_budget("org", limits={"cost": [Limit(15, "month"), 99]})
    team = org.child("team", limits={"cost": Limit(10, "day")})

    def windows():
        return [(w.scope, w.per, w.remaining) for w in team.snapshot().resources["cost"].windows]

    team.consume({"cost": 8})
    assert windows() == [("org/team", "day", 2), ("org", "month", 7), ("org", "lifetime", 91)]
    clock.advance(DAY)
    assert windows() == [("org", "month", 7), ("org/team", "day", 10), ("org", "lifetime", 91)]
    expect(team.snapshot().resources["cost"], limit=10, remaining=7, resets_at=utc("2030-06-01"))


def test_of_several_full_windows_the_refusal_names_the_last_to_reset(store):
    budget = store.create_budget("b", limits={"cost": [Limit(1, "day"), Limit(2, "month")]})
    with raises(BudgetExceededError, limit=2, resets_at=utc("2030-06-01")):
        budget.consume({"cost": 3})


def test_a_clock_that_runs_behind_meets_the_earlier_windows_own_count(store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(5, "day")})
    budget.consume({"cost": 4})
    clock.advance(DAY)
    budget.consume({"cost": 1})
    clock.advance(-DAY)
    with raises(BudgetExceededError, consumed=4):
        budget.consume({"cost": 2})
    clock.advance(-DAY)
    assert budget.consume({"cost": 5})


def test_history_gives_ended_windows_newest_first(store, clock):
    budget = store.create_budget("b", limits={"cost": [Limit(9, "day"), Limit(99, "month")]})
    for day, cost in [("05-15", 1), ("05-16", 2), ("05-20", 3), ("06-02", 4)]:
        clock.set(utc(f"2030-{day}"))
        budget.consume({"cost": cost})
    past = budget.history("cost")
    assert [(w.per, w.consumed) for w in past] == [("month", 6), ("day", 3), ("day", 2), ("day", 1)]
    assert budget.history("cost", per="day", limit=2) == past[1:3]
    assert budget.history("cost", per="day", before=past[2].resets_at) == past[3:]
    assert budget.history("tokens") == []


def test_a_long_run_of_windows_stays_exact(store, clock):
    budget = store.create_budget("b", limits={"cost": [Limit(2, "hour"), 42]})
    slow = budget.spend({"cost": 1})
    for _ in range(40):
        budget.consume({"cost": 1})
        clock.advance(HOUR)
    slow.commit({"cost": 5}, overage="charge")
    assert [w.consumed for w in budget.history("cost")] == [1] * 39 + [2]
    cost = budget.snapshot().resources["cost"]
    assert (cost.consumed, cost.owed, cost.remaining) == (41, 4, 0)
