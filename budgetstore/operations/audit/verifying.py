"""Checking that every stored hold, budget and counter is what the journal says it should be."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from budgetstore.operations.audit.rebuild import Rebuild
from budgetstore.operations.audit.temporary_storage import SpillingMap, open_scratch
from budgetstore.operations.damage import DAMAGE, Inconsistent, describe, require_equal
from budgetstore.operations.files_and_progress import Progress
from budgetstore.operations.retention import erasing
from budgetstore.rules.core.state import Fence
from budgetstore.storage.queries.fetching import every_row
from budgetstore.storage.rows.tables import Record, Row, Table
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import units
from budgetstore.values.records import Verification
from budgetstore.work.executor import Executor

MOST_PROBLEMS = 1_000
NEEDS_A_SNAPSHOT = "it needs a snapshot of its own"


def verify(executor: Executor, progress: Progress) -> Verification:
    executor.require_unjoined("verify", NEEDS_A_SNAPSHOT)

    def check(tx: Transaction, fence: Fence) -> Verification:
        erasing.require_none_under_way(tx, "verify")
        with closing(open_scratch()) as scratch:
            return _audit(executor.runtime.offload, tx, fence, Rebuild(scratch), progress)

    return executor.transact(Intent.SNAPSHOT, check)


def _audit(
    offload: Callable[..., Any], tx: Transaction, fence: Fence, rebuild: Rebuild, progress: Progress
) -> Verification:
    problems: list[str] = []
    events = unlisted = 0

    def report(problem: str) -> None:
        nonlocal unlisted
        if len(problems) < MOST_PROBLEMS:
            problems.append(problem)
        else:
            unlisted += 1

    def scan(name: str, check: Callable[[Record], object]) -> None:
        nonlocal events
        table: Table = getattr(tx.repository.tables, name)

        def check_all(chunk: Sequence[Row]) -> None:
            for row in chunk:
                try:
                    check(table.record(row))
                except DAMAGE as damage:
                    unparsed = dict(zip(table.columns, row, strict=True))
                    report(f"{rebuild.name_of(name, unparsed)}: {describe(damage)}")

        for chunk in every_row(tx, table):
            offload(check_all, chunk)
            if name == "events":
                events += len(chunk)
                progress(len(chunk))

    def report_unstored(rebuilt: SpillingMap[Any]) -> None:
        for record in rebuilt.records():
            report(f"{rebuild.name_of(rebuilt.name, record)} is in the journal but not stored")

    for name, check in rebuild.checks.items():
        scan(name, check)
    scan("checkpoints", rebuild.with_account)
    offload(lambda: [*map(report, rebuild.missing())])
    for rebuilt, key_of in rebuild.rebuilt.items():  # last, since comparing removes their rows
        scan(rebuilt.name, partial(_compare, rebuilt, key_of))
        offload(report_unstored, rebuilt)
    if rebuild.journal.get("prunes") and not fence.pruned:
        report("the fence does not say that history was pruned, so ids can be reused")
    try:
        units.from_stored(fence.resources)
    except ValueError as damage:
        report(f"the definitions of resources are malformed ({damage}); define them again")
    return Verification(events, problems + ([f"and {unlisted:,} more"] if unlisted else []))


def _compare(table: SpillingMap[Any], key_of: Callable[[Record], Any], stored: Record) -> None:
    rebuilt = table.pop_record(key_of(stored))
    if rebuilt is None:
        raise Inconsistent("it is stored but not in the journal")
    stored["version"] = 0  # rebuilt rows have version 0, so sound rows now pass one quick `==`
    require_equal(stored, rebuilt)
