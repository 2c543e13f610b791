"""Claiming the database for one serving owner, and letting it go."""

from budgetstore.errors import FencedError
from budgetstore.rules.core.state import Fence
from budgetstore.storage.queries import journal_state
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import checks, ids
from budgetstore.values.grants import DEFAULT_AUTHORITY, Authority
from budgetstore.work.executor import Executor
from budgetstore.work.identity import require_schema

_STALLS_EVERYONE = "it would stall every other caller until you commit"


def _locked_fence(tx: Transaction) -> Fence:
    """While this waits it stalls every other call, which is why it is never patient."""
    tx.repository.lock_fence(tx)
    fence = tx.repository.fence(tx)
    require_schema(fence)
    return fence


def claim(executor: Executor, owner_id: str, *, force: bool) -> Authority:
    executor.require_unjoined("claim", _STALLS_EVERYONE)
    checks.instance("force", force, bool)
    identity, lease_id = executor.context.identity, ids.fresh()
    identity.claim_ids.add(lease_id)

    def take(tx: Transaction) -> Fence:
        fence = _locked_fence(tx)
        if fence.lease_id == lease_id:  # an earlier attempt's commit landed after all
            return fence
        if fence.owner_id is not None and not force:
            raise FencedError(fence.owner_id, fence.epoch)
        epoch = max(fence.epoch, identity.configured.epoch) + 1
        return journal_state.change_fence(
            tx, fence, owner_id=owner_id, lease_id=lease_id, epoch=epoch
        )

    return identity.check_fence(executor.transact_unfenced(Intent.WRITE, take, patient=False))


def unclaim(executor: Executor) -> None:
    executor.require_unjoined("unclaim", _STALLS_EVERYONE)
    identity = executor.context.identity

    def lift(tx: Transaction) -> Fence:
        fence = _locked_fence(tx)
        identity.claim_ids.add(identity.check_fence(fence).lease_id)
        if fence.owner_id is None:
            return fence
        through = tx.repository.last_index(tx)
        return journal_state.change_fence(
            tx, fence, owner_id=None, lease_id=None, adoptable_through=through
        )

    fence = executor.transact_unfenced(Intent.WRITE, lift, patient=False)
    if identity.configured.epoch == fence.epoch > DEFAULT_AUTHORITY.epoch:
        identity.configured = DEFAULT_AUTHORITY  # it was given the lease that has just ended
    identity.check_fence(fence)
