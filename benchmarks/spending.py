"""Spending reports on a large database, and what tags add to a call."""

import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

from sqlalchemy import BigInteger, Column, MetaData, Text, text
from sqlalchemy import Table as PlainTable

from benchmarks.filling import at_rest
from benchmarks.harness import (
    COST,
    DATABASES,
    PLENTY,
    Lab,
    Table,
    afresh,
    milliseconds,
    new_id,
    side_by_side,
    sized,
)
from budgetstore import BudgetStore, Consume, CreateBudget
from budgetstore.testing import Clock
from budgetstore.values.instants import to_instant

CALLS = sized(1_000_000)  # with a customer for each hundred
START, LENGTH = datetime(2027, 1, 1, tzinfo=UTC), timedelta(days=90)
MONTH = {"since": datetime(2027, 2, 1, tzinfo=UTC), "until": datetime(2027, 3, 1, tzinfo=UTC)}
BY = ["day", "tag:model"]
CUSTOMER = "saas/0"
TAGS = {"model": "gpt-5-mini", "feature": "summaries", "region": "eu-west-1"}
PUBLISHED = {
    "All calls by day and tag": f"`spending` by day and tag, over {CALLS:,} calls",
    "One customer's month": "`spending` for one customer's month among them",
}
_BATCH = 500

PLAIN = PlainTable(
    "calls",
    MetaData(),
    *(Column(name, Text) for name in ("request_id", "customer", *TAGS)),
    *(Column(name, BigInteger) for name in ("at", "cost")),
)
BY_HAND = text("SELECT at / 86400000000, model, count(*), sum(cost) FROM calls GROUP BY 1, 2")


def _batches() -> Iterator[tuple[datetime, list[dict]]]:
    chance = random.Random(1)
    for first in range(0, CALLS, _BATCH):
        at = START + LENGTH * first / CALLS
        calls = [
            TAGS
            | {
                "request_id": new_id(),
                "customer": f"saas/{chance.randrange(CALLS // 100)}",
                "model": f"model-{chance.randrange(5)}",
                "at": to_instant(at),
                "cost": chance.randrange(1, 100_000),
            }
            for _ in range(_BATCH)
        ]
        yield at, calls


def fill(url: str, only: str | None = None) -> None:
    """The same calls go into the store and into a plain table beside it."""
    clock = Clock(START)
    with BudgetStore(url, clock=clock) as store:
        PLAIN.create(store.engine)
        store.create_budget("saas", limits={"cost": PLENTY})
        paths = [only] if only else [f"saas/{number}" for number in range(CALLS // 100)]
        for first in range(0, len(paths), _BATCH):
            store.apply([*map(CreateBudget, paths[first : first + _BATCH])])
        for at, calls in _batches():
            clock.advance(at - clock())
            if calls := [call for call in calls if only in (None, call["customer"])]:
                store.apply([*map(_consume, calls)])
                with store.engine.begin() as connection:
                    connection.execute(PLAIN.insert(), calls)
        at_rest(store)


def _consume(call: dict) -> Consume:
    tags = {key: call[key] for key in TAGS}
    return Consume(
        call["customer"], {"cost": call["cost"]}, request_id=call["request_id"], tags=tags
    )


def _by_hand(store: BudgetStore, _: str) -> list[tuple[int, int]]:
    with store.engine.connect() as connection:
        return [
            (calls, cost) for *_, calls, cost in sorted(map(tuple, connection.execute(BY_HAND)))
        ]


def _cycle(store: BudgetStore, tags: dict[str, str] | None, request_id: str) -> None:
    budget = store.budget(CUSTOMER)
    budget.spend({"cost": 10}, request_id=request_id, tags=tags).commit({"cost": COST})


def _longest_cycle_during_a_report(store: BudgetStore) -> tuple[float, float]:
    with ThreadPoolExecutor(1) as pool:
        started, longest = time.perf_counter(), 0.0
        report = pool.submit(afresh(store).spending, by=BY)
        while not report.done():
            before = time.perf_counter()
            _cycle(store, TAGS, new_id())
            longest = max(longest, time.perf_counter() - before)
        report.result()
        return longest, time.perf_counter() - started


def measure(url: str, lone_url: str) -> Iterator[tuple[str, float, str, float, float | None]]:
    with BudgetStore(url) as store, BudgetStore(lone_url) as lone:
        ours = [(row.calls, row.amounts["cost"]) for row in store.spending(by=BY)]
        if ours != _by_hand(store, ""):
            raise RuntimeError("the report and the plain table disagree")
        whole, plain = side_by_side(
            (lambda _: afresh(store).spending(by=BY), 1), (partial(_by_hand, store), 1), rounds=3
        )
        yield "All calls by day and tag", whole, "`GROUP BY` on a plain table", plain, 2
        among, apart = side_by_side(
            *(
                (lambda _, s=s: s.spending(by=BY, budget=CUSTOMER, **MONTH), 5)
                for s in (store, lone)
            )
        )
        yield "One customer's month", among, "in a database of its own", apart, 1.5
        tagged, bare = side_by_side(*((partial(_cycle, store, t), 100) for t in (TAGS, None)))
        yield "A cycle with three tags", tagged, "with none", bare, 1.1
        longest, report = _longest_cycle_during_a_report(store)
        yield "The longest cycle during a report", longest, "that report", report, None


def spending(lab: Lab) -> Table:
    table = Table(["Work", "Database", "ms", "Against", "ms", "Ratio", "Target"])
    for database, title in DATABASES.items():
        with lab.migrated(database) as url, lab.migrated(database) as lone_url:
            fill(url)
            fill(lone_url, CUSTOMER)
            for work, ours, against, theirs, target in measure(url, lone_url):
                missed = ", missed" if target and ours > target * theirs else ""
                times = f"{1000 * ours:,.2f}", against, f"{1000 * theirs:,.2f}"
                wanted = f"{target:g}x{missed}" if target else ""
                table.add(work, title, *times, f"{ours / theirs:.2f}x", wanted)
                if work in PUBLISHED:
                    table.publish(PUBLISHED[work], title, milliseconds(ours))
    return table
