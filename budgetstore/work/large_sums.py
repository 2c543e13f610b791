"""Reading a draft outside the lock, or waiting for another caller who is reading the same one."""

from collections.abc import Callable
from functools import partial
from time import monotonic

from budgetstore.storage.database import Database
from budgetstore.storage.sums import summing_lock
from budgetstore.storage.sums.answering import TooMuchToSum
from budgetstore.storage.sums.cached_sums import Need
from budgetstore.storage.sums.figures import Subject
from budgetstore.storage.transaction import Intent, Transaction

Transact = Callable[[Intent, Callable[[Transaction], bool]], bool]

_MOST_READS = 4  # after which a call keeps its lock, however much there is to add up
_LONGEST_WAIT = 2  # times the store's patience, since whoever has the turn may have been stopped
_POLL = 0.05
_TIME_TO_WRITE = 0.2  # seconds for the other process to store the sum that it has read


class Summing:
    """What one call has done so far to get its sums."""

    def __init__(self, database: Database, transact: Transact, *, stores_the_sum: bool) -> None:
        """Other processes wait for a call only if it `stores_the_sum`, as a read does not."""
        self._database, self._transact, self._stores_the_sum = database, transact, stores_the_sum
        self._waits_until = monotonic() + _LONGEST_WAIT * database.patience
        self._reads = 0
        self._needs: dict[Subject, Need] = {}

    @property
    def may_let_go(self) -> bool:
        return self._reads < _MOST_READS

    def read_or_wait(self, unread: TooMuchToSum) -> None:
        """Afterwards the call should ask its questions again."""
        # Its earlier questions will come again, so a new draft has to answer those too.
        for subject, need in unread.needs.items():
            unread.needs[subject] = self._needs[subject] = need | self._needs.get(subject, need)
        if monotonic() >= self._waits_until:
            self._transact(Intent.SNAPSHOT, partial(self._read, unread))
            return
        readers, subject = unread.kept.readers, unread.subject
        try:
            if readers.setdefault(subject, self) is not self:
                self._wait_until(lambda: subject not in readers)
            elif not self._transact(Intent.SNAPSHOT, partial(self._read_in_turn, unread)):
                self._wait_until(partial(self._transact, Intent.READ, partial(_is_free, unread)))
                self._database.sleep(_TIME_TO_WRITE)
        finally:
            if readers.get(subject) is self:
                del readers[subject]

    def _read(self, unread: TooMuchToSum, tx: Transaction) -> bool:
        unread.read(tx)
        self._reads += 1
        return True

    def _read_in_turn(self, unread: TooMuchToSum, tx: Transaction) -> bool:
        # A caller's transaction would keep the turn until it ended.
        if tx.joined or not self._stores_the_sum:
            return self._read(unread, tx)
        with summing_lock.taking(tx, unread.subject) as is_ours:
            return is_ours and self._read(unread, tx)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while monotonic() < self._waits_until and not condition():
            self._database.sleep(_POLL)


def _is_free(unread: TooMuchToSum, tx: Transaction) -> bool:
    with summing_lock.taking(tx, unread.subject) as is_ours:
        return is_ours
