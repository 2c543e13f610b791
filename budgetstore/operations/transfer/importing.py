"""Filling an empty database from an export, in one transaction.

Holds and budgets are not in the file. They are rebuilt by replaying its events through the rules.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import lru_cache, partial
from itertools import chain, islice
from types import NoneType
from typing import Any

from budgetstore.errors import ConflictError
from budgetstore.operations import fencing
from budgetstore.operations.audit.rebuild import Rebuild
from budgetstore.operations.audit.temporary_storage import SpillingMap, open_scratch
from budgetstore.operations.damage import Inconsistent, require
from budgetstore.operations.files_and_progress import File, GivenFile, Progress
from budgetstore.operations.formats.export_format import RESOURCE
from budgetstore.operations.formats.fields import RecordType
from budgetstore.operations.transfer.export_reader import ExportReader
from budgetstore.rules import views
from budgetstore.rules.core.state import CAUSED_BY, COST, Fence, StoredEvent
from budgetstore.storage.queries import fetching, journal_state, plans
from budgetstore.storage.queries.fence import change_fence
from budgetstore.storage.queries.journal_state import Journal
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.tables import Record, Table
from budgetstore.storage.transaction import CHUNK, Transaction
from budgetstore.values import checks, ids, units
from budgetstore.values.paths import checked_place
from budgetstore.values.text.jsontext import from_json, to_json
from budgetstore.values.units import Resource, Resources
from budgetstore.vocabulary import EventKind
from budgetstore.work.executor import Executor

_KINDS = frozenset(EventKind)
_ONLY_COST = frozenset([COST])


def restore(executor: Executor, file: File, progress: Progress) -> int:
    executor.require_unjoined("import_from", "it locks the whole database")
    # Let bytes that are not UTF-8 through, so that the reader can say which line has them.
    given = GivenFile(file, lambda path: path.open(encoding="utf-8-sig", errors="surrogateescape"))
    on_file = partial(executor.runtime.offload, given.use)
    added = 0

    def fill(tx: Transaction, fence: Fence) -> int:
        nonlocal added
        tx.allow_pauses()
        with ExitStack() as stack, closing(open_scratch()) as scratch:
            stream = given.use(lambda: stack.enter_context(given.open()))
            reader = on_file(ExportReader, stream)
            work = _Import(on_file, tx, reader, scratch, progress, fence.units)
            # If a commit landed but its answer was lost, this second attempt adds no events.
            added = work.run() or added
        last = tx.repository.last_index(tx)
        if work.writing:
            if last:
                tx.repository.continue_above(tx, last)
            defined = units.to_stored(work.defined)
            change_fence(tx, fence, adoptable_through=last, pruned=work.pruned, resources=defined)
        return added

    return fencing.change(executor, fill, pause_calls=True)


class _Import:
    """One import. If the database has data, it only checks that the file was already imported."""

    def __init__(
        self,
        offload: Callable[..., Any],
        tx: Transaction,
        reader: ExportReader,
        scratch: sqlite3.Connection,
        progress: Progress,
        defined: Resources,
    ) -> None:
        self._offload, self._tx, self._progress = offload, tx, progress
        self._reader, self._scratch = reader, scratch
        self._tables, self._rebuild = tx.repository.tables, Rebuild(scratch)
        self.writing = not tx.repository.last_index(tx)
        self.pruned = False
        self.defined = defined  # the database's own definitions, and those read so far
        self._events = self._last_index = 0
        self._event_ids = SpillingMap[bool](scratch, "event_ids")
        scratch.execute("CREATE TABLE waiting (checkpoint)")

    def run(self) -> int:
        reader, rebuild = self._reader, self._rebuild
        for kind in reader.record_types:
            if kind is RESOURCE:
                self._add_resources()
            else:
                self._copy(kind, getattr(self._tables, kind.table))
            if not rebuild.journal:
                raise reader.refusal("the header must be followed by one journal record")
            if kind.table == "events":  # budgets must be stored before their counters
                for rebuilt in rebuild.rebuilt:
                    self._put_all(getattr(self._tables, rebuilt.name), rebuilt.records())
        self._offload(reader.require_end, rebuild.missing())
        self._put_all(self._tables.checkpoints, self._checkpoints_with_accounts())
        self.pruned |= bool(rebuild.journal["prunes"])
        if not self.writing:
            return 0
        journal_state.save_journal(self._tx, Journal(**rebuild.journal))
        return self._events

    def _copy(self, kind: RecordType, table: Table) -> None:
        t = self._tables
        check = self._add_event if table is t.events else self._in_key_order(kind, table)
        while chunk := self._offload(self._reader.chunk, kind, check):
            if table is t.plans:
                self._require_same_plans(chunk)
            if table is t.checkpoints:  # set them aside, as only the events give their accounts
                texts = [(to_json(record),) for record in chunk]
                self._scratch.executemany("INSERT INTO waiting VALUES (?)", texts)
            elif table is not t.journal:
                self._put(table, chunk)
            self.pruned |= table is t.pruned_ids
            if not self.writing:
                self._require_present(table, chunk)
            if table is t.events:
                self._events += len(chunk)
                self._progress(len(chunk))

    def _in_key_order(self, kind: RecordType, table: Table) -> Callable[[Record], None]:
        key = fetching.key_of(self._tx, table)
        check, last = self._rebuild.checks.get(kind.table), None

        def checked(record: Record) -> None:
            nonlocal last
            earlier, last = last, [record.get(name, 0) for name in key]
            require(earlier is None or earlier < last, "this record is repeated or out of order")
            if check is not None:
                check(record)

        return checked

    def _checkpoints_with_accounts(self) -> Iterator[Record]:
        for (text,) in self._scratch.execute("SELECT checkpoint FROM waiting"):
            try:
                yield self._rebuild.with_account(from_json(text))
            except Inconsistent as problem:
                raise self._reader.refusal(f"a checkpoint is amiss: {problem}") from None

    def _put_all(self, table: Table, records: Iterator[Record]) -> None:
        while self.writing and (chunk := self._offload(lambda: [*islice(records, CHUNK)])):
            self._put(table, chunk)

    def _put(self, table: Table, chunk: list[Record]) -> None:
        if self.writing:
            if "version" in table.columns:
                token = ids.new_token()
                for record in chunk:
                    record["version"] = token
            self._tx.repository.put(self._tx, table, chunk)
        self._tx.database.sleep(0)

    def _add_resources(self) -> None:
        """Refuse definitions that differ from any that start-up code has already made here."""
        stored, in_file = self.defined, {}

        def add(record: Record) -> None:
            name, unit = record["name"], Resource(record["decimals"], record.get("currency"))
            require(name not in in_file, f"resource {name!r} is defined twice")
            in_file[name] = unit
            self.defined = Resources({**self.defined, name: unit})

        while self._offload(self._reader.chunk, RESOURCE, add):
            pass
        for name, unit in in_file.items():
            if stored.get(name, unit if self.writing else None) != unit:
                raise _other_data(f"the file's definition of {name!r} as {unit}")

    def _require_same_plans(self, chunk: list[Record]) -> None:
        """Refuse plans that differ from any that start-up code has already defined here."""
        stored = plans.every(self._tx)
        for plan in map(conversions.PLAN.state, chunk):
            found = stored.get(plan.name, ())[plan.revision - 1 : plan.revision]
            if (found or not self.writing) and not any(map(plan.defines_as, found)):
                raise _other_data(f"the file's revision {plan.revision} of plan {plan.name!r}")

    def _require_present(self, table: Table, chunk: list[Record]) -> None:
        if table is self._tables.events:
            stored = fetching.fingerprints(self._tx, [each["commit_index"] for each in chunk])
            for event in chunk:
                if (event["event_id"], event["commit_index"], event["token"]) not in stored:
                    raise _other_data(f"event {event['event_id']!r}", event["event_id"])
        elif table is self._tables.pruned_ids:  # a fully pruned file has only digests to compare
            digests = [each["digest"] for each in chunk]
            if not fetching.has_digests(self._tx, digests):
                raise _other_data("the file's pruned ids")

    def _add_event(self, record: Record) -> None:
        index = record["commit_index"]
        if record["kind"] not in _KINDS:
            raise Inconsistent(f"{checks.shown(record['kind'])} is no kind of event")
        if index <= (last := self._last_index):
            raise Inconsistent(f"commit index {index} is not above the {last} before it")
        self._last_index = index
        event_id = record["event_id"]
        per_account = self._tx.repository.ids_are_per_account
        key = (record["account"], event_id) if per_account else event_id
        require(not self._event_ids.get(key), "an earlier event has the same id")
        self._event_ids.put(key, True)
        hold = self._rebuild.add_event(record, _require_well_formed)
        if self.writing:
            conversions.shortened(record, hold)


def _other_data(missing: str, event_id: str | None = None) -> ConflictError:
    return ConflictError(
        f"the database already holds other data, and lacks {missing}; "
        "import into an empty, migrated database",
        event_id=event_id,
    )


_checked_path = lru_cache(maxsize=4096)(checked_place)


@lru_cache(maxsize=256)
def _check_resources(*names: str) -> None:
    """Check the names of resources. Their amounts are checked when the event is replayed."""
    checks.amounts("amounts", dict.fromkeys(names, 0))


def _require_well_formed(event: StoredEvent) -> None:
    """Apply to an event from a file the same checks as to a caller's arguments."""
    checks.identifier("event_id", event.event_id)
    if event.hold_id is not None:
        checks.identifier("hold_id", event.hold_id)
    figures = (event.exposure, event.realized, event.unaccounted, event.owed)
    if event.grant:
        checks.text("capability_id", event.grant.capability_id)
        for cap in event.grant[3:]:
            checks.amount("a cap", 0 if cap is None else cap)
        require(_ONLY_COST.issuperset(chain(*figures)), "a grant's only resource is 'cost'")
    else:
        for amounts in filter(None, figures):
            _check_resources(*amounts)
    if event.tags:
        require(all(type(value) is str for value in event.tags.values()), "tags must be text")
    if event.place:
        _checked_path("budget", event.place.path)
    if event.details:
        for name in ("until", "deadline", "starts_at", "resets_at"):
            if type(event.details.get(name)) not in (int, NoneType):
                raise Inconsistent(f"{name} must be whole microseconds")
        checks.actor(event.actor)
        checks.reason(event.reason)
        if event.request_id is not None:
            checks.text("request_id", event.request_id)
        for path in checks.items(CAUSED_BY, event.details.get(CAUSED_BY, ()), checks.MAX_ALSO + 1):
            checked_place(CAUSED_BY, path)
        views.event_record(event)  # raises now for anything that would break a later read
