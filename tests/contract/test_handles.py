"""Hold handles: what `commit`, `report`, `release` and leaving `with` charge."""

import gc
from asyncio import CancelledError
from contextlib import contextmanager, nullcontext

import pytest
from sqlalchemy import event

from budgetstore import (
    BudgetStore,
    BusyError,
    ConflictError,
    InvalidInputError,
    InvariantError,
    ReservationExceededError,
)
from tests.contract.helpers import (
    FREE,
    GRANT,
    authorized,
    expect,
    kinds,
    nothing_written,
    raises,
    usage,
    used,
)


def test_spend_authorizes_and_captures_and_commit_frees_the_rest(store):
    with store.spend(GRANT, "r") as hold:
        expect(store.hold(hold.id), captured=True, remaining=50)
        assert hold.commit(12).usage.realized == 12
    assert kinds(store) == ["authorize", "capture", "reconcile"]
    assert usage(store) == (1, 0, 12)


def test_any_unsettled_exit_charges_a_captured_hold_and_releases_another(store, org):
    def dispatched():
        hold = org.reserve({"cost": 1})
        hold.capture()
        return hold

    for n, failure in enumerate([None, ValueError, CancelledError, KeyboardInterrupt]):
        for hold, disposition in [
            (store.spend(GRANT, f"spend{n}", exposure=1), "reconciled"),
            (store.attach(authorized(store, f"authorize{n}")), "reversed"),
            (org.spend({"cost": 1}), "reconciled"),
            (org.reserve({"cost": 1}), "released"),
            (dispatched(), "reconciled"),
        ]:
            with pytest.raises(failure) if failure else nullcontext(), hold:
                if failure:
                    raise failure
            assert store.hold(hold.id).disposition == disposition
    assert (usage(store), used(org)) == ((4, 0, 4), (8, 0))


def test_a_cancelled_stream_is_charged_what_is_known_of_it(store):
    for actual, charged in [(12, 12), (0, 0), (None, 50)]:
        with pytest.raises(CancelledError), store.spend(GRANT, f"r{actual}") as hold:
            if actual is not None:
                hold.commit(actual)
            raise CancelledError
        assert store.hold(hold.id).realized == charged


def test_report_writes_nothing_and_exit_commits_the_last_one(store, org):
    with pytest.raises(KeyError), org.reserve({"cost": 50}) as hold:
        with nothing_written(store):
            hold.report({"cost": 5})
            hold.report({"cost": 9})
        raise KeyError
    assert used(org) == (9, 0)


def test_commit_captures_if_needed_and_commit_all_charges_everything(store, org):
    hold = org.reserve({"cost": 5, "tokens": 7})
    hold.commit_all()
    assert kinds(store, hold_id=hold.id) == ["authorize", "capture", "reconcile"]
    assert store.hold(hold.id).realized == {"cost": 5, "tokens": 7}
    assert hold.commit({"tokens": 7, "cost": 5}).replayed


def test_the_same_actual_replays_and_another_conflicts(store):
    with store.spend(GRANT, "r") as hold:
        hold.commit(12)
        assert hold.commit(12).replayed
        for call in (lambda: hold.commit(13), hold.commit_all):
            with raises(ConflictError):
                call()
        with raises(InvariantError):
            hold.release()
    assert usage(store) == (1, 0, 12)


def test_an_unusable_figure_charges_in_full(store, org):
    for method in ("commit", "report"):
        for actual in (None, {"cost": -1}, {"cost": 1.0}, 1):
            with raises(InvalidInputError), org.reserve({"cost": 5}) as hold:
                getattr(hold, method)(actual)
            assert store.hold(hold.id).realized == {"cost": 5}


def test_an_unusable_figure_can_be_put_right_before_exit(org):
    with org.reserve({"cost": 50}) as hold:
        with raises(InvalidInputError):
            hold.commit(12)
        hold.commit({"cost": 12})
    assert used(org) == (12, 0)


@contextmanager
def locked(url):
    with BudgetStore(url) as other, other.engine.connect() as connection:
        other.using(connection).budget("org").consume({"cost": 1})
        yield


def test_exit_repeats_a_commit_that_found_the_database_busy(org, open_store, budget_url):
    hold_id = org.reserve({"cost": 50}).id
    with open_store(lock_timeout=0.05).attach(hold_id) as hold:  # noqa: SIM117
        with locked(budget_url), raises(BusyError, hold_id=hold_id, actual={"cost": 12}):
            hold.commit({"cost": 12})
    assert used(org) == (12, 0)


def test_a_failed_exit_leaves_the_hold_open_and_the_bodys_error_on_top(org, open_store, budget_url):
    hold_id = org.reserve({"cost": 50}).id
    hold = open_store(lock_timeout=0.05).attach(hold_id)
    with locked(budget_url):
        with raises(BusyError, hold_id=hold_id, actual={"cost": 12}), hold:
            hold.report({"cost": 12})
        with pytest.raises(KeyError) as caught, hold:
            raise KeyError
        assert used(org) == (0, 50)  # once the lock is free, the store settles it in the background
    assert "BusyError" in caught.value.__notes__[0]


def test_an_overage_found_at_exit_is_raised_unless_the_body_failed(store):
    with raises(ReservationExceededError), store.spend(GRANT, "a") as hold:
        hold.report(60)
    with raises(KeyError), store.spend(GRANT, "b", exposure=40) as hold:
        hold.report(60)
        raise KeyError
    assert usage(store) == (2, 0, 90)


def test_release_gives_back_everything_and_the_slot(store):
    for hold, last in [
        (store.spend(GRANT, "closed by capture", exposure=0), "cancel_before_dispatch"),
        (store.attach(authorized(store, "authorized")), "reverse"),
        (store.spend(GRANT, "captured"), "cancel_before_dispatch"),
    ]:
        with hold:
            hold.release()
            assert hold.release().replayed
        assert kinds(store, hold_id=hold.id)[-1] == last
        with raises(InvariantError):
            hold.commit(1)
    assert usage(store) == (0, 0, 0)


def test_commit_of_zero_and_exit_do_nothing_on_a_hold_that_capture_closed(store):
    first, second = store.spend(FREE, "a"), store.spend(FREE, "b")
    with nothing_written(store), first, second:
        assert first.commit(0)
    assert usage(store, FREE) == (2, 0, 0)


def test_another_process_attaches_and_settles(org, open_store):
    with org.reserve({"cost": 50}) as hold:
        open_store().attach(hold.id).commit({"cost": 12})
    assert used(org) == (12, 0)


def test_a_settled_handle_cannot_be_entered_again(store):
    with store.spend(GRANT, "r") as hold:
        pass
    with raises(InvariantError, hold_id=hold.id), hold:
        pytest.fail("nothing covers this body")


def test_a_dropped_handle_keeps_its_capacity_and_runs_no_statement(store, org):
    hold = org.reserve({"cost": 50})
    statements = []
    engine = getattr(store.engine, "sync_engine", store.engine)
    event.listen(engine, "before_cursor_execute", lambda *call: statements.append(call))
    del hold
    gc.collect(1)
    assert not statements
    assert used(org) == (0, 50)
    assert statements
