"""A `spend` that landed, though all that its caller got was OutcomeUnknownError."""

import asyncio
import pickle

import pytest

from budgetstore import (
    AsyncBudgetStore,
    BudgetStore,
    DuplicateRequestError,
    NotFoundError,
    OutcomeUnknownError,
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
    "request_id_of",
    [
        lambda error: error.request_id,
        lambda error: pickle.loads(pickle.dumps(error)).request_id,
        lambda error: type(error)(*error.args).request_id,
    ],
)
def test_a_caller_who_has_read_the_ids_keeps_the_hold(
    store, proxy, budget_store, acme, request_id_of
):
    error = unanswered(proxy, store.budget("acme").spend)
    request_id = request_id_of(error)
    proxy.restore()
    store.close()
    with pytest.raises(DuplicateRequestError):
        acme.spend(COST, request_id=request_id)
    budget_store.attach(error.hold_id).commit({"cost": 25})
    assert acme.remaining("cost") == 75


def test_a_caller_who_chose_the_id_keeps_the_hold(store, proxy, budget_store, acme):
    unanswered(proxy, store.budget("acme").spend, request_id="job")
    proxy.restore()
    store.close()
    with pytest.raises(DuplicateRequestError) as caught:
        acme.spend(COST, request_id="job")
    budget_store.attach(caught.value.hold_id).commit({"cost": 25})
    assert acme.remaining("cost") == 75


def test_ids_that_are_read_too_late_are_of_a_call_that_never_landed(
    store, proxy, budget_store, acme
):
    error = unanswered(proxy, store.budget("acme").spend)
    proxy.restore()
    store.close()
    with pytest.raises(NotFoundError):
        budget_store.attach(error.hold_id)
    with acme.spend(COST, request_id=error.request_id) as hold:
        assert hold.id == error.hold_id
    assert acme.remaining("cost") == 40
