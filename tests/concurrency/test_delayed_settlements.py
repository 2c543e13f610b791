"""A settlement that cannot be written is raised, and then written by the store itself."""

import pytest

from budgetstore import AsyncBudgetStore, BudgetStore, BusyError
from tests.concurrency.observing import locked
from tests.concurrency.racing import counters
from tests.support.waiting import until, wait_until


@pytest.fixture
def impatient(budget_url, org):
    with BudgetStore(budget_url, lock_timeout=0) as store:
        yield store


@pytest.mark.parametrize("ending", ["commit", "report", "release", "nothing"])
def test_leaving_a_with_settles_once_the_lock_is_free(impatient, budget_url, org, ending):
    hold = impatient.budget("org").spend({"cost": 50})
    with locked(budget_url, "org"), pytest.raises(BusyError), hold:
        if ending == "release":
            hold.release()
        elif ending != "nothing":
            getattr(hold, ending)({"cost": 12})
    wait_until(lambda: counters(org)[1] == 0)
    assert counters(org)[0] == {"release": 0, "nothing": 50}.get(ending, 12)


def test_closing_the_store_writes_what_is_still_due(impatient, budget_url, org):
    holds = [impatient.budget("org").spend({"cost": 50}) for _ in range(3)]
    with locked(budget_url, "org"):
        for hold in holds:
            with pytest.raises(BusyError):
                hold.commit({"cost": 12})
    impatient.close()
    assert counters(org) == (36, 0)


def test_what_closing_cannot_write_is_logged_with_its_figure(impatient, budget_url, caplog):
    hold = impatient.budget("org").spend({"cost": 50})
    with locked(budget_url, "org"):
        with pytest.raises(BusyError):
            hold.commit({"cost": 12})
        impatient.close()
    assert hold.id in caplog.text and "{'cost': 12}" in caplog.text


@pytest.mark.anyio
async def test_an_async_store_settles_in_the_background_too(budget_url, org):
    async with AsyncBudgetStore(budget_url, lock_timeout=0) as store:
        hold = await store.budget("org").spend({"cost": 50})
        with locked(budget_url, "org"), pytest.raises(BusyError):
            async with hold:
                hold.report({"cost": 12})
        await until(lambda: counters(org) == (12, 0))
