"""Changing the fence: the one row that every call checks before it writes."""

from secrets import randbits
from typing import Any

from msgspec.structs import replace

from budgetstore.rules.core.state import Fence
from budgetstore.storage.transaction import Transaction


def change_fence(tx: Transaction, fence: Fence, **changes: Any) -> Fence:
    """Update the locked fence. Its new generation fails every write that was decided earlier."""
    # The step is random, so that two schemas, or a backup, with other plans never share a number.
    changes["generation"] = fence.generation + 1 + randbits(32)
    tx.connection.execute(tx.repository.tables.fence.clause.update().values(changes))
    return replace(fence, **changes)
