"""Erasing a budget's subtree, a batch at a time, without changing a figure.

One commit seals it. Then its history is renamed, a request at a time, and then its budgets from
the leaves up. Whatever still has an old name is what is left to do, so any process can carry on.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import TypeVar

from budgetstore.errors import BusyError, DuplicateRequestError
from budgetstore.operations.files_and_progress import Progress
from budgetstore.operations.reapers import COMMITS_IN_BATCHES
from budgetstore.operations.retention import pruning
from budgetstore.rules.budgets.renaming import Erasure, may_come_again
from budgetstore.rules.budgets.sealing import Seal, still_open
from budgetstore.rules.core.state import Entry, Fence, Hold
from budgetstore.storage.queries import journal_state, listing
from budgetstore.storage.retention import erasure as stored
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import ids
from budgetstore.values.paths import Place
from budgetstore.work.executor import Executor

T = TypeVar("T")

_BATCH = 100  # events to start from, or budgets
_SMALL_ROWS = 1_000  # counters, or digests
_LONGEST_PAUSE = 0.1


class _Finished(Exception):
    """Another process has ended this erasure, and the name may be somebody else's by now."""


class _Overtaken(Exception):
    """The next batch changed before it was locked, and now has other accounts."""


def erase(executor: Executor, place: Place, request_id: str, progress: Progress) -> None:
    executor.require_unjoined("erase", COMMITS_IN_BATCHES)
    seal = Seal(place.path, request_id)
    try:
        began = executor.decide(seal).entry is not None
    except DuplicateRequestError:
        return
    pruning.start_checking_digests(executor)
    found = executor.transact(Intent.READ, lambda tx, _: stored.unfinished(tx))
    # One that was left unfinished below must end first, or it would have two twins.
    for each in sorted(found, key=lambda each: -len(each.top.ancestors)):
        if place in each.top.lineage:
            with suppress(_Finished):
                run = _Run(executor, each, progress)
                if each.top == place and not began:
                    run.take_on(seal.event_id)
                run.finish()


def require_none_under_way(tx: Transaction, call: str) -> None:
    """For calls that need the whole database to agree with its journal."""
    for each in stored.unfinished(tx):
        raise BusyError(
            f"{call} must wait until budget {each.top.path!r} is erased; "
            "if that was interrupted, erase it again"
        )


class _Run:
    def __init__(self, executor: Executor, erasure: Erasure, progress: Progress) -> None:
        self._executor, self._erasure, self._progress = executor, erasure, progress
        self._account = erasure.top.account

    def take_on(self, event_id: str) -> None:
        """Count another request as part of this erasure, so that its repeat does nothing too."""
        self._write(partial(self._keep, {ids.digest(event_id): self._account}))

    def finish(self) -> None:
        while True:
            with suppress(_Overtaken):
                _, accounts = self._read(self._next_batch)
                if not (renamed := self._write(partial(self._rename_batch, accounts), accounts)):
                    break
                self._progress(renamed)
        if not self._erasure.top.ancestors:
            self._disown_digests()
        while not self._write(self._rename_budgets):
            self._progress(0)
        self._progress(1)

    def _read(self, work: Callable[[Transaction], T]) -> T:
        return self._executor.transact(Intent.READ, lambda tx, _: work(tx))

    def _write(self, work: Callable[[Transaction], T], accounts: Iterable[str] = ()) -> T:
        """New versions fail every write that was decided on the old names."""
        seal, started = self._erasure.seal, monotonic()

        def locked(tx: Transaction, _: Fence) -> T:
            tx.repository.renew(tx, {self._account, *accounts})
            # Followers give out positions under this lock, so none is lost as its event is renamed.
            journal_state.journal(tx, lock=True)
            if [e.event_id for e in stored.events_at(tx, [seal.commit_index])] != [seal.event_id]:
                raise _Finished
            return work(tx)

        result = self._executor.transact(Intent.WRITE, locked, patient=False)
        # Its neighbours share the lock. Without a pause, they would get one commit for each batch.
        self._executor.context.database.sleep(min(monotonic() - started, _LONGEST_PAUSE))
        return result

    def _keep(self, digests: dict[str, str], tx: Transaction) -> None:
        stored.keep_digests(tx, self._erasure, digests)

    def _next_batch(self, tx: Transaction) -> tuple[list[Entry], set[str]]:
        found = stored.some_events(tx, self._erasure, _BATCH)
        return found, {self._account, *(entry.account for entry in found)}

    def _rename_batch(self, locked: set[str], tx: Transaction) -> int:
        found, accounts = self._next_batch(tx)
        if accounts != locked:
            raise _Overtaken
        return self._rename_requests(found, tx) if found else 0

    def _rename_requests(self, entries: Sequence[Entry], tx: Transaction) -> int:
        """A request goes whole, with all its attempts, since they have its id in common."""
        erasure = self._erasure
        holds = _attempts(tx, (entry.hold_id or "" for entry in entries if entry.has_a_hold))
        for hold in holds:
            if hold.closed_at is None:  # a later attempt, which named other budgets
                raise still_open(erasure.top, hold.hold_id)
        theirs = stored.events_of(tx, [hold.hold_id for hold in holds])
        entries = [*{entry.commit_index: entry for entry in (*entries, *theirs)}.values()]
        former = {e.event_id: e.account for e in entries if may_come_again(e)}
        former |= {h.hold_id: h.account for h in holds if not ids.is_retry(h.hold_id)}
        self._keep({ids.digest(each): account for each, account in former.items()}, tx)
        stored.replace_history(tx, [*map(erasure.hold, holds)], [*map(erasure.entry, entries)])
        return len(entries)

    def _disown_digests(self) -> None:
        """Those that `prune` has left, and the erasures of descendants, name the root's account."""

        def disown(digests: Sequence[str], tx: Transaction) -> None:
            stored.delete_digests(tx, self._account, digests)
            self._keep(dict.fromkeys(digests, self._account), tx)

        after, search = "", partial(stored.digests_of, account=self._account, limit=_SMALL_ROWS)
        while digests := self._read(partial(search, after=after)):
            self._write(partial(disown, digests))
            after = digests[-1]
            self._progress(0)

    def _rename_budgets(self, tx: Transaction) -> bool:
        """Whether that was the end. The commit that frees the name also drops the salt."""
        erasure = self._erasure
        leaves = stored.some_leaves(tx, erasure.top, _BATCH)
        moved = stored.move_budgets(tx, erasure, leaves, _SMALL_ROWS)
        if not (moved and leaves[0].place == erasure.top):
            return False
        self._rename_requests(stored.events_at(tx, [erasure.seal.commit_index]), tx)
        stored.drop_accounts_without_trees(tx, [self._account])
        return True


def _attempts(tx: Transaction, hold_ids: Iterable[str]) -> list[Hold]:
    """Every hold of the requests that these belong to."""
    first_ids = {parsed[2] for parsed in map(ids.parse_hold, hold_ids) if parsed}
    firsts = listing.holds_by_id(tx, first_ids)
    later = [ids.attempt(h.hold_id, n) for h in firsts for n in range(2, h.attempts + 1)]
    return firsts + listing.holds_by_id(tx, later) if later else firsts
