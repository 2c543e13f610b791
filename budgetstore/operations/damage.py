"""The errors by which `verify` and import report a record that disagrees with the journal."""

from budgetstore.errors import BudgetStoreError
from budgetstore.storage.rows.tables import Record


class Inconsistent(Exception):
    """The journal contradicts itself, or a record contradicts the journal."""


# What decoding or replaying a damaged record can raise.
DAMAGE = (
    Inconsistent,
    BudgetStoreError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
)


def describe(damage: Exception) -> str:
    if isinstance(damage, Inconsistent | BudgetStoreError):
        return str(damage)
    return f"it is malformed ({type(damage).__name__}: {damage})"


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Inconsistent(problem)


def require_equal(stored: Record, rebuilt: Record) -> None:
    """Raise Inconsistent, naming each field that differs. Versions are random, so are ignored."""
    if stored == rebuilt:
        return
    differences = [
        f"{name} is {stored.get(name)!r} but the journal gives {rebuilt.get(name)!r}"
        for name in stored | rebuilt
        if stored.get(name) != rebuilt.get(name) and name != "version"
    ]
    require(not differences, "; ".join(differences))
