"""Adding up many holds outside the account's lock, or waiting for a caller who is doing so."""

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

_MOST_READS = 4  # sums outside the lock; after that a call sums under the lock, however slowly
_LONGEST_WAIT = 2  # network timeouts to wait for another caller, who may have been stopped
_POLL = 0.05  # seconds
_TIME_TO_WRITE = 0.2  # seconds for the other process to store the sum that it has read


class Summing:
    """Tracks one call's attempts to get the sums that its rules need."""

    def __init__(self, database: Database, transact: Transact, *, stores_the_sum: bool) -> None:
        """`stores_the_sum` is True for a write. Other processes wait only for a write's sum."""
        self._database, self._transact, self._stores_the_sum = database, transact, stores_the_sum
        self._waits_until = monotonic() + _LONGEST_WAIT * database.network_timeout
        self._reads = 0
        self._needs: dict[Subject, Need] = {}

    @property
    def may_let_go(self) -> bool:
        """Whether the call may give up its lock again, to add up holds outside it."""
        return self._reads < _MOST_READS

    def read_or_wait(self, too_much: TooMuchToSum) -> None:
        """Get the sums into the store's cache or the database. The caller then reruns its rules."""
        # The rules will ask their earlier questions again, so the new sums must cover those too.
        for subject, need in too_much.needs.items():
            too_much.needs[subject] = self._needs[subject] = need | self._needs.get(subject, need)
        if monotonic() >= self._waits_until:
            self._transact(Intent.SNAPSHOT, partial(self._read, too_much))
            return
        readers, subject = too_much.kept.readers, too_much.subject
        try:
            if readers.setdefault(subject, self) is not self:
                self._wait_until(lambda: subject not in readers)
            elif not self._transact(Intent.SNAPSHOT, partial(self._read_if_first, too_much)):
                self._wait_until(
                    partial(self._transact, Intent.READ, partial(_nobody_is_summing, too_much))
                )
                self._database.sleep(_TIME_TO_WRITE)
        finally:
            if readers.get(subject) is self:
                del readers[subject]

    def _read(self, too_much: TooMuchToSum, tx: Transaction) -> bool:
        too_much.read(tx)
        self._reads += 1
        return True

    def _read_if_first(self, too_much: TooMuchToSum, tx: Transaction) -> bool:
        # A joined call skips the summing lock, which its caller's transaction would keep too long.
        if tx.joined or not self._stores_the_sum:
            return self._read(too_much, tx)
        with summing_lock.taking(tx, too_much.subject) as is_ours:
            return is_ours and self._read(too_much, tx)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while monotonic() < self._waits_until and not condition():
            self._database.sleep(_POLL)


def _nobody_is_summing(too_much: TooMuchToSum, tx: Transaction) -> bool:
    with summing_lock.taking(tx, too_much.subject) as is_ours:
        return is_ours
