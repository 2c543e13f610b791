"""Filling an empty database from an export, all or nothing.

Holds and budgets are not in the file: the rules that made them rebuild them from its events.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import islice
from pathlib import Path
from types import NoneType

from sqlalchemy import TableClause

from budgetstore.errors import ConflictError
from budgetstore.operations import export_format as fmt
from budgetstore.operations.export_reader import ExportReader
from budgetstore.operations.progress import File, Opened, Progress, opener
from budgetstore.operations.rebuild import Inconsistent, Rebuild
from budgetstore.operations.scratch import open_scratch
from budgetstore.rules import views
from budgetstore.rules.core.state import Checkpoint, Counter, Entry
from budgetstore.storage import maintenance, rows
from budgetstore.storage.maintenance import Journal
from budgetstore.storage.rows import Row
from budgetstore.storage.transaction import CHUNK, Intent, Transaction
from budgetstore.values import checks
from budgetstore.values.paths import checked_place
from budgetstore.values.vocabulary import EventKind
from budgetstore.work.executor import Executor

Check = Callable[[Row], str | None]  # gives the problem with a row, if there is one
_KINDS = frozenset(EventKind)


def restore(executor: Executor, file: File, progress: Progress) -> int:
    executor.require_unjoined("import_from", "it locks the whole database")
    opened = opener(file, _reading)

    def fill(tx: Transaction) -> int:
        tx.repository.lock_fence(tx)
        fence = tx.repository.fence(tx)
        executor.context.identity.admit(fence)
        with opened() as stream, closing(open_scratch()) as scratch:
            reader = executor.runtime.offload(ExportReader, stream)
            work = _Import(executor, tx, reader, scratch, progress)
            added = work.run()
        last = tx.repository.last_index(tx)
        if work.writing and last:
            tx.repository.continue_above(tx, last)
            maintenance.change_fence(tx, fence, adoptable_through=last, pruned=work.pruned)
        return added

    return executor.unfenced(Intent.WRITE, fill, patient=False)


def _reading(path: Path) -> Opened:
    # Bad bytes are kept, so that the reader can say which line they are on.
    return path.open(encoding="utf-8-sig", errors="surrogateescape")


class _Import:
    """Into a database that has data, it writes nothing and only confirms that the file is in it."""

    def __init__(
        self,
        executor: Executor,
        tx: Transaction,
        reader: ExportReader,
        scratch: sqlite3.Connection,
        progress: Progress,
    ) -> None:
        self._offload = executor.runtime.offload
        self._tx, self._reader, self._scratch, self._progress = tx, reader, scratch, progress
        self.writing = not tx.repository.last_index(tx)
        self.pruned = False
        self._last_index = 0
        scratch.execute("CREATE TABLE seen (event_id PRIMARY KEY) WITHOUT ROWID")

    def run(self) -> int:
        t, reader = self._tx.repository.tables, self._reader
        states = self._offload(reader.chunk, fmt.JOURNAL, _in_key_order(1, lambda row: None))
        if len(states) != 1:
            raise reader.refusal("the header must be followed by one journal record")
        journal = Journal(*states[0][1:])
        self._rebuild = rebuild = Rebuild(self._scratch, journal)
        checkpoint = _in_key_order(4, lambda row: rebuild.add_checkpoint(Checkpoint(*row)))
        counter = _in_key_order(4, lambda row: rebuild.counter_problem(Counter(*row)))

        self._copy(fmt.CHECKPOINT, t.checkpoints, checkpoint)
        digests = self._copy(fmt.PRUNED_ID, t.pruned_ids, _in_key_order(1, lambda row: None))
        self.pruned = bool(journal.prunes or digests)
        events = self._copy(fmt.EVENT, t.events, self._event_problem)
        self._put_all(t.budgets, (rows.node_row(node) for _, node in rebuild.nodes.items()))
        self._put_all(t.holds, (rows.hold_row(hold) for _, hold in rebuild.holds.items()))
        self._copy(fmt.COUNTER, t.counters, counter)
        self._copy(fmt.USAGE, t.accounts, rebuild.usage_problem)
        self._offload(self._finish)
        if self.writing:
            maintenance.save_journal(self._tx, journal)
        return events if self.writing else 0

    def _copy(self, kind: fmt.RecordType, table: TableClause, check: Check) -> int:
        copied = 0
        while chunk := self._offload(self._reader.chunk, kind, check):
            self._put(table, chunk)
            copied += len(chunk)
            if not self.writing:
                self._require_present(kind, chunk)
            if kind is fmt.EVENT:
                self._progress(len(chunk))
        return copied

    def _put_all(self, table: TableClause, new_rows: Iterable[Row]) -> None:
        remaining: Iterator[Row] = iter(new_rows)
        while self.writing and (chunk := self._offload(lambda: [*islice(remaining, CHUNK)])):
            self._put(table, chunk)

    def _put(self, table: TableClause, chunk: list[Row]) -> None:
        if self.writing:
            self._tx.repository.put(self._tx, table, chunk)
        self._tx.database.sleep(0)

    def _require_present(self, kind: fmt.RecordType, chunk: list[Row]) -> None:
        if kind is fmt.EVENT:
            stored = maintenance.stored_tokens(self._tx, (row[1] for row in chunk))
            for commit_index, event_id, token, *_ in chunk:
                if stored.get(event_id) != (commit_index, token):
                    raise _other_data(f"event {event_id!r}", event_id)
        # A file may have no events left to know it by.
        elif kind is fmt.PRUNED_ID and not maintenance.has_digests(self._tx, [r[0] for r in chunk]):
            raise _other_data("the file's pruned ids")

    def _event_problem(self, row: Row) -> str | None:
        commit_index, event_id, _, kind, *_ = row
        if kind not in _KINDS:
            return f"{checks.shown(kind)} is no kind of event"
        if commit_index <= self._last_index:
            return f"commit index {commit_index} is not above the {self._last_index} before it"
        self._last_index = commit_index
        try:
            self._scratch.execute("INSERT INTO seen VALUES (?)", [event_id])
        except sqlite3.IntegrityError:
            return "an earlier event has the same id"
        entry = rows.entry_from(row)
        _require_well_formed(entry)
        self._rebuild.add_event(entry, row)
        return None

    def _finish(self) -> None:
        self._reader.finish()
        for problem in self._rebuild.missing_counters():
            raise self._reader.refusal(problem)
        for account, _ in self._rebuild.usages.items():
            raise self._reader.refusal(f"the usage of {account!r} is missing")
        self._reader.require_nothing_more()


def _other_data(missing: str, event_id: str | None = None) -> ConflictError:
    return ConflictError(
        f"the database already holds other data, and lacks {missing}; "
        "import into an empty, migrated database",
        event_id=event_id,
    )


def _in_key_order(width: int, check: Check) -> Check:
    """Also refuses a row whose first `width` columns do not come after the last row's."""
    last: tuple[object, ...] = ()

    def checked(row: Row) -> str | None:
        nonlocal last
        earlier, last = last, tuple(row[:width])
        return check(row) if last > earlier else "this record is repeated or out of order"

    return checked


_checked_path = lru_cache(maxsize=4096)(checked_place)


def _require_well_formed(entry: Entry) -> None:
    """Hold a file to the limits that a caller is held to."""
    checks.identifier("event_id", entry.event_id)
    if entry.hold_id is not None:
        checks.identifier("hold_id", entry.hold_id)
    if entry.grant:
        checks.text("capability_id", entry.grant.capability_id)
    else:
        for amounts in (entry.exposure, entry.realized, entry.unaccounted):
            if amounts != {}:
                checks.amounts("amounts", dict(amounts.items()))
    if entry.place:
        _checked_path("budget", entry.place.path)
    if entry.details:
        for name in ("until", "deadline", "starts_at", "resets_at"):
            if type(entry.details.get(name)) not in (int, NoneType):
                raise Inconsistent(f"{name} must be whole microseconds")
        views.event_record(entry)  # fails on whatever a later read would
