"""What the tests of balances share."""

from budgetstore import (
    Allowance,
)
from tests.contract.helpers import utc

FEBRUARY, MARCH = utc("2030-02-01"), utc("2030-03-01")
MONTHLY = Allowance(100, per="month", rollover=50)


def use(budget, amount):
    return budget.consume({"cost": amount}).hold_id


def lots(budget):
    return [(lot.request_id, lot.remaining) for lot in budget.balance("cost").lots]


def refund(store, hold_id, to):
    return store.correct(hold_id, {"cost": to}, event_id=f"{hold_id} to {to}", reason="refund")


def overrun(budget, held, actual):
    """An empty wallet refuses a `spend` of 0, but not a `reserve` of 0."""
    hold = (budget.spend if held else budget.reserve)({"cost": held})
    hold.commit({"cost": actual}, overage="charge")
    return hold.id


def invoices(budget):
    """Each ended period that had use, oldest first: its month, what it used, and what is billed."""
    periods = reversed(budget.history("cost"))
    return [(each.starts_at.month, each.consumed, each.postpaid) for each in periods]
