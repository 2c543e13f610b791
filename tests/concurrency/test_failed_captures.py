"""What leaving a `with` does after a capture or a release that could not be written."""

from contextlib import contextmanager

import pytest
from sqlalchemy.orm import Session

from budgetstore import BudgetStore, BusyError


@pytest.fixture
def impatient(budget_url):
    with BudgetStore(budget_url, lock_timeout=0.02) as store:
        store.create_budget("acme", limits={"cost": 100})
        yield store


@contextmanager
def locked_out(store):
    with Session(store.engine) as session, pytest.raises(BusyError):
        store.using(session).budget("acme").consume({"cost": 1})
        yield


def test_a_handle_whose_capture_failed_leaves_anothers_call_alone(impatient):
    first = impatient.budget("acme").spend({"cost": 50})
    with impatient.attach(first.id) as second, locked_out(impatient):
        second.capture()
    first.commit({"cost": 12})
    assert impatient.budget("acme").remaining("cost") == 88


def test_a_hold_that_nobody_captured_is_released(impatient):
    with impatient.budget("acme").reserve({"cost": 50}) as hold, locked_out(impatient):
        hold.capture()
    assert impatient.hold(hold.id).disposition == "released"


def test_a_failed_release_does_not_refund_a_call_made_after_it(impatient):
    with impatient.budget("acme").reserve({"cost": 50}) as hold:
        with locked_out(impatient):
            hold.release()
        hold.capture()
    assert impatient.hold(hold.id).realized == {"cost": 50}
