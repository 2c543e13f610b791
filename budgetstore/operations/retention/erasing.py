"""Erasing a budget's subtree, a batch at a time, without changing a figure.

The first commit seals the subtree, so that no call can use it. Then its holds and events get
anonymous names, a request at a time, and then its budgets do, from the leaves up. The rows that
still have their old names are the work that remains, so any process can resume an erasure.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import TypeVar

from budgetstore.errors import BusyError, DuplicateRequestError
from budgetstore.operations import batches, part_way
from budgetstore.operations.files_and_progress import Progress
from budgetstore.operations.retention import pruning
from budgetstore.rules.budgets.renaming import Erasure, may_come_again
from budgetstore.rules.budgets.sealing import Seal, still_open
from budgetstore.rules.core.state import StoredEvent
from budgetstore.storage.queries import fetching, journal_state, listing
from budgetstore.storage.retention import erasure as stored
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import ids
from budgetstore.values.paths import Place
from budgetstore.work.executor import Executor

T = TypeVar("T")

_BATCH = 100  # events, or budgets, that one commit picks to rename
_SMALL_ROWS = 1_000  # counters, or digests, that one commit moves
_LONGEST_PAUSE = 0.1  # seconds between two commits


class _AlreadyFinished(Exception):
    """Another process has finished this erasure, and a new budget may have the name by now."""


class _BatchChanged(Exception):
    """By the time that its accounts were locked, the next batch of events had other accounts."""


def erase(executor: Executor, place: Place, request_id: str, progress: Progress) -> None:
    executor.require_unjoined("erase", batches.COMMITS_IN_BATCHES)
    seal = Seal(place.path, request_id)
    if seal.error is not None:
        raise seal.error
    try:
        # Turning digests on needs a lock that pg_dump blocks, so it must come before the seal.
        # The clock check and the dry run keep an erasure that will be refused from turning them on.
        if not executor.transact(Intent.READ, lambda _, fence: fence.pruned):
            executor.checked_now()
            executor.view(place.account, seal.decide)
            pruning.start_checking_digests(executor)
        sealed_now = executor.decide(seal).event is not None
    except DuplicateRequestError:
        return
    half_done = (
        f"budget {place.path!r} is sealed but not yet fully erased, so calls on it, verify "
        "and export fail; erase it again to finish"
    )
    with part_way.explaining(lambda: half_done):
        unfinished = batches.read(executor, stored.unfinished)
        # Finish any erasure of a descendant first, or its budgets would be renamed twice.
        for each in sorted(unfinished, key=lambda each: -len(each.top.ancestors)):
            if place in each.top.lineage:
                with suppress(_AlreadyFinished):
                    run = _Run(executor, each, progress)
                    if each.top == place and not sealed_now:
                        run.adopt_request(seal.event_id)
                    run.finish()


def require_none_under_way(tx: Transaction, call: str) -> None:
    """Raise BusyError during an erasure, when the tables do not agree with the journal."""
    for each in stored.unfinished(tx):
        raise BusyError(
            f"{call} must wait until budget {each.top.path!r} is erased; "
            "if that was interrupted, erase it again"
        )


class _Run:
    def __init__(self, executor: Executor, erasure: Erasure, progress: Progress) -> None:
        self._executor, self._erasure, self._progress = executor, erasure, progress
        self._account = erasure.top.account

    def adopt_request(self, event_id: str) -> None:
        """Record a second request for this erasure, so that repeating it later does nothing."""
        digests = {ids.digest(event_id): self._account}
        self._write(lambda tx: stored.keep_digests(tx, self._erasure, digests))

    def finish(self) -> None:
        while True:
            with suppress(_BatchChanged):
                _, accounts = batches.read(self._executor, self._next_batch)
                if not (renamed := self._write(partial(self._rename_batch, accounts), accounts)):
                    break
                self._progress(renamed)
        if not self._erasure.top.ancestors:
            self._remove_account_from_digests()
        while not self._write(self._rename_budgets):
            self._progress(0)
        self._progress(1)

    def _write(self, work: Callable[[Transaction], T], accounts: Iterable[str] = ()) -> T:
        """Commit one batch. Its accounts get new versions, so writes that saw old names fail."""
        seal, started = self._erasure.seal, monotonic()

        def locked(tx: Transaction) -> T:
            tx.repository.renew(tx, {self._account, *accounts})
            # Keep `follow` from giving an event a position that the renamed copy would lack.
            journal_state.journal(tx, lock=True)
            if [e.event_id for e in stored.events_at(tx, [seal.commit_index])] != [seal.event_id]:
                raise _AlreadyFinished
            return work(tx)

        result = batches.write(self._executor, locked)
        # Other budgets of the tree need the same lock, so leave it free for as long as it was held.
        self._executor.context.database.sleep(min(monotonic() - started, _LONGEST_PAUSE))
        return result

    def _next_batch(self, tx: Transaction) -> tuple[list[StoredEvent], set[str]]:
        found = stored.events_to_rename(tx, self._erasure, _BATCH)
        return found, {self._account, *(event.account for event in found)}

    def _rename_batch(self, locked: set[str], tx: Transaction) -> int:
        found, accounts = self._next_batch(tx)
        if accounts != locked:
            raise _BatchChanged
        return self._rename_requests(found, tx) if found else 0

    def _rename_requests(self, events: Sequence[StoredEvent], tx: Transaction) -> int:
        """Rename these events with all the holds and events of their requests, which share ids."""
        erasure = self._erasure
        parsed = (ids.parse_hold(event.hold_id or "") for event in events if event.has_a_hold)
        firsts = listing.holds_by_id(tx, {first_id for _, _, first_id in filter(None, parsed)})
        holds = [hold for its in listing.attempts_of(tx, firsts) for hold in its]
        for hold in holds:
            if hold.closed_at is None:  # the request was retried under other budgets, and is open
                raise still_open(erasure.top, hold.hold_id)
        theirs = fetching.events_of(tx, [hold.hold_id for hold in holds])
        events = [*{event.commit_index: event for event in (*events, *theirs)}.values()]
        former = {e.event_id: e.account for e in events if may_come_again(e)}
        former |= {h.hold_id: h.account for h in holds if not ids.is_retry(h.hold_id)}
        stored.keep_digests(tx, erasure, {ids.digest(each): its for each, its in former.items()})
        stored.replace_history(tx, [*map(erasure.hold, holds)], [*map(erasure.event, events)])
        return len(events)

    def _remove_account_from_digests(self) -> None:
        """Digests from earlier prunes and erasures store the account, which has the root's name."""
        account, after = self._account, ""

        def store_again(tx: Transaction) -> None:
            stored.delete_digests(tx, account, digests)
            stored.keep_digests(tx, self._erasure, dict.fromkeys(digests, account))

        while digests := batches.read(
            self._executor, stored.digests_of, account, after, _SMALL_ROWS
        ):
            self._write(store_again)
            after = digests[-1]
            self._progress(0)

    def _rename_budgets(self, tx: Transaction) -> bool:
        """Rename some leaf budgets. Return True once the top budget is done, which ends the run."""
        erasure = self._erasure
        leaves = stored.some_leaves(tx, erasure.top, _BATCH)
        moved = stored.move_budgets(tx, erasure, leaves, _SMALL_ROWS)
        if not (moved and leaves[0].place == erasure.top):
            return False
        # The seal's event holds the salt of the anonymous names, and renaming it drops that salt.
        self._rename_requests(stored.events_at(tx, [erasure.seal.commit_index]), tx)
        stored.drop_accounts_without_trees(tx, [self._account])
        return True
