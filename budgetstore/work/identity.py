"""Whether this store may use the database, and under which authority it writes."""

from budgetstore.errors import FencedError, SchemaTooNewError
from budgetstore.models import REVISION
from budgetstore.rules.core.state import Fence
from budgetstore.storage.connections import faults
from budgetstore.values.grants import Authority


def require_schema(fence: Fence) -> None:
    if fence.revision < REVISION:
        raise faults.no_schema()
    if fence.oldest_writer > REVISION:
        raise SchemaTooNewError(fence.revision, REVISION)


class Identity:
    def __init__(self, configured: Authority) -> None:
        self.configured = configured
        self.current = configured
        # A claim's id is added before the claim is sent, so that it never fences this store's own
        # other threads.
        self.claim_ids: set[str] = set()

    def check_fence(self, fence: Fence) -> Authority:
        """Return the authority to write under. Raises SchemaError or FencedError."""
        require_schema(fence)
        if fence.owner_id is None or fence.lease_id is None:
            self.current = self.configured
            return self.configured
        owner, claim = self.current, (fence.owner_id, fence.lease_id, fence.epoch)
        if (owner.authority_id, owner.lease_id, owner.epoch) != claim:
            owner = Authority(*claim)
            if owner != self.configured and fence.lease_id not in self.claim_ids:
                raise FencedError(fence.owner_id, fence.epoch)
            self.current = owner
        return owner
