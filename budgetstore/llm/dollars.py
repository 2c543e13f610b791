"""Defining `cost` as nano-dollars at the first model call, so that it is shown in dollars."""

import logging
from time import monotonic
from weakref import WeakKeyDictionary

from budgetstore import AsyncBudget, AsyncBudgetStore, Budget, BudgetStore, BusyError, StorageError
from budgetstore.llm.running import answer
from budgetstore.rules.holds.fitting import NANO_DOLLARS

logger = logging.getLogger("budgetstore")
RETRY_AFTER = 3_600  # seconds
_failed_at: WeakKeyDictionary[object, float] = WeakKeyDictionary()  # by engine


def _store_of(budget: Budget | AsyncBudget) -> BudgetStore | AsyncBudgetStore:
    return BudgetStore.of(budget) if isinstance(budget, Budget) else AsyncBudgetStore.of(budget)


def may_define(budget: Budget | AsyncBudget) -> bool:
    failed_at = _failed_at.get(_store_of(budget).engine) if _failed_at else None
    return failed_at is None or monotonic() > failed_at + RETRY_AFTER


async def define(budget: Budget | AsyncBudget) -> None:
    """Define `cost` if nobody has. A role that may only spend cannot, and its calls go on."""
    store, unit = _store_of(budget), NANO_DOLLARS
    try:
        await answer(
            store.define_resource(
                "cost", currency=unit.currency, decimals=unit.decimals, if_exists="keep"
            )
        )
    except (StorageError, BusyError) as error:
        _failed_at[store.engine] = monotonic()
        logger.warning("'cost' could not be defined, so it is not shown in dollars: %s", error)
