"""A new window over very many calls, and a rolling limit among workers whose clocks differ."""

import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median
from threading import Barrier
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Text, cast, column, func, literal, select, table, true

from benchmarks.filling import at_rest
from benchmarks.harness import COST, DATABASES, PLENTY, Lab, Row, milliseconds, sized, timed
from benchmarks.scale import _megabytes
from budgetstore import BudgetStore, Limit
from budgetstore.models import Base
from budgetstore.testing import Clock

FEW, MANY = 100, sized(1_000_000)
WEDNESDAY = datetime(2027, 1, 6, 12, tzinfo=UTC)
MEMBER, SIBLING = "org/member", "org/sibling"
MONTHLY = Limit(PLENTY, per="month")
WORKERS = 4


def _add_calls(store: BudgetStore, path: str, count: int) -> None:
    """One real call, and copies of its hold and event, each a millisecond before the last."""
    first = store.budget(path).consume({"cost": COST})
    numbers = select(literal(1, BigInteger).label("n")).cte("numbers", recursive=True)
    numbers = numbers.union_all(select(numbers.c.n + 1).where(numbers.c.n < count - 1))
    n, last_index = numbers.c.n, first.commit_index + count - 1
    with store.engine.begin() as connection:
        for name in ("budgetstore_holds", "budgetstore_events"):
            rows = table(name, *(column(each.name) for each in Base.metadata.tables[name].c))
            copies: dict[str, Any] = dict(rows.c.items())
            for each in copies.keys() & {"commit_index", "hold_index"}:
                copies[each] += n
            for each in copies.keys() & {"hold_id", "request_id"}:
                copies[each] = copies[each].concat(cast(n, Text))
            for each in copies.keys() & {"admitted_at", "closed_at", "recorded_at"}:
                copies[each] -= (count - n) * 1_000
            source = select(*copies.values()).select_from(rows.join(numbers, true()))
            source = source.where(rows.c.commit_index == first.commit_index)
            connection.execute(rows.insert().from_select([*copies], source))
        counters = table("budgetstore_counters", column("consumed"))
        connection.execute(counters.update().values(consumed=counters.c.consumed * count))
        if store.engine.name == "postgresql":
            sequence = func.pg_get_serial_sequence("budgetstore_events", "commit_index")
            connection.execute(select(func.setval(sequence, last_index)))
    at_rest(store)


@contextmanager
def _tree_with_calls(lab: Lab, database: str, count: int) -> Iterator[tuple[str, BudgetStore]]:
    """A member of a plan has had so many calls this week, and its sibling none."""
    with lab.migrated(database) as url, BudgetStore(url, clock=Clock(WEDNESDAY)) as store:
        store.define_plan("pro", {"cost": MONTHLY})
        org = store.create_budget("org")
        org.child("member", plan="pro")
        org.child("sibling")
        _add_calls(store, MEMBER, count)
        yield url, store


class _Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # by which the process's peak rose


def _first_call(url: str, start: Barrier) -> _Cost:
    with BudgetStore(url, clock=Clock(WEDNESDAY)) as store:
        store.budget(SIBLING).consume({"cost": 1})  # which connects
        start.wait()
        cpu, peak = time.process_time(), _megabytes("VmHWM")
        seconds = timed(partial(store.budget(MEMBER).consume, {"cost": 1}))
        return _Cost(seconds, time.process_time() - cpu, _megabytes("VmHWM") - peak)


def _first_calls(url: str, store: BudgetStore, workers: int) -> tuple[list[_Cost], float]:
    """Each new process's first call on the member, and a sibling's slowest call meanwhile."""
    spawning, sibling, slowest = multiprocessing.get_context("spawn"), store.budget(SIBLING), 0.0
    with spawning.Manager() as manager, ProcessPoolExecutor(workers, spawning) as pool:
        start = manager.Barrier(workers + 1)
        calls = [pool.submit(_first_call, url, start) for _ in range(workers)]
        start.wait(60)
        while not all(call.done() for call in calls):
            slowest = max(slowest, timed(partial(sibling.consume, {"cost": 1})))
            time.sleep(0.01)
        return [call.result() for call in calls], slowest


def _gaining_a_window(lab: Lab, database: str, count: int) -> dict[str, str]:
    with _tree_with_calls(lab, database, count) as (url, store):
        store.define_plan("pro", {"cost": [MONTHLY, Limit(PLENTY // 2, per="week")]})
        read = partial(store.budget(MEMBER).remaining, "cost")
        first_read, *later_reads = (timed(read) for _ in range(4))
        [alone], waited = _first_calls(url, store, 1)
        # A window of another period has to be added up afresh.
        store.define_plan("pro", {"cost": [MONTHLY, Limit(PLENTY // 2, per="day")]})
        together, waited_for_all = _first_calls(url, store, WORKERS)
        if read() != PLENTY // 2 - count * COST - 1 - WORKERS:
            raise RuntimeError("the new window has the wrong sum")
    return {
        "the first call": f"{milliseconds(alone.seconds)}, {alone.megabytes:.0f} MB more",
        f"the first calls of {WORKERS} workers at once": (
            f"done in {milliseconds(max(each.seconds for each in together))}, "
            f"with {milliseconds(sum(each.cpu_seconds for each in together))} of their CPU in all"
        ),
        "a handle's first read before any write": milliseconds(first_read),
        "its later reads": milliseconds(median(later_reads)),
        "a sibling's longest wait": milliseconds(max(waited, waited_for_all)),
    }


def new_window(lab: Lab) -> Iterator[Row]:
    """A plan gains a weekly limit, and a member has very many calls this week."""
    for database, title in DATABASES.items():
        small, large = (_gaining_a_window(lab, database, count) for count in (FEW, MANY))
        for work, result in large.items():
            reference = f"{small[work]} over {FEW}"
            yield f"A new window over {MANY:,} calls: {work}", title, result, reference


def _with_skew(lab: Lab, database: str, count: int) -> str:
    """Calls come 5 seconds apart on each clock, so the slow worker's bucket is always new."""
    clock = Clock(WEDNESDAY + timedelta(days=1))
    with (
        _tree_with_calls(lab, database, count) as (url, _),
        BudgetStore(url, clock=clock) as right,
        BudgetStore(url, clock=lambda: clock() - timedelta(seconds=2)) as slow,
    ):
        right.budget(MEMBER).set_limits({"cost": Limit(PLENTY, rolling=timedelta(seconds=60))})
        times = []
        for _ in range(31):
            clock.advance(5)
            right.budget(MEMBER).consume({"cost": 1})
            # The read has it learn of the other's call, as any stale write would.
            seconds = timed(partial(slow.budget(MEMBER).remaining, "cost"))
            times.append(seconds + timed(partial(slow.budget(MEMBER).consume, {"cost": 1})))
    del times[0]  # the first call connects
    return f"{milliseconds(median(times))}, at most {milliseconds(max(times))}"


def skewed_clocks(lab: Lab) -> Iterator[Row]:
    """A rolling limit of 60 s, and a worker whose clock is 2 s behind."""
    work = f"A read and a call 2 s behind under a rolling limit, with {MANY:,} old holds"
    for database, title in DATABASES.items():
        small, large = (_with_skew(lab, database, count) for count in (FEW, MANY))
        yield work, title, large, f"{small} with {FEW}"
