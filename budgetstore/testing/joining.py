"""Running a whole store inside a test's transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from budgetstore.api.store import AsyncBudgetStore, BudgetStore


@contextmanager
def joined(store: "BudgetStore | AsyncBudgetStore", connection: object) -> Iterator[None]:
    """Send every call of a store and its handles through a connection or session.

    Unlike `using`, it reaches handles that exist already and allows `spend`. Nothing is committed,
    so rolling the connection back undoes it all. An async store enters it with a plain `with` too.
    """
    from budgetstore.api.joining import borrower

    executor = store._executor
    database = executor.context.database
    borrow = borrower(connection, database.engine.name, is_async=executor.runtime.is_async)
    outer, database.stand_in = database.stand_in, borrow
    try:
        yield
    finally:
        database.stand_in = outer
