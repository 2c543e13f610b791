"""Writing the database, as of one instant, to a file."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from budgetstore.errors import InvalidInputError
from budgetstore.operations import part_way
from budgetstore.operations.audit.verifying import NEEDS_A_SNAPSHOT
from budgetstore.operations.files_and_progress import File, GivenFile, Progress
from budgetstore.operations.formats import export_format as fmt
from budgetstore.operations.formats.fields import RecordType
from budgetstore.operations.retention import erasing
from budgetstore.rules.core.state import Fence
from budgetstore.storage.queries.fetching import every_row
from budgetstore.storage.rows.tables import Record, Row, Table
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values.text.jsontext import to_json
from budgetstore.work.executor import Executor


def export(executor: Executor, file: File, progress: Progress) -> int:
    executor.require_unjoined("export_to", NEEDS_A_SNAPSHOT)
    given = GivenFile(file, _replacing)
    on_file = partial(executor.runtime.offload, given.use)

    def write_all(tx: Transaction, fence: Fence) -> int:
        erasing.require_none_under_way(tx, "an export")
        numbers, events = count(2), 0

        def write(*lines: Record) -> None:
            out.write("".join([to_json(line) + "\n" for line in lines]))

        def numbered(record_type: str, fields: Record) -> Record:
            return {"n": next(numbers), "type": record_type, **fields}

        def write_rows(kind: RecordType, table: Table, chunk: Sequence[Row]) -> None:
            private = table.columns - kind.fields.keys()
            lines = []
            for record in map(table.record, chunk):
                if kind is not fmt.USAGE or "invocation_count" in record:
                    for name in private:
                        record.pop(name, None)
                    lines.append(numbered(kind.name, record))
            write(*lines)

        def write_resources() -> None:
            for name, unit in fence.units.items():
                fields = {key: value for key, value in asdict(unit).items() if value is not None}
                write(numbered(fmt.RESOURCE.name, {"name": name, **fields}))

        with ExitStack() as stack:
            out = given.use(lambda: stack.enter_context(given.open()))
            on_file(write, {"format": fmt.FORMAT, "version": fmt.VERSION})
            for kind in fmt.RECORD_TYPES:
                if kind is fmt.RESOURCE:
                    on_file(write_resources)
                    continue
                table = getattr(tx.repository.tables, kind.table)
                for chunk in every_row(tx, table):
                    on_file(write_rows, kind, table, chunk)
                    if kind is fmt.EVENT:
                        events += len(chunk)
                        progress(len(chunk))
            on_file(write, numbered("end", {}))
            on_file(out.flush)
            on_file(stack.close)
        return events

    cut_short = "the stream has only part of the export; discard it and export again"
    with part_way.explaining(lambda: cut_short if given.stream_was_used else None):
        return executor.transact(Intent.SNAPSHOT, write_all)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[str]]:
    """Write to a temporary file and rename it, so that the export appears whole or not at all.

    A file that is already there is replaced only if it is an earlier export.
    """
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
