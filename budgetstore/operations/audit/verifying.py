"""Proving that every hold, budget and counter is what the journal says."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from budgetstore.operations.audit.rebuild import Rebuild
from budgetstore.operations.audit.temporary_storage import Shelf, open_scratch
from budgetstore.operations.damage import DAMAGE, Inconsistent, described, require_equal
from budgetstore.operations.files_and_progress import Progress
from budgetstore.operations.formats import export_format as fmt
from budgetstore.operations.retention import erasing
from budgetstore.rules.core.state import Fence
from budgetstore.storage.queries import journal_state
from budgetstore.storage.rows.tables import Record, Row, Table
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values.records import Verification
from budgetstore.work.executor import Executor

MOST_PROBLEMS = 1_000
NEEDS_A_SNAPSHOT = "it needs a snapshot of its own"


def verify(executor: Executor, progress: Progress) -> Verification:
    executor.require_unjoined("verify", NEEDS_A_SNAPSHOT)

    def check(tx: Transaction, fence: Fence) -> Verification:
        erasing.require_none_under_way(tx, "verify")
        with closing(open_scratch()) as scratch:
            return _Audit(executor, tx, Rebuild(scratch), progress).run(fence)

    return executor.transact(Intent.SNAPSHOT, check)


class _Audit:
    def __init__(
        self, executor: Executor, tx: Transaction, rebuild: Rebuild, progress: Progress
    ) -> None:
        self._offload = executor.runtime.offload
        self._tx = tx
        self._rebuild = rebuild
        self._progress = progress
        self._events = 0
        self._problems: list[str] = []
        self._unlisted = 0

    def run(self, fence: Fence) -> Verification:
        rebuild = self._rebuild
        for kind in fmt.RECORD_TYPES:
            if kind.table in rebuild.checks:
                self._scan(kind.table, rebuild.checks[kind.table])
            if kind is fmt.EVENT:
                for shelf in rebuild.rebuilt:
                    self._scan(shelf.table, partial(self._compare, shelf))
                    self._offload(self._report_unstored, shelf)
        self._scan("checkpoints", rebuild.place_checkpoint)
        self._offload(lambda: [*map(self._report, rebuild.missing())])
        if rebuild.journal.get("prunes") and not fence.pruned:
            self._report("the fence does not say that history was pruned, so ids can be reused")
        more = [f"and {self._unlisted:,} more"] if self._unlisted else []
        return Verification(self._events, self._problems + more)

    def _scan(self, name: str, check: Callable[[Record], object]) -> None:
        table: Table = getattr(self._tx.repository.tables, name)

        def check_all(chunk: Sequence[Row]) -> None:
            for row in chunk:
                try:
                    check(table.record(row))
                except DAMAGE as damage:
                    unparsed = dict(zip(table.columns, row, strict=True))
                    self._report(f"{self._rebuild.name_of(name, unparsed)}: {described(damage)}")

        for chunk in journal_state.every_row(self._tx, table):
            self._offload(check_all, chunk)
            if name == "events":
                self._events += len(chunk)
                self._progress(len(chunk))

    def _compare(self, shelf: Shelf[Any], stored: Record) -> None:
        rebuilt = shelf.tick_off(shelf.key_of(stored))
        if rebuilt is None:
            raise Inconsistent("it is stored but not in the journal")
        stored["version"] = 0  # as rebuilt, which spares comparing them field by field
        require_equal(stored, rebuilt)

    def _report_unstored(self, shelf: Shelf[Any]) -> None:
        for record in shelf.records():
            name = self._rebuild.name_of(shelf.table, record)
            self._report(f"{name} is in the journal but not stored")

    def _report(self, problem: str) -> None:
        if len(self._problems) < MOST_PROBLEMS:
            self._problems.append(problem)
        else:
            self._unlisted += 1
