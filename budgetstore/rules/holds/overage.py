"""An actual above its hold, judged alike for a stored hold and for a lease's inner one."""

from typing import Literal, NamedTuple, get_args

from budgetstore.errors import BudgetOverflowError, ReservationExceededError, UnknownResourceError
from budgetstore.rules.core.lifecycle import first_excess, nonzero
from budgetstore.rules.core.state import COST, Quantities
from budgetstore.values.checks import MAX_AMOUNT

Overage = Literal["raise", "charge", "waive"]
OVERAGES = get_args(Overage)


class Settlement(NamedTuple):
    """For each resource, `charged` <= `counted` <= `used`."""

    used: Quantities  # goes on record
    counted: Quantities  # counts against the limits: what is not charged of this is owed
    charged: Quantities  # is consumed, as far as there is room
    fault: UnknownResourceError | BudgetOverflowError | None = None  # why the actual is not trusted

    @classmethod
    def of(cls, amounts: Quantities) -> "Settlement":
        """With no overage, the three are the same."""
        return cls(amounts, amounts, amounts)


def judge(actual: Quantities, held: Quantities, overage: str) -> Settlement:
    """An actual that cannot be trusted charges the whole hold.

    Its usable figures still count where they pass the hold, or one misspelt name would hide them.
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
    actual: Quantities, held: Quantities, unaccounted: Quantities, owed: Quantities
) -> ReservationExceededError:
    name = first_excess(actual, held) or COST
    return ReservationExceededError(
        name, held[name], actual[name], unaccounted[name], owed.get(name, 0)
    )
