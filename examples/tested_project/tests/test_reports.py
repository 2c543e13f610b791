"""The tests make the same budget and list every report, so any leak between them would show."""

import pytest
from reports import Report, order_report
from sqlalchemy import select

from budgetstore import BudgetExceededError, usd


@pytest.fixture
def acme(store):
    return store.create_budget("acme", limits={"cost": usd(100)})


def test_a_report_can_be_filed_by_hand(session):
    session.add(Report(customer="acme", text="free"))
    session.commit()
    assert session.scalars(select(Report.text)).all() == ["free"]


def test_a_report_is_charged_its_real_cost(session, store, acme):
    order_report(session, store, "acme", lambda: ("all is well", usd(25)))
    assert acme.remaining("cost") == usd(75)
    assert session.scalars(select(Report.text)).all() == ["all is well"]


def test_a_report_that_might_not_fit_is_refused(session, store, acme):
    order_report(session, store, "acme", lambda: ("first", usd(50)))
    with pytest.raises(BudgetExceededError):
        order_report(session, store, "acme", lambda: ("second", usd(1)))
    assert session.scalars(select(Report.text)).all() == ["first"]


def test_a_timeout_is_charged_in_full(session, store, acme):
    def time_out():
        raise TimeoutError

    with pytest.raises(TimeoutError):
        order_report(session, store, "acme", time_out)
    assert acme.remaining("cost") == usd(40)
    assert session.scalars(select(Report.text)).all() == []
