"""Changes to the fence: claiming the database, ending that claim, and storing definitions."""

from collections.abc import Callable
from typing import TypeVar

from budgetstore.errors import FencedError
from budgetstore.rules.core.state import Fence
from budgetstore.storage.queries.fence import change_fence, lock_row
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import checks, ids
from budgetstore.values.grants import DEFAULT_AUTHORITY, Authority
from budgetstore.work.executor import Executor
from budgetstore.work.identity import require_schema

T = TypeVar("T")
_STALLS_EVERYONE = "it would stall every other caller until you commit"


def _lock(tx: Transaction) -> Fence:
    """Lock and read the fence. Every call stalls while this waits, so callers wait only briefly."""
    tx.repository.lock_fence(tx)
    fence = tx.repository.fence(tx)
    require_schema(fence)
    return fence


def change(
    executor: Executor, write: Callable[[Transaction, Fence], T], *, pause_calls: bool = False
) -> T:
    """Commit `write`, which must be idempotent. It runs with the fence's row, or table, locked."""

    def locked(tx: Transaction) -> T:
        fence = _lock(tx) if pause_calls else lock_row(tx)
        executor.context.identity.check_fence(fence)
        return write(tx, fence)

    stalls_calls = pause_calls or executor.context.database.repository.plan_changes_pause_calls
    return executor.transact_unfenced(Intent.WRITE, locked, patient=not stalls_calls)


def claim(executor: Executor, owner_id: str, *, force: bool) -> Authority:
    executor.require_unjoined("claim", _STALLS_EVERYONE)
    checks.instance("force", force, bool)
    identity, lease_id = executor.context.identity, ids.fresh()
    identity.claim_ids.add(lease_id)

    def take(tx: Transaction) -> Fence:
        fence = _lock(tx)
        if fence.lease_id == lease_id:  # this is a retry, and the lost commit had landed
            return fence
        if fence.owner_id is not None and not force:
            raise FencedError(fence.owner_id, fence.epoch)
        epoch = max(fence.epoch, identity.configured.epoch) + 1
        return change_fence(tx, fence, owner_id=owner_id, lease_id=lease_id, epoch=epoch)

    return identity.check_fence(executor.transact_unfenced(Intent.WRITE, take, patient=False))


def unclaim(executor: Executor) -> None:
    executor.require_unjoined("unclaim", _STALLS_EVERYONE)
    identity = executor.context.identity

    def lift(tx: Transaction, fence: Fence) -> Fence:
        identity.claim_ids.add(identity.check_fence(fence).lease_id)
        if fence.owner_id is None:
            return fence
        through = tx.repository.last_index(tx)
        return change_fence(tx, fence, owner_id=None, lease_id=None, adoptable_through=through)

    fence = change(executor, lift, pause_calls=True)
    if identity.configured.epoch == fence.epoch > DEFAULT_AUTHORITY.epoch:
        # This handle was configured with the claim that has just ended.
        identity.configured = DEFAULT_AUTHORITY
    identity.check_fence(fence)
