"""Following the journal: reading each event once, with a cursor that can be saved.

PostgreSQL can commit event 8 before event 7, so a cursor made of commit indexes would skip events.
Instead a follower gives each committed event a position, under a lock that writers never take.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from budgetstore.errors import HistoryPrunedError, InvalidInputError
from budgetstore.rules import views
from budgetstore.rules.core.state import Fence, StoredEvent
from budgetstore.storage.queries import journal_state, listing
from budgetstore.storage.queries.journal_state import Journal
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import checks
from budgetstore.values.records import Page
from budgetstore.values.units import Resources
from budgetstore.work.executor import Executor


class Cursor(NamedTuple):
    position: int
    commit_index: int  # the commit index at `position`, to detect another database's cursor
    prunes: int  # how many batches had been pruned when the cursor was made

    def __str__(self) -> str:
        return "v1.{}.{}.{}".format(*self)


def _parse_cursor(cursor: object) -> Cursor:
    match = re.fullmatch(r"v1\.(\d{1,18})\.(\d{1,18})\.(\d{1,18})", checks.text("cursor", cursor))
    if match is None:
        raise InvalidInputError(
            "cursor", f"is not one that follow returned: {checks.shown(cursor)}"
        )
    return Cursor(*map(int, match.groups()))


def follow(executor: Executor, cursor: str | None, limit: int) -> Page:
    start = None if cursor is None else _parse_cursor(cursor)

    def read(tx: Transaction, fence: Fence) -> tuple[Page, bool]:
        return _read(tx, fence.units, start, limit)

    page, more = executor.transact(Intent.LIST, read)
    if more:
        executor.transact(Intent.WRITE, lambda tx, _: journal_state.number_events(tx, limit))
        page, _ = executor.transact(Intent.LIST, read)
    return page


def _up_to_a_gap(found: list[StoredEvent], passed: int) -> Iterator[StoredEvent]:
    """Stop at a missing position. On a cluster, another node may still be committing it."""
    for event in found:
        position = event.position or 0
        if position > passed + 1:
            return
        passed = max(passed, position)
        yield event


def _read(
    tx: Transaction,
    units: Resources,
    start: Cursor | None,
    limit: int,
    earlier: Journal | None = None,
) -> tuple[Page, bool]:
    """Read a page, and say whether giving positions to more events would lengthen it.

    `earlier` is the journal's row from before the events are read. With a cursor it is needed only
    if something was pruned since the cursor was made, and then the page is read a second time.
    """
    earlier = earlier if start else journal_state.journal(tx)
    position, commit_index, prunes = start or Cursor(0, 0, earlier.prunes if earlier else 0)
    listed = listing.events_from(tx, position, limit + 1)
    last_seen = listed.pop(0)[0] if listed and listed[0][0].position == position else None
    # Read the journal's row after the events, so that it shows any prune that removed some.
    journal = journal_state.journal(tx)
    if earlier is None and journal.prunes != prunes:
        return _read(tx, units, start, limit, journal)
    earlier = earlier or journal  # how far pruning had reached before the events were read
    if journal.prunes != prunes and position < journal.pruned_position:
        if start is None:
            return _read(tx, units, None, limit)
        raise HistoryPrunedError(
            "events after this cursor have been pruned; start again with no cursor"
        )
    if last_seen:
        known = last_seen.commit_index == commit_index
    else:
        known = position <= journal.pruned_position if position else not commit_index
    if not known or prunes > journal.prunes:
        raise InvalidInputError("cursor", "is from another database, or was rolled back")
    found = [event for event, _ in listed[:limit]]
    if not tx.repository.reads_one_instant:
        found = [*_up_to_a_gap(found, max(position, earlier.pruned_position))]
    if found:
        position, commit_index = found[-1].position or 0, found[-1].commit_index
    if len(found) < limit:  # every stored event has been read, so skip past the pruned positions
        position = max(position, earlier.pruned_position)
    behind = not tx.repository.reads_one_instant and position < journal.last_position
    more = len(found) < limit and (behind or bool(journal_state.unnumbered(tx, journal, 1)))
    events = [views.event_record(*each, units) for each in listed[: len(found)]]
    return Page(events, str(Cursor(position, commit_index, journal.prunes))), more
