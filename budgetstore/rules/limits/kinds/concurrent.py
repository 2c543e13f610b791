"""A limit on the total in open holds, which is the lifetime counter's `reserved`."""

from budgetstore.rules.core.state import Share
from budgetstore.rules.ledger.meters import LIFETIME_RESERVED, Meter
from budgetstore.rules.limits.kinds.bound import Bound
from budgetstore.values.limits import Concurrent


class ConcurrentBound(Bound):
    name = Concurrent.name
    caps_charges = False  # a closed hold no longer counts against this limit

    def __init__(self, meter: Meter, amount: int) -> None:
        self._meter, self.limit = meter, amount

    def fits(self, amount: int) -> bool:
        return self._meter.at_most(LIFETIME_RESERVED, self.limit - amount)

    def figures(self) -> Share:
        return 0, self._meter.exact(LIFETIME_RESERVED), 0, 0
