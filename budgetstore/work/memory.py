"""What a handle remembers of its accounts, so that most writes need no read before them.

Memory is never trusted. A write decided from it is guarded by each account's version, a random
token that every write replaces, so a rollback, a restore or another process only costs a retry.
"""

from collections import OrderedDict
from collections.abc import Iterable
from threading import RLock

from budgetstore.rules.core.facts import Account, Facts, Meter, Wanted
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import Fence
from budgetstore.storage import forks

CAPACITY = 32_768  # accounts, open holds, nodes and meters, all told
_MOST_COUNTERS = 32  # in one meter, where ended windows would otherwise pile up


class Memory:
    def __init__(self) -> None:
        self.after_fork_in_child()
        forks.watch(self)

    def after_fork_in_child(self) -> None:
        self._lock = RLock()
        self._accounts: OrderedDict[str, tuple[Account, int]] = OrderedDict()  # with its size
        self._size = 0
        self.fence: Fence | None = None

    def take(self, keys: Iterable[str]) -> Facts:
        """The accounts are removed while in use, so no two threads ever share one."""
        with self._lock:
            return Facts({key: self._remove(key) or Account() for key in keys}, self.fence)

    def _remove(self, key: str) -> Account | None:
        account, size = self._accounts.pop(key, (None, 0))
        self._size -= size
        return account

    def keep(self, facts: Facts, wanted: Wanted, ledger: Ledger | None, token: int) -> None:
        """Put accounts back after a transaction that ended well, with what it wrote."""
        if ledger is not None:
            _absorb(facts, ledger, token)
        for hold_id, key in wanted.holds.items():
            holds = facts.accounts[key].holds
            hold = holds.get(hold_id)
            if hold is None or hold.closed_at is not None:
                holds.pop(hold_id, None)
        with self._lock:
            self.fence = facts.fence
            for key, account in facts.accounts.items():
                self._remove(key)
                size = 1 + len(account.holds) + len(account.nodes) + len(account.meters)
                if account.version and size <= CAPACITY // 2:
                    self._accounts[key] = account, size
                    self._size += size
            while self._size > CAPACITY:
                self._remove(next(iter(self._accounts)))


def _absorb(facts: Facts, ledger: Ledger, token: int) -> None:
    accounts = facts.accounts
    for account in accounts.values():
        account.version = token
    for key, usage in ledger.usages.items():
        accounts[key].usage = usage
    for hold_id, hold in ledger.holds.items():
        if hold.closed_at is None:
            accounts[hold.account].holds[hold_id] = hold
        else:
            accounts[hold.account].holds.pop(hold_id, None)
    for node in ledger.nodes.values():
        accounts[node.place.account].nodes[node.place.id] = node
    for meter_key, (key, counters) in ledger.meters.items():
        meters = accounts[key].meters
        since = meters.pop(meter_key).since
        if len(counters) <= _MOST_COUNTERS:
            meters[meter_key] = Meter(since, counters)
