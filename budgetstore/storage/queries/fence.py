"""Changing the fence: the one row that every call checks before it writes."""

from secrets import randbits
from typing import Any

from msgspec.structs import replace

from budgetstore.rules.core.state import Fence
from budgetstore.storage.rows import conversions
from budgetstore.storage.transaction import Transaction


def lock_row(tx: Transaction) -> Fence:
    """Lock the fence's row, so that only one process changes it at a time. Calls carry on."""
    if tx.repository.plan_changes_pause_calls:
        tx.repository.lock_fence(tx)
    table = tx.repository.tables.fence
    row = tx.connection.execute(table.select().where(table.c.id == 1).with_for_update()).one()
    return conversions.FENCE.state(table.record(row))


def change_fence(tx: Transaction, fence: Fence, **changes: Any) -> Fence:
    """Update the locked fence. Its new generation fails every write that was decided earlier."""
    # The step is random, so that two schemas, or a backup, with other plans never share a number.
    changes["generation"] = fence.generation + 1 + randbits(32)
    tx.connection.execute(tx.repository.tables.fence.clause.update().values(changes))
    return replace(fence, **changes)
