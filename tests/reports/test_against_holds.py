"""Reports and listings of a seeded history, against counters and against sums done by hand."""

import random
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from budgetstore import (
    BudgetExceededError,
    BudgetStore,
    Grant,
    Limit,
    ReservationExceededError,
    SpendingRow,
)
from budgetstore.rules.core import timeline
from budgetstore.storage.queries import paging
from budgetstore.testing import Clock

LONG = "/".join(["a", "é" * 250, "x" * 247])  # as long as a path in an index can be
PATHS = ["a", "a/t", "a/t-2", "a/t/u", "a/t/u/v", "b", "b/m"]
PATHS += [LONG.rpartition("/")[0], LONG, f"{LONG}y", f"{LONG}/1", f"{LONG}/2"]
GRANT = Grant("g", max_cost_per_invocation=60)
# Each history runs across a change of its zone's clocks, or else the end of a month.
STARTS = {
    "Pacific/Chatham": datetime(2030, 4, 4, tzinfo=UTC),
    "Asia/Kathmandu": datetime(2030, 5, 29, tzinfo=UTC),
    "Australia/Lord_Howe": datetime(2030, 10, 3, tzinfo=UTC),
    "America/Havana": datetime(2030, 10, 30, tzinfo=UTC),
}


def live(store, clock, tz):
    chance, unsettled, settled = random.Random(tz), [], []
    for path in PATHS:
        parent, _, name = path.rpartition("/")
        make = store.budget(parent).child if parent else store.create_budget
        make(name, limits={"cost": Limit(150 if path == "a/t" else 10**6, per="day", tz=tz)})

    def tags():
        return {key: chance.choice("xyz") for key in ("model", "team") if chance.random() < 0.6}

    for number in range(170):
        clock.advance(timedelta(minutes=chance.randrange(100), microseconds=chance.randrange(2)))
        budget, cost = store.budget(chance.choice(PATHS)), chance.randrange(1, 70)
        also, step = chance.sample(PATHS, chance.choice([0, 0, 1, 3])), chance.randrange(10)
        with suppress(BudgetExceededError, ReservationExceededError):
            if number % 40 == 1:  # far more than was held, or than can fit
                hold = store.budget("a/t/u").spend({"cost": 1}, also=also, tags=tags())
                hold.commit({"cost": 200}, overage="charge" if number % 80 == 1 else "raise")
            elif step < 2:
                budget.consume({"cost": cost, "tokens": 3}, also=also, tags=tags())
            elif step < 4:
                unsettled.append(budget.spend({"cost": cost}, also=also, tags=tags(), ttl=9_000))
            elif step < 5:
                under = chance.choice([budget, None])
                hold = store.spend(GRANT, str(number), exposure=cost, budget=under, tags=tags())
                hold.commit(cost // 2)
            elif step < 6:
                budget.reserve({"cost": cost}, also=also, tags=tags()).release()
            elif step < 8 and unsettled:  # perhaps late, and perhaps for more than was held
                settled.append(unsettled.pop(chance.randrange(len(unsettled))))
                settled[-1].commit({"cost": cost}, tags=tags())
            elif step < 9 and settled:
                store.correct(settled.pop(0).id, {"cost": 0}, event_id=str(number), reason="r")
            else:
                store.reap_expired(clock())


def start_of(per, moment, zone):
    """Walks back by quarter hours until the period's name changes, or the clock is on the hour."""
    step = timedelta(minutes=15)
    start = moment.replace(minute=moment.minute // 15 * 15, second=0, microsecond=0)
    if per == "hour":
        while start.astimezone(zone).minute:
            start -= step
        return start
    form = {"day": "%F", "week": "%G %V", "month": "%Y %m"}[per]
    for stride in (96 * step, step):
        while f"{(start - stride).astimezone(zone):{form}}" == f"{moment.astimezone(zone):{form}}":
            start -= stride
    return start


def path_under(record, top):
    paths = (record.budget, *record.also)
    return next((p for p in paths if p and f"{p}/".startswith(f"{top}/")), None)


def by_hand(holds, refusals, by, tz, top):
    def part(name, record, at):
        if name == "budget":
            path = path_under(record, top) if top else record.budget
            return path and "/".join(path.split("/")[:3])
        return record.tags.get(name[4:]) if ":" in name else start_of(name, at, ZoneInfo(tz))

    def named(figure):
        return {"cost": figure} if isinstance(figure, int) else figure

    rows = defaultdict(lambda: [0, 0, Counter(), Counter(), Counter()])
    for hold in holds:
        if hold.disposition in ("open", "reconciled") and (not top or path_under(hold, top)):
            row = rows[tuple(part(name, hold, hold.admitted_at) for name in by)]
            row[0] += 1
            row[2] += named(hold.realized)
            row[3] += named(hold.unaccounted)
            row[4] += named(hold.owed)
    for event in refusals:
        if not top or path_under(event, top):
            rows[tuple(part(name, event, event.recorded_at) for name in by)][1] += 1
    keys = sorted(rows, key=lambda key: [(each is None, each) for each in key])
    return [SpendingRow(key, *rows[key]) for key in keys]


@pytest.mark.parametrize("tz", STARTS)
def test_reports_equal_the_counters_and_the_holds(budget_url, tz, monkeypatch):
    clock = Clock(STARTS[tz])
    with BudgetStore(budget_url, clock=clock) as store:
        live(store, clock, tz)
        holds, refusals = store.holds(), store.events(allowed=False)
        assert refusals
        assert store.spending().total.owed
        clock.advance(timedelta(days=2))

        for budget in map(store.budget, PATHS):
            days = budget.spending(by="day", tz=tz)
            counted = {w.starts_at: (w.consumed, w.unaccounted) for w in budget.history("cost")}
            assert {
                row.key[0]: (row.amounts.get("cost", 0), row.unaccounted.get("cost", 0))
                for row in days
                if "cost" in {*row.amounts, *row.unaccounted}
            } == {start: figures for start, figures in counted.items() if any(figures)}
        granted, usage = store.spending(capability_id="g").total, store.usage(GRANT)
        assert (granted.calls, granted.amounts["cost"]) == (usage.invocation_count, usage.realized)

        def check(by, top):
            depth = 3 if "budget" in by else None
            report = store.spending(by=by, tz=tz, budget=top, depth=depth)
            assert report == by_hand(holds, refusals, by, tz, top)

        for top in (None, "a/t", "b", LONG):
            for by in (["hour"], ["tag:model", "day"], ["week", "month"], ["month", "budget"]):
                check(by, top)
        monkeypatch.setattr(timeline, "_MOST_PERIODS", 2)  # as if history were decades long
        check(["day", "hour"], None)


def test_listings_page_through_a_budgets_rows_both_ways(budget_url, monkeypatch, tmp_path):
    monkeypatch.setattr(paging, "_NEARBY", 2)
    clock = Clock(STARTS["Asia/Kathmandu"])
    with BudgetStore(budget_url, clock=clock) as store:
        live(store, clock, "UTC")

        def paged(read, **options):
            found = page = read(limit=15, **options)
            while len(page) == 15:
                found = found + (page := read(limit=15, after=page[-1].commit_index, **options))
            return found

        for read in (store.holds, store.events):
            everything = read()
            for top in PATHS:
                theirs = [each for each in everything if path_under(each, top)]
                assert paged(read, budget=top) == theirs
                tagged = [each for each in theirs if each.tags.get("team") == "x"]
                assert (
                    paged(read, budget=top, tags={"team": "x"}, newest_first=True) == tagged[::-1]
                )
                granted = [each for each in theirs if each.capability_id]
                assert read(budget=top, grant=GRANT) == granted

        for asked in ({"allowed": False}, {"kind": "correction"}, {"kind": "budget_created"}):
            everything = store.events(**asked)
            for top in PATHS:
                theirs = [each for each in everything if path_under(each, top)]
                assert store.events(budget=top, **asked) == theirs
                assert store.events(budget=top, newest_first=True, limit=1, **asked) == theirs[-1:]

        store.export_to(tmp_path / "export.jsonl")
        with BudgetStore("sqlite://") as copy:
            copy.migrate()
            copy.import_from(tmp_path / "export.jsonl")
            assert copy.events(budget="b/m") == store.events(budget="b/m")  # keys and all
            assert copy.spending(by=["day", "budget"]) == store.spending(by=["day", "budget"])
        assert store.verify().problems == []
        store.prune(clock() - timedelta(days=2))
        assert store.verify().problems == []
