"""What a change of limits keeps: options, anchors, unspent top-ups and alerts."""

from datetime import date, timedelta

import pytest

from budgetstore import Concurrent, ConflictError, InvalidInputError, Limit
from tests.contract.helpers import DAY, expect, nothing_written, raises, utc

HOURS_5 = timedelta(hours=5)
FROM_THE_15TH = Limit(100, "month", "Asia/Tokyo", date(2030, 1, 15), (80,))


def resets_at(budget):
    return budget.snapshot().resources["cost"].resets_at


def test_an_option_that_is_left_out_keeps_its_value(store, clock):
    budget = store.create_budget("b", limits={"cost": FROM_THE_15TH})
    budget.consume({"cost": 100})
    clock.set(utc("2030-06-03"))
    budget.set_limits({"cost": Limit(150, per="month")})
    assert budget.remaining("cost") == 50
    store.create_budget("b", limits={"cost": Limit(90, per="month")}, if_exists="update")
    assert budget.remaining("cost") == 0
    assert budget.limits() == {"cost": [Limit(90, "month", "Asia/Tokyo", date(2030, 1, 15), [80])]}


def test_naming_an_option_changes_it_and_what_was_read_back_restores_it(store):
    others = [7, Concurrent(3), Limit(5, HOURS_5), Limit(6, rolling=HOURS_5, enforce=False)]
    budget = store.create_budget("b", limits={"cost": FROM_THE_15TH, "runs": others})
    saved = budget.limits()
    assert set(saved["runs"]) == {Limit(7), *others[1:]}
    with nothing_written(store):
        budget.set_limits(saved)
    budget.set_limits({"cost": Limit(100, "month", tz=None, anchor=None, alert_at=())})
    budget.set_limits({"runs": Limit(7, alert_at=[50])})
    assert budget.limits()["cost"] == [Limit(100, "month")]
    assert resets_at(budget) == utc("2030-06-01")
    budget.set_limits(saved)
    assert budget.limits() == saved


def test_a_limit_that_was_removed_takes_its_options_with_it(store):
    budget = store.create_budget("b", limits={"cost": FROM_THE_15TH})
    budget.set_limits({"cost": Limit(None, "month")})
    budget.set_limits({"cost": Limit(1, "month")})
    assert budget.limits() == {"cost": [Limit(1, "month")]}


@pytest.mark.parametrize(
    ("per", "tz", "anchor", "starts", "ends"),
    [
        ("minute", "UTC", None, "05-15 12:00", "05-15 12:01"),
        ("minute", "UTC", "2030-01-20 13:40:30", "05-15 11:59:30", "05-15 12:00:30"),
        ("hour", "Asia/Kolkata", "2030-01-20 13:40", "05-15 11:40", "05-15 12:40"),
        ("day", "UTC", "2030-01-20 13:40:01.5", "05-14 13:40:01.5", "05-15 13:40:01.5"),
        ("day", "America/New_York", "2030-01-20 13:40", "05-14 12:40", "05-15 12:40"),
        ("week", "UTC", "2030-01-16 13:40", "05-08 13:40", "05-15 13:40"),
        ("month", "UTC", "2030-01-15 13:40", "04-15 13:40", "05-15 13:40"),
        ("month", "Asia/Tokyo", "2030-01-31 23:00", "04-30 23:00", "05-31 23:00"),
        ("quarter", "UTC", None, "04-01", "07-01"),
        ("quarter", "UTC", "2029-11-30 13:40", "02-28 13:40", "05-30 13:40"),
        (HOURS_5, "UTC", "2030-05-16 01:10", "05-15 10:10", "05-15 15:10"),
    ],
)
def test_windows_start_at_the_anchors_time_of_day(store, clock, per, tz, anchor, starts, ends):
    budget = store.create_budget("b", limits={"cost": Limit(1, per, tz, anchor and utc(anchor))})
    budget.consume({"cost": 1})
    [window] = budget.snapshot().resources["cost"].windows
    expect(window, per=per, starts_at=utc(f"2030-{starts}"), resets_at=utc(f"2030-{ends}"))
    clock.set(window.resets_at - timedelta(microseconds=1))
    assert budget.remaining("cost") == 0
    clock.set(window.resets_at)
    assert budget.consume({"cost": 1})
    assert budget.history("cost", per=per) == [window]


def test_a_time_can_be_given_to_an_anchor_that_was_a_date(store):
    budget = store.create_budget("b", limits={"cost": Limit(1, "month", anchor=date(2030, 1, 20))})
    timed = {"cost": Limit(1, "month", anchor=utc("2030-01-20 13:40"))}
    with raises(ConflictError):
        store.create_budget("b", limits=timed)
    budget.set_limits(timed)
    assert resets_at(budget) == utc("2030-05-20 13:40")


def topped_up(store, clock, spent, per="month"):
    budget = store.create_budget("b", limits={"cost": Limit(2_500, per)})
    budget.top_up("cost", 500, request_id="t")
    budget.consume({"cost": spent})
    clock.advance(2 * DAY)
    return budget


@pytest.mark.parametrize(("spent", "left"), [(3_000, 10_000), (2_800, 10_200), (900, 10_500)])
def test_only_what_is_unspent_of_a_top_up_is_carried(store, clock, spent, left):
    budget = topped_up(store, clock, spent)
    for _ in "ab":
        budget.set_limits({"cost": Limit(10_000, "month", anchor=clock().date())})
        assert budget.remaining("cost") == left
        clock.advance(DAY)


