"""Tags, and the reports that add calls up by them."""

from datetime import UTC, datetime, timedelta

import pytest

from budgetstore import (
    BudgetExceededError,
    Grant,
    HistoryPrunedError,
    InvalidInputError,
    NotFoundError,
    SpendingRow,
)
from budgetstore.storage.queries import spending
from budgetstore.values import groupings

DAY = timedelta(days=1)
MAY_15 = datetime(2030, 5, 15, tzinfo=UTC)
MOST = 2**63 - 1
GRANT = Grant("se:arch", max_cost_per_invocation=10)
AWKWARD = ['a"b', "a.b", "$.a[0]", "a\\u0041", "'; --", "%s :x ?", "é\n😀", "0", "null", "{a,b}"]


def costs(report):
    return [(*row.key, row.amounts.get("cost", 0)) for row in report]


def test_calls_are_added_up_by_period_and_tag_where_they_were_admitted(store, org, clock):
    hold = org.spend({"cost": 30, "tokens": 9}, tags={"model": "b", "team": "x"})
    org.consume({"cost": 5}, tags={"model": "a"})
    org.consume({"cost": 1})
    with pytest.raises(BudgetExceededError):
        org.spend({"cost": 99}, tags={"model": "a"})
    org.reserve({"cost": 2}, tags={"model": "never called"}).release()
    clock.advance(timedelta(minutes=1))
    hold.commit({"cost": 20, "tokens": 4}, tags={"model": "later", "finish": "stop"})
    clock.advance(DAY)
    store.correct(hold.id, {"cost": 15, "tokens": 4}, event_id="refund", reason="goodwill")
    org.spend({"cost": 7}, tags={"model": "a"})  # still open

    report = org.spending(by=["day", "tag:model"])
    assert list(report) == [
        SpendingRow((MAY_15, "a"), 1, 1, {"cost": 5}, {}),
        SpendingRow((MAY_15, "b"), 1, 0, {"cost": 15, "tokens": 4}, {}),
        SpendingRow((MAY_15, None), 1, 0, {"cost": 1}, {}),
        SpendingRow((MAY_15 + DAY, "a"), 1, 0, {}, {}),
    ]
    assert store.spending() == [report.total]
    assert costs(store.spending(tags={"team": "x", "finish": "stop"})) == [(15,)]
    assert store.spending(since=clock()).total.calls == 1
    assert store.spending(until=clock()).total.calls == 3
    assert store.spending(tags={"team": "y"}) == [SpendingRow((), 0, 0, {}, {})]
    assert store.spending(by="day", tags={"team": "y"}) == []


def test_a_call_counts_once_however_many_of_the_budgets_it_names(store, org):
    team, sibling = org.child("team"), org.child("team-2")
    ann, bob, models = team.child("ann"), team.child("bob"), store.create_budget("models")
    ann.consume({"cost": 1}, also=[bob, team, models.child("big"), models.child("small")])
    sibling.consume({"cost": 10}, also=[bob])
    sibling.consume({"cost": 50})

    assert costs(store.spending(by="budget", depth=1)) == [("org", 61)]
    assert costs(org.spending(by="budget", depth=2)) == [("org/team", 1), ("org/team-2", 60)]
    assert costs(team.spending(by="budget")) == [("org/team/ann", 1), ("org/team/bob", 10)]
    assert costs(bob.spending()) == [(11,)]
    assert costs(models.spending(by="budget")) == [("models/big", 1)]


def test_a_grants_figure_is_cost(store, org):
    store.spend(GRANT, "a", budget=org).commit(3)
    store.spend(GRANT, "b").commit(4)
    assert not store.authorize(GRANT, "c", exposure=11)
    org.consume({"cost": 20})

    assert costs(store.spending(by=["grant", "budget"], depth=1)) == [
        ("se:arch:0", "org", 3),
        ("se:arch:0", None, 4),
        (None, "org", 20),
    ]
    assert store.spending(capability_id="se:arch") == [SpendingRow((), 2, 1, {"cost": 7}, {})]
    assert costs(org.spending(capability_id="se:arch")) == [(3,)]


@pytest.mark.parametrize("columns", [0, spending.MOST_COLUMNS])
def test_sums_are_exact_and_names_are_only_text(store, monkeypatch, columns):
    monkeypatch.setattr(spending, "MOST_COLUMNS", columns)
    tags = {key: key for key in AWKWARD}
    for root in ('a"\\', "b", "c"):
        leaf = store.create_budget(root).child('x","y').child("z")
        leaf.consume(dict.fromkeys(AWKWARD, MOST), tags=tags)

    [row] = store.spending(by=[f"tag:{key}" for key in AWKWARD], tags=tags)
    assert row == SpendingRow(tuple(AWKWARD), 3, 0, dict.fromkeys(AWKWARD, 3 * MOST), {})
    assert store.spending(by="budget", depth=2)[0].key == ('a"\\/x","y',)
    assert len(store.holds(tags=tags)) == len(store.events(tags=tags)) == 3


