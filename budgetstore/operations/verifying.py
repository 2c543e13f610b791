"""Proving that every hold, budget and counter is what the journal says."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from sqlalchemy import TableClause

from budgetstore.operations.progress import Progress
from budgetstore.operations.rebuild import DAMAGE, Rebuild, described, differences
from budgetstore.operations.scratch import Shelf, open_scratch
from budgetstore.rules.core.state import Checkpoint, Counter, Fence
from budgetstore.storage import maintenance, rows
from budgetstore.storage.rows import Row
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values.records import Verification
from budgetstore.work.executor import Executor

MOST_PROBLEMS = 1_000
NEEDS_A_SNAPSHOT = "it needs a snapshot of its own"


def verify(executor: Executor, progress: Progress) -> Verification:
    executor.require_unjoined("verify", NEEDS_A_SNAPSHOT)

    def check(tx: Transaction, fence: Fence) -> Verification:
        with closing(open_scratch()) as scratch:
            journal = maintenance.journal(tx)
            audit = _Audit(executor, tx, Rebuild(scratch, journal), progress)
            if journal.prunes and not fence.pruned:
                audit.report("the fence does not say that history was pruned, so ids can be reused")
            return audit.run()

    return executor.transact(Intent.SNAPSHOT, check)


class _Audit:
    def __init__(
        self, executor: Executor, tx: Transaction, rebuild: Rebuild, progress: Progress
    ) -> None:
        self._offload = executor.runtime.offload
        self._tx = tx
        self._rebuild = rebuild
        self._progress = progress
        self._problems: list[str] = []
        self._unlisted = 0

    def run(self) -> Verification:
        t, rebuild = self._tx.repository.tables, self._rebuild
        self._scan(t.checkpoints, "checkpoint", 0, lambda r: rebuild.add_checkpoint(Checkpoint(*r)))
        events = self._scan(
            t.events, "event", 1, lambda r: rebuild.add_event(rows.entry_from(r), r)
        )
        self._scan(t.counters, "counter", 1, lambda r: rebuild.counter_problem(Counter(*r)))
        self._offload(lambda: [*map(self.report, rebuild.missing_counters())])
        self._scan(t.accounts, "account", 0, rebuild.usage_problem)
        self._scan(t.holds, "hold", 1, self._hold_problem)
        self._scan(t.budgets, "budget", 3, self._budget_problem)
        self._offload(self._report_missing, "the usage of", rebuild.usages)
        self._offload(self._report_missing, "hold", rebuild.holds)
        self._offload(self._report_missing, "the budget with id", rebuild.nodes)
        more = [f"and {self._unlisted:,} more"] if self._unlisted else []
        return Verification(events, self._problems + more)

    def _scan(
        self, table: TableClause, noun: str, name_at: int, check: Callable[[Row], str | None]
    ) -> int:
        def check_all(chunk: Sequence[Row]) -> None:
            for row in chunk:
                try:
                    problem = check(row)
                except DAMAGE as damage:
                    problem = f"{noun} {row[name_at]!r}: {described(damage)}"
                if problem is not None:
                    self.report(problem)

        scanned = 0
        for chunk in maintenance.every_row(self._tx, table):
            self._offload(check_all, chunk)
            scanned += len(chunk)
            if noun == "event":
                self._progress(len(chunk))
        return scanned

    def _hold_problem(self, row: Row) -> str | None:
        rebuilt = self._rebuild.holds.take(row[1])
        table = self._tx.repository.tables.holds
        return _compared(
            f"hold {row[1]!r}", table, row, rows.hold_row(rebuilt) if rebuilt else None
        )

    def _budget_problem(self, row: Row) -> str | None:
        rebuilt = self._rebuild.nodes.take(row[0])
        table = self._tx.repository.tables.budgets
        return _compared(
            f"budget {row[3]!r}", table, row, rows.node_row(rebuilt) if rebuilt else None
        )

    def _report_missing(self, noun: str, left_over: Shelf[Any]) -> None:
        for key, _ in left_over.items():
            self.report(f"{noun} {key!r} is in the journal but not stored")

    def report(self, problem: str) -> None:
        if len(self._problems) < MOST_PROBLEMS:
            self._problems.append(problem)
        else:
            self._unlisted += 1


def _compared(name: str, table: TableClause, stored: Row, rebuilt: Row | None) -> str | None:
    if rebuilt is None:
        return f"{name} is stored but not in the journal"
    if tuple(stored) == rebuilt:
        return None
    columns = table.columns.keys()
    return (
        f"{name}: {differences(*(dict(zip(columns, r, strict=True)) for r in (stored, rebuilt)))}"
    )
