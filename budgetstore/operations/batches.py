"""The short transactions in which `prune`, `erase` and the reapers do their work."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.work.executor import Executor

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
COMMITS_IN_BATCHES = "it commits batch by batch so as not to hold many locks for long"


def read(executor: Executor, query: Callable[[Transaction, *Ts], T], *arguments: *Ts) -> T:
    """Run `query(tx, *arguments)` in a transaction that only reads."""
    return executor.transact(Intent.READ, lambda tx, _: query(tx, *arguments))


def write(executor: Executor, change: Callable[[Transaction, *Ts], T], *arguments: *Ts) -> T:
    """Commit `change(tx, *arguments)`. A batch holds many locks, so each lock wait is brief."""
    return executor.transact(Intent.WRITE, lambda tx, _: change(tx, *arguments), patient=False)
