"""How to settle a cost that is above its hold. Stored holds and leases share these rules."""

from typing import Literal, NamedTuple, get_args

from budgetstore.errors import BudgetOverflowError, ReservationExceededError, UnknownResourceError
from budgetstore.rules.core.lifecycle import first_excess, nonzero
from budgetstore.rules.core.state import COST, Quantities
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.units import Resources

Overage = Literal["raise", "charge", "waive"]
OVERAGES = get_args(Overage)


class Settlement(NamedTuple):
    """The three amounts of a settlement. For each resource, `charged` <= `counted` <= `used`."""

    used: Quantities  # what the event records as spent
    counted: Quantities  # what counts against limits; the part above `charged` is owed
    charged: Quantities  # what is consumed, as far as the limits have room
    fault: UnknownResourceError | BudgetOverflowError | None = None  # what is wrong with the actual

    @classmethod
    def of(cls, amounts: Quantities) -> "Settlement":
        """A settlement with no overage, in which all three amounts are the same."""
        return cls(amounts, amounts, amounts)


def judge(actual: Quantities, held: Quantities, overage: str) -> Settlement:
    """Split an actual by the `overage` policy. An unknown name or overflow charges the whole hold.

    Even then, valid amounts above the hold still count, so one misspelt name cannot hide them.
    """
    fault: UnknownResourceError | BudgetOverflowError | None = None
    if unknown := actual.keys() - held.keys():
        fault = UnknownResourceError(min(unknown))
    elif too_large := first_excess(actual, dict.fromkeys(actual, MAX_AMOUNT)):
        fault = BudgetOverflowError(too_large)
    elif overage == "charge":
        return Settlement.of(actual)
    if fault:
        usable = {name: n for name, n in actual.items() if n <= MAX_AMOUNT}
        actual = nonzero({name: max(n, usable.get(name, 0)) for name, n in held.items()})
    charged = {name: min(n, held[name]) for name, n in actual.items()}
    return Settlement(actual, charged if overage == "waive" else actual, charged, fault)


def exceeded(
    actual: Quantities,
    held: Quantities,
    unaccounted: Quantities,
    owed: Quantities,
    units: Resources,
) -> ReservationExceededError:
    name = first_excess(actual, held) or COST
    return ReservationExceededError(
        name, held[name], actual[name], unaccounted[name], owed.get(name, 0), units.of(name)
    )
