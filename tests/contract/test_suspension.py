from budgetstore import (
    BudgetCancelledError,
    BudgetSuspendedError,
    ConflictError,
    Consume,
    Resume,
    Suspend,
)
from tests.contract.helpers import GRANT, nothing_written, raises, used


def test_suspension_stops_new_work_below_and_lets_holds_settle(store, open_store, org):
    team = org.child("team")
    hold = team.reserve({"cost": 10})
    open_store().budget("org").suspend("unpaid")
    with nothing_written(store):
        for call in (
            lambda: team.consume({"cost": 1}),
            lambda: hold.grow({"cost": 1}),
            lambda: store.authorize(GRANT, "r", budget=team),
        ):
            with raises(BudgetSuspendedError, scope="org", reason="unpaid"):
                call()
    hold.commit({"cost": 4})
    org.top_up("cost", 5, request_id="paid")
    team.resume()
    assert team.snapshot().suspended
    org.resume()
    team.consume({"cost": 101})
    assert (used(org), team.snapshot().suspended) == ((105, 0), False)


def test_both_are_safe_to_repeat(store, org):
    org.suspend(event_id="hook-1")
    with nothing_written(store):
        org.suspend()
    org.resume()
    with nothing_written(store):
        org.resume()
        assert org.suspend(event_id="hook-1").replayed
        with raises(ConflictError):
            org.resume(event_id="hook-1")
    assert not org.snapshot().suspended


def test_cancellation_outranks_it_and_is_not_resumed(store, org):
    spend = Consume("org", {"cost": 1})
    _, stopped, _, admitted = store.apply([Suspend("org"), spend, Resume("org"), spend])
    assert (type(stopped), stopped.reason, admitted.allowed) == (BudgetSuspendedError, None, True)
    org.suspend()
    org.cancel()
    for _ in range(2):
        with raises(BudgetCancelledError):
            org.consume({"cost": 1})
        org.resume()
