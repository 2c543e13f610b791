"""Ways of joining that could lose a charge or pass a cap are refused."""

import asyncio

import pytest
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from budgetstore import Grant, TransactionError


@pytest.mark.anyio
async def test_calls_that_overlap_in_one_transaction_cannot_pass_a_cap(async_budget_store):
    store, grant = async_budget_store, Grant("api", max_total_cost=100)
    async with store.engine.begin() as connection:
        joined = store.using(connection)
        calls = (joined.authorize(grant, name, exposure=60) for name in "abc")
        first, *others = await asyncio.gather(*calls, return_exceptions=True)
        assert not await joined.authorize(grant, "d", exposure=60)
    assert first.allowed
    assert [type(other) for other in others] == [TransactionError] * 2
    assert (await store.usage(grant)).exposed == 60
    assert (await store.verify()).ok


def test_a_joined_handle_lasts_through_commits_but_not_past_its_session(budget_store):
    with Session(budget_store.engine) as session:
        acme = budget_store.using(session).create_budget("acme", limits={"cost": 5})
        session.commit()
        acme.consume({"cost": 1})
        session.commit()
    with pytest.raises(TransactionError, match="closed"):
        acme.consume({"cost": 1})
    assert budget_store.budget("acme").consume({"cost": 4})


@pytest.mark.parametrize("ending", ["close", "remove"])
def test_handles_from_a_scoped_session_end_with_its_session(budget_store, ending):
    scoped = scoped_session(sessionmaker(budget_store.engine))
    joined = budget_store.using(scoped)
    acme = joined.create_budget("acme", limits={"cost": 5})
    hold = acme.reserve({"cost": 2})
    scoped.commit()
    getattr(scoped, ending)()
    for call in (hold.commit, acme.consume):
        with pytest.raises(TransactionError, match="closed"):
            call({"cost": 1})
    assert budget_store.attach(hold.id).commit({"cost": 1})

    joined.budget("acme").consume({"cost": 4})  # the joined store itself goes on to the next
    scoped.commit()
    scoped.remove()
    assert budget_store.budget("acme").remaining("cost") == 0


def test_entering_a_joined_hold_says_which_hold_is_left_open(budget_store):
    budget_store.create_budget("acme")
    with Session(budget_store.engine) as session, session.begin():
        hold = budget_store.using(session).budget("acme").reserve({"cost": 1})
        with pytest.raises(TransactionError) as raised, hold:
            pass
    assert budget_store.attach(raised.value.hold_id).release()
