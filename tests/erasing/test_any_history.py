"""Histories that were not written with `erase` in mind."""

from contextlib import closing

from budgetstore import BudgetStore
from tests.erasing.person import amounts
from tests.model.calls import ORG, OTHER, PATHS
from tests.model.workload import Workload
from tests.operations.history import exported
from tests.released.history import NOW
from tests.released.loading import load_dump


def erase_each(store, paths):
    for hold in store.holds(disposition="open"):
        if hold.budget:
            store.attach(hold.hold_id).commit_all()
    events, usages = amounts(store.events()), store.usages()
    for path in paths:
        store.budget(path).erase(request_id="ticket")
        assert store.verify().problems == []
    assert (amounts(store.events()), store.usages(), store.budgets()) == (events, usages, [])


def test_a_random_history(budget_url):
    with closing(Workload(budget_url)) as workload:
        workload.run(0, 100)
        erase_each(workload.store, [PATHS[1], OTHER, ORG])
        assert [path for path in PATHS if f'"{path}"' in exported(workload.store)] == []


def test_what_the_release_stored(empty_url, budget_clock):
    budget_clock.set(NOW)
    load_dump(empty_url)
    with BudgetStore(empty_url, clock=budget_clock) as store:
        store.migrate()
        erase_each(store, [root.path for root in store.budgets()])
        assert "acme" not in exported(store)
