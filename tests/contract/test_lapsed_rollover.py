"""Rollover that a change made lapse still pays for usage from before the change."""

from budgetstore import Allowance
from tests.contract.helpers import utc


def test_each_allowance_that_one_change_cuts_keeps_its_own_rollover(store, clock):
    def allowances(daily, monthly):
        return [Allowance(10, "day", rollover=daily), Allowance(100, "month", rollover=monthly)]

    clock.set(utc("2030-01-31T09:00"))
    acme = store.create_budget("acme", limits={"cost": allowances(7, 60)})
    clock.set(utc("2030-02-01T12:00"))
    acme.set_limits({"cost": allowances(0, 0)})
    # January's 110 pays all but 1: 3 and 40 lapsed at the reset, and 7 and 60 at the change.
    acme.record({"cost": 111}, request_id="late", at=utc("2030-01-31T15:00"))
    assert acme.remaining("cost") == 109