def test_a_top_up_is_carried_whole_to_a_window_that_counts_its_spending(store, clock):
    budget = topped_up(store, clock, 2_800)
    budget.set_limits({"cost": Limit(2_500, "month", "Asia/Tokyo")})
    assert budget.remaining("cost") == 200


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("month", "day", 1_200),
        ("month", "year", 0),
        (None, "day", 1_200),
        ("month", HOURS_5, 1_200),
    ],
)
def test_a_top_up_is_carried_when_the_period_changes(store, clock, old, new, left):
    budget = topped_up(store, clock, 2_800, old)
    budget.set_limits({"cost": [Limit(None, old), Limit(1_000, new)]})
    assert budget.remaining("cost") == left
    assert budget.snapshot().resources["cost"].windows[0].top_up == (200 if left else 500)


def test_a_spent_top_up_does_not_come_back_with_a_limit_that_was_removed(store, clock):
    budget = topped_up(store, clock, 3_000)
    budget.set_limits({"cost": Limit(None, "month")})
    budget.set_limits({"cost": Limit(10_000, "month", anchor=clock().date())})
    assert budget.remaining("cost") == 10_000


def alerts(store):
    return [event.details["consumed"] for event in store.events(kind="threshold")]


@pytest.mark.parametrize("per", [None, "month"])
def test_a_top_up_arms_an_alert_again_each_time(store, per):
    budget = store.create_budget("b", limits={"cost": Limit(100, per, alert_at=(80,))})
    budget.consume({"cost": 85})
    for n, amount in enumerate([110, 100]):
        budget.top_up("cost", 100, request_id=str(n))
        budget.consume({"cost": amount})
    assert alerts(store) == [85, 195, 295]


@pytest.mark.parametrize("window", [{}, {"per": "day"}, {"rolling": HOURS_5}])
def test_a_raised_limit_arms_an_alert_only_if_usage_is_then_beneath_it(store, window):
    budget = store.create_budget("b", limits={"cost": Limit(100, **window, alert_at=(80,))})
    first = budget.consume({"cost": 85})
    budget.set_limits({"cost": Limit(101, **window)})
    store.correct(first.hold_id, {"cost": 0}, event_id="refund", reason="goodwill")
    budget.consume({"cost": 90})
    assert alerts(store) == [85]
    budget.set_limits({"cost": Limit(200, **window)})
    budget.consume({"cost": 70})
    assert alerts(store) == [85, 160]


@pytest.mark.parametrize(
    ("argument", "options"),
    [
        ("per", {"per": timedelta(0)}),
        ("per", {"per": timedelta(seconds=1.5)}),
        ("per", {"per": timedelta(days=3_661)}),
        ("rolling", {"rolling": "60"}),
        ("rolling", {"rolling": -HOURS_5}),
        ("rolling", {"rolling": HOURS_5, "per": "day"}),
        ("rolling", {"rolling": HOURS_5, "anchor": date(2030, 1, 1)}),
        ("enforce", {"enforce": "no"}),
    ],
)
def test_a_window_that_makes_no_sense_is_refused(argument, options):
    with raises(InvalidInputError, argument=argument):
        Limit(1, **options)


def test_a_resource_has_a_bounded_number_of_limits_and_each_only_once(store):
    many = [Limit(1, rolling=timedelta(minutes=n)) for n in range(1, 18)]
    budget = store.create_budget("b", limits={"cost": many[:16]})
    with nothing_written(store):
        for limits in (many[16], [Concurrent(1), Concurrent(2)]):
            with raises(InvalidInputError, argument="limits['cost']"):
                budget.set_limits({"cost": limits})
        with raises(InvalidInputError, "topped up"):
            budget.top_up("cost", 1, request_id="t")


def test_a_top_up_is_carried_to_a_new_window_only_and_not_to_one_beside_it(store):
    budget = store.create_budget("b", limits={"cost": [Limit(100, "day"), Limit(1_000, "month")]})
    budget.top_up("cost", 50, request_id="boost", per="day")
    budget.set_limits({"cost": Limit(500, "week")})
    budget.set_limits({"cost": Limit(None, "day")})
    assert [each.limit for each in budget.snapshot().resources["cost"].windows] == [500, 1_000]


def test_a_top_up_is_carried_to_a_trial_when_that_replaces_its_limit(store):
    limits = [Limit(100, "day"), Limit(500, "week", enforce=False)]
    budget = store.create_budget("b", limits={"cost": limits})
    budget.top_up("cost", 30, request_id="boost", per="day")
    budget.set_limits({"cost": [Limit(None, "day"), Limit(500, "week", enforce=True)]})
    assert budget.remaining("cost") == 530


def test_a_carried_top_up_loses_just_what_was_spent_of_it_before_the_new_window(store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(100, "month")})
    budget.top_up("cost", 50, request_id="boost")
    budget.consume({"cost": 120})
    clock.advance(timedelta(days=1))
    budget.consume({"cost": 5})
    budget.set_limits({"cost": [Limit(None, "month"), Limit(10, "day")]})
    assert budget.remaining("cost") == 10 + 30 - 5


def test_a_top_up_comes_back_with_its_limit_less_all_that_was_spent_before(store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(100, "month")})
    budget.top_up("cost", 50, request_id="boost")
    budget.consume({"cost": 20})
    budget.set_limits({"cost": Limit(None, "month")})
    clock.advance(timedelta(days=1))
    budget.set_limits({"cost": Limit(100, "month", anchor=clock())})
    assert budget.remaining("cost") == 130
