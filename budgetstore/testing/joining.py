"""Running a whole store inside a test's transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from budgetstore.api.store import AsyncBudgetStore, BudgetStore


@contextmanager
def joined(store: "BudgetStore | AsyncBudgetStore", connection: object) -> Iterator[None]:
    """Send every call of a store, its budgets and its holds through a connection or session.

    Unlike `using`, this also covers existing budgets and holds, and allows `spend`. Nothing is
    committed, so a rollback undoes every call. Use a plain `with` for an async store too.
    """
    from budgetstore.api.joining import borrower

    database = store._executor.context.database
    outer, database.stand_in = database.stand_in, borrower(connection, store._executor)
    try:
        yield
    finally:
        database.stand_in = outer
