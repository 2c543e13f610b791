"""Writing the database, as of one instant, to a file."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from budgetstore.errors import InvalidInputError
from budgetstore.operations import export_format as fmt
from budgetstore.operations.progress import File, Progress, opener
from budgetstore.operations.verifying import NEEDS_A_SNAPSHOT
from budgetstore.storage import maintenance, rows
from budgetstore.storage.rows import Row
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.work.executor import Executor


def export(executor: Executor, file: File, progress: Progress) -> int:
    executor.require_unjoined("export_to", NEEDS_A_SNAPSHOT)
    offload, opened = executor.runtime.offload, opener(file, _replacing)

    def write_all(tx: Transaction, _: object) -> int:
        t, numbers, events = tx.repository.tables, count(2), 0

        def write(kind: fmt.RecordType, chunk: Sequence[Row]) -> None:
            kept = (row for row in chunk if kind is not fmt.USAGE or rows.usage_from(row))
            out.write("".join([kind.line(next(numbers), row) for row in kept]))

        with ExitStack() as stack:
            out = stack.enter_context(opened())
            out.write(fmt.header_line())
            for kind, table in (
                (fmt.JOURNAL, t.journal),
                (fmt.CHECKPOINT, t.checkpoints),
                (fmt.PRUNED_ID, t.pruned_ids),
                (fmt.EVENT, t.events),
                (fmt.COUNTER, t.counters),
                (fmt.USAGE, t.accounts),
            ):
                for chunk in maintenance.every_row(tx, table):
                    offload(write, kind, chunk)
                    if kind is fmt.EVENT:
                        events += len(chunk)
                        progress(len(chunk))
            out.write(fmt.end_line(next(numbers)))
            offload(out.flush)
            offload(stack.close)
        return events

    return executor.transact(Intent.SNAPSHOT, write_all)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[str]]:
    """The file appears whole or not at all, and replaces nothing but an earlier export."""
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("w", encoding="utf-8") as stream:
            yield stream
        return
    path = path.resolve()
    if path.exists() and path.stat().st_size:
        with path.open("rb") as existing:
            if fmt.FORMAT.encode() not in existing.read(100):
                raise InvalidInputError("file", f"{str(path)!r} exists and is not an export")
    with NamedTemporaryFile(
        "w", encoding="utf-8", newline="\n", dir=path.parent, delete=False
    ) as out:
        try:
            yield out
            out.flush()
            os.fsync(out.fileno())
            out.close()
            Path(out.name).replace(path)
        finally:
            Path(out.name).unlink(missing_ok=True)
