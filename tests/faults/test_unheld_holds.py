"""A `spend` that landed, though all that its caller got was OutcomeUnknownError."""

import asyncio
import pickle
from operator import attrgetter

import pytest

from budgetstore import (
    AsyncBudgetStore,
    BudgetStore,
    Consume,
    DuplicateRequestError,
    OutcomeUnknownError,
    Reserve,
    Spend,
)
from tests.support.proxy import CommitProxy
from tests.support.waiting import until, wait_until

pytestmark = pytest.mark.budgetstore_db("postgresql")
COST = {"cost": 60}


@pytest.fixture
def acme(budget_store):
    return budget_store.create_budget("acme", limits={"cost": 100})


@pytest.fixture
def proxy(budget_url, acme):
    with CommitProxy(budget_url) as proxy:
        yield proxy


@pytest.fixture
def store(proxy):
    with BudgetStore(proxy.url, lock_timeout=0.1) as store:
        store.budget("acme").spend({"cost": 1}).release()  # so that the next is one guarded write
        yield store


def unanswered(proxy, call, mode="after", **options):
    proxy.arm(mode, then_refuse=True)
    with pytest.raises(OutcomeUnknownError) as caught:
        call(COST, **options)
    return caught.value


@pytest.mark.parametrize("call", ["spend", "reserve"])
def test_a_hold_whose_id_nobody_knows_is_given_back(store, proxy, acme, call):
    error = unanswered(proxy, getattr(store.budget("acme"), call))
    assert "unknown" in f"{error} {error!r}"
    assert acme.remaining("cost") == 40
    proxy.restore()
    wait_until(lambda: acme.remaining("cost") == 100)


def test_an_async_store_gives_it_back_too(proxy, acme):
    async def main():
        async with AsyncBudgetStore(proxy.url, lock_timeout=0.1) as store:
            await store.check()
            proxy.arm("after", then_refuse=True)
            with pytest.raises(OutcomeUnknownError):
                await store.budget("acme").spend(COST)
            assert acme.remaining("cost") == 40
            proxy.restore()
            await until(lambda: acme.remaining("cost") == 100)

    asyncio.run(main())


def test_a_write_that_is_still_on_its_way_is_stopped(store, proxy, acme):
    unanswered(proxy, store.budget("acme").spend, "delayed")
    proxy.restore()
    store.close()
    proxy.deliver()
    assert acme.remaining("cost") == 100


@pytest.mark.parametrize(
    "look", [str, dir, vars, pickle.dumps, attrgetter("args"), attrgetter("hold_id")]
)
def test_looking_at_the_error_changes_nothing(store, proxy, acme, look):
    look(unanswered(proxy, store.budget("acme").spend))
    proxy.restore()
    store.close()
    assert acme.remaining("cost") == 100


def test_the_error_leads_nobody_to_the_hold_that_is_going_back(store, proxy, acme):
    error = unanswered(proxy, store.budget("acme").spend)
    assert (error.event_id, error.request_id, error.hold_id) == (None, None, None)
    assert "budgetstore-" not in repr(error.args) and "given back" in str(error)
    with acme.spend({"cost": 30}, request_id=error.request_id) as hold:
        proxy.restore()
        store.close()
        hold.commit({"cost": 25})
    assert acme.remaining("cost") == 75


def test_a_batch_gives_back_only_the_holds_whose_ids_the_store_made(store, proxy, acme):
    batch = [Spend("acme", {"cost": 10}), Reserve("acme", {"cost": 20})]
    batch += [Spend("acme", {"cost": 3}, request_id="job"), Consume("acme", {"cost": 4})]
    error = unanswered(proxy, lambda _: store.apply(batch))
    assert (error.hold_id, acme.remaining("cost")) == (None, 63)
    proxy.restore()
    store.close()
    assert acme.remaining("cost") == 93


def test_a_charge_is_repeated_with_the_id_that_the_store_made(store, proxy, acme):
    error = unanswered(proxy, store.budget("acme").consume)
    assert acme.consume(COST, request_id=error.request_id).replayed


def test_a_caller_who_chose_the_id_keeps_the_hold(store, proxy, budget_store, acme):
    unanswered(proxy, store.budget("acme").spend, request_id="job")
    proxy.restore()
    store.close()
    with pytest.raises(DuplicateRequestError) as caught:
        acme.spend(COST, request_id="job")
    budget_store.attach(caught.value.hold_id).commit({"cost": 25})
    assert acme.remaining("cost") == 75