def test_the_hour_that_a_clock_change_repeats_has_two_rows(store, org, clock):
    clock.advance(datetime(2030, 11, 3, 5, 30, tzinfo=UTC) - clock())
    for cost in (1, 2):
        org.consume({"cost": cost})
        clock.advance(timedelta(hours=1))
    by_hour = dict(costs(org.spending(by="hour", tz="America/New_York")))
    assert {start.isoformat(): cost for start, cost in by_hour.items()} == {
        "2030-11-03T01:00:00-04:00": 1,
        "2030-11-03T01:00:00-05:00": 2,
    }


def test_a_range_that_reaches_pruned_history_is_refused(store, org, clock):
    org.consume({"cost": 1})
    clock.advance(DAY)
    refused_at = clock()
    with pytest.raises(BudgetExceededError):
        org.consume({"cost": 1_000})
    clock.advance(DAY)
    store.prune(clock())
    org.child("new").consume({"cost": 2})

    for report in (store.spending, org.spending):
        for since in (None, refused_at):
            with pytest.raises(HistoryPrunedError, match="2030-05-16T12"):
                report(since=since)
        assert costs(report(since=refused_at + timedelta(seconds=1))) == [(2,)]
    assert costs(store.spending(budget="org/new")) == [(2,)]


def test_bad_questions_are_refused_by_name(store, org, monkeypatch):
    for message, options in [
        ("by takes hour.*'year'", {"by": ["year"]}),
        ("by takes", {"by": "tag:"}),
        ("'day' twice", {"by": ["day", "day"]}),
        ("by", {"by": [f"tag:{n}" for n in range(100)]}),
        ("by", {"by": [None]}),
        ("until .* is before since", {"since": MAY_15, "until": MAY_15 - DAY}),
        ("since must be a timezone-aware", {"since": MAY_15.date()}),
        ("tz must be", {"tz": "Mars/Olympus"}),
        ("depth .* needs", {"depth": 1}),
        ("depth must be at least 1", {"by": "budget", "depth": 0}),
        ("tags", {"tags": {str(n): "x" for n in range(33)}}),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            store.spending(**options)
    for tags in ({str(n): "x" for n in range(33)}, {"a": 1}, {"a": "x" * 256}, ["a"]):
        with pytest.raises(InvalidInputError, match="tags"):
            org.consume({"cost": 1}, tags=tags)
    with pytest.raises(NotFoundError):
        store.spending(budget="org/nobody")

    monkeypatch.setattr(groupings, "MAX_ROWS", 2)
    for user in "abc":
        org.consume({"cost": 1}, tags={"user": user})
    with pytest.raises(InvalidInputError, match="over 2 rows"):
        store.spending(by="tag:user")
    monkeypatch.setattr(groupings, "MAX_FIGURES", 1)
    with pytest.raises(InvalidInputError, match="over 1 figures"):
        store.spending()


def test_events_show_their_calls_request_admission_and_tags(store, org, clock):
    shared, admitted = store.create_budget("shared"), clock()
    with pytest.raises(BudgetExceededError):
        org.spend({"cost": 101}, request_id="r:1", tags={"try": "first"})
    hold = org.spend({"cost": 5}, request_id="r:1", also=[shared], tags={"try": "second"})
    clock.advance(timedelta(minutes=1))
    hold.commit({"cost": 4}, tags={"finish": "stop"})

    refusal, *steps = events = store.events(hold_id=hold.id)
    assert (refusal.request_id, refusal.admitted_at, refusal.tags) == (
        "r:1",
        None,
        {"try": "first"},
    )
    assert [(e.request_id, e.admitted_at, e.tags, e.also) for e in steps] == 3 * [
        ("r:1", admitted, {"try": "second", "finish": "stop"}, ("shared",))
    ]
    assert store.follow().events[2:] == events
    assert store.events(tags={"try": "first"}) == [refusal]
    assert store.events(tags={"try": "second"}) == steps
    assert store.events(budget=shared)[1:] == steps
    assert store.events(since=clock()) == steps[2:]
    assert store.events(until=clock(), newest_first=True, limit=2) == [steps[1], steps[0]]
    assert len({event.key for event in events}) == 4
