"""The same calls give the same answers, errors and order on SQLite and PostgreSQL."""

from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta

import pytest

from budgetstore import BudgetStore, BudgetStoreError, Event, Grant, Hold
from budgetstore.testing import Clock
from tests.model.calls import GRANTS, PATHS, RESOURCES, moment
from tests.model.workload import START, Workload

pytestmark = pytest.mark.budgetstore_db("postgresql")

NAMES = [
    *["a", "A", "a ", " a", "a\t", "a\n", "_", "%", "a%", "a:b", "a%3Ab", "a#2", "10", "9", "null"],
    *["é", "e\u0301", "ß", "ss", "İ", "ı", "\uffff", "\U00010000", "\u202e", "\x01", "\x7f"],  # noqa: RUF001
    *["'", '"', "\\", "\\u0000", "{}", "$1", "%(a)s", "?", "\U0001f4b8" * 255],
    *["", "a\0", "\ud800", "a/b", "x" * 5_000],
]
AMOUNTS = [1, 2**31, 2**53 + 1, 2**63 - 1, 2**63, -1, True, 1.0]


def plain(result):
    if isinstance(result, BudgetStoreError):
        return type(result), str(result), vars(result)
    return result.id if isinstance(result, Hold) else result


def attempt(call, *arguments, **options):
    try:
        return plain(call(*arguments, **options))
    except BudgetStoreError as error:
        return plain(error)


def keyless(result):
    """An event's key has a random part."""
    if isinstance(result, list | tuple):
        return [*map(keyless, result)]
    return replace(result, key="") if isinstance(result, Event) else result


def assert_same_on_both(lend, transcript):
    with lend("sqlite") as first, lend("postgresql") as second:
        for on_sqlite, on_postgresql in zip(transcript(first), transcript(second), strict=True):
            assert keyless(on_sqlite) == keyless(on_postgresql)


@pytest.mark.parametrize("seed", range(3))
def test_a_seeded_history_reads_the_same(lend, seed):
    def transcript(url):
        with closing(Workload(url)) as workload:
            workload.run(seed, 200)
            store = workload.store
            yield from map(plain, workload.results)
            yield from (*store.events(), *store.holds(), *store.usages(), *store.follow().events)
            for grant in GRANTS:
                yield store.events(grant=grant, allowed=True), store.holds(grant=grant, limit=3)
            for budget in map(store.budget, PATHS):
                yield budget.snapshot(), store.holds(budget=budget), store.events(budget=budget)
                yield [budget.history(resource) for resource in RESOURCES]

    assert_same_on_both(lend, transcript)


def test_awkward_names_and_amounts_read_the_same(lend):
    def transcript(url):
        with BudgetStore(url, clock=Clock(moment(START))) as store:
            root = store.create_budget("root")
            for name in NAMES:
                with suppress(BudgetStoreError):
                    yield store.authorize(Grant(name), name, exposure=1, ttl=timedelta(days=1))
                    store.create_budget(name)
                yield attempt(lambda name=name: root.child(name, limits={name: 1}).path)
                for request_id in (name, "again"):
                    yield attempt(
                        lambda name=name, request_id=request_id: store.budget(
                            f"root/{name}"
                        ).consume({name: 1}, request_id=request_id)
                    )
                yield attempt(store.holds, budget=f"root/{name}")
                yield attempt(store.events, capability_id=name)
                yield attempt(store.hold, name)
            for number, amount in enumerate(AMOUNTS):
                yield attempt(store.authorize, Grant("big"), str(number), exposure=amount)
                yield attempt(root.consume, {f"r{number}": amount}, request_id=str(number))
            for page in (store.budgets, root.children):
                names = [budget.name for budget in page()]
                assert names == sorted(names)
                yield [[each.name for each in page(after=name, limit=2)] for name in names]
            usages = store.usages()
            assert usages == sorted(usages, key=lambda usage: usage.capability_id)
            yield [store.usages(after=usage, limit=2) for usage in usages]
            yield list(root.snapshot().resources.items())
            yield from store.events()
            assert store.verify().problems == []

    assert_same_on_both(lend, transcript)
