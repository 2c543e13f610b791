"""Every kind of limit, credits and plans together, against the model.

For a longer hunt: BUDGETSTORE_TEST_SEEDS=0:500 pytest tests/model -k "seeded or customers"
"""

import asyncio
from contextlib import ExitStack, contextmanager
from functools import partial
from io import StringIO

import pytest

from budgetstore import AsyncBudgetStore, BudgetStore
from budgetstore.testing import Clock
from tests.contract.driving import Driven
from tests.model.product import CALLS, Product
from tests.model.traffic import USUAL
from tests.support.seeds import seeds
from tests.support.ways import way_in


class Handles:
    """One reader and two writers, on an application's own engines."""

    def __init__(self, stack, is_async=False, joined=False):
        self.stack, self.is_async, self.joined, self.clock = stack, is_async, joined, Clock()
        self.runner = stack.enter_context(asyncio.Runner(loop_factory=asyncio.new_event_loop))

    def on(self, url):
        writers = [partial(self._writing, self._open(url, self.is_async)) for _ in range(2)]
        return self._open(url, is_async=False), writers

    def _open(self, url, is_async):
        engine = way_in(url, "engine", is_async=is_async)
        kind = AsyncBudgetStore if is_async else BudgetStore
        store = kind(engine, clock=self.clock, default_ttl=None)
        store = Driven(store, self.runner) if is_async else store
        self.stack.callback(store.engine.dispose)
        return self.stack.enter_context(store)

    @contextmanager
    def _writing(self, store, commit=True):
        if commit and not self.joined:
            yield store
            return
        with store.engine.connect() as connection:
            yield store.using(connection)
            connection.commit() if commit else connection.rollback()


@pytest.mark.parametrize("seed", seeds(3))
def test_a_seeded_product_does_what_its_model_does(budgetstore_db, budget_url, lend, seed):
    with ExitStack() as stack:
        handles, export = Handles(stack), StringIO()
        product = Product(seed, handles.clock, *handles.on(budget_url))
        product.launch()
        product.run(150)
        product.compare_all()

        product.reader.export_to(export)
        product.reader, product.writers = handles.on(stack.enter_context(lend(budgetstore_db)))
        product.reader.import_from(StringIO(export.getvalue()))
        product.compare_all()
        product.run(80)
        product.compare_all()


@pytest.mark.parametrize(("is_async", "joined"), [(True, False), (False, True), (True, True)])
def test_every_call_does_the_same_joined_and_async(budget_url, is_async, joined):
    with ExitStack() as stack:
        handles = Handles(stack, is_async, joined)
        product = Product(2, handles.clock, *handles.on(budget_url))
        product.traffic.keys = [*USUAL]
        if joined:
            product.traffic.admissions.remove("spend")  # a rollback would erase a paid call
        product.launch()
        for _ in range(20):
            if (+product.done).keys() != CALLS.keys():  # each has to succeed at least once
                product.run(40)
        product.compare_all()
    assert (+product.done).keys() == CALLS.keys()
    budgets = product.model.budgets.values()
    assert {key for budget in budgets for _, terms in budget.history for key in terms} == {*USUAL}
