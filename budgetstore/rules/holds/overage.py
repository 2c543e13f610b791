"""An actual above its hold, judged alike for a stored hold and for a lease's inner one."""

from budgetstore.errors import BudgetOverflowError, ReservationExceededError, UnknownResourceError
from budgetstore.rules.core.lifecycle import first_excess
from budgetstore.rules.core.state import COST, Quantities
from budgetstore.values.checks import MAX_AMOUNT


def chargeable(actual: Quantities, held: Quantities, overage: str) -> Quantities:
    """Raises for an actual that cannot be trusted, and then all that is held is to be charged."""
    if unknown := actual.keys() - held.keys():
        raise UnknownResourceError(min(unknown))
    if too_large := first_excess(actual, dict.fromkeys(actual, MAX_AMOUNT)):
        raise BudgetOverflowError(too_large)
    if overage == "charge":
        return actual
    return {name: min(n, held[name]) for name, n in actual.items()}


def exceeded(
    actual: Quantities, held: Quantities, unaccounted: Quantities
) -> ReservationExceededError:
    name = first_excess(actual, held) or COST
    return ReservationExceededError(name, held[name], actual[name], unaccounted[name])
