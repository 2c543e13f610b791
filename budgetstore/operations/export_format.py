"""The export format: JSON Lines, each line a numbered record with a `type`.

A record's other fields are the columns of its table, with nulls left out and JSON nested.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from budgetstore import models
from budgetstore.operations.rebuild import Inconsistent
from budgetstore.storage.rows import Row
from budgetstore.values import checks
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.jsontext import from_json, to_json

FORMAT = "budgetstore-export"
VERSION = 1
MAX_LINE = 32_000_000  # characters; several times the largest event that the limits allow

# Kinds of the composite path, which holds in this store never take.
UNSUPPORTED_KINDS = (
    "reserve_invocation",
    "authorize_cumulative_approval",
    "reverse_invocation",
    "capture_spend",
)


class RecordType:
    def __init__(self, name: str, model: type[models.Base], *private: str) -> None:
        self.name = name
        table = models.Base.metadata.tables[model.__tablename__]
        self._columns = list(table.columns)
        self._names = [column.name for column in self._columns]
        self._known = {*self._names, "n", "type"}
        self._private = dict.fromkeys(private, 0)
        self._nested = [c.name for c in self._columns if isinstance(c.type, models.JsonText)]
        self._integers = cache(self._integer_places)

    def line(self, number: int, row: Row) -> str:
        record = {"n": number, "type": self.name}
        record.update([pair for pair in zip(self._names, row, strict=True) if pair[1] is not None])
        for name in self._private:
            del record[name]
        for name in self._nested:
            if name in record:
                record[name] = from_json(str(record[name]))
        return to_json(record) + "\n"

    def row(self, record: dict[str, Any]) -> Row:
        """The record as a row whose every value suits its column."""
        if not self._known.issuperset(record):
            raise Inconsistent(
                f"{checks.shown(min(record.keys() - self._known))} is no known field"
            )
        for name in self._nested:
            if record.get(name) is not None:
                record[name] = to_json(record[name])
        row = tuple(map((record | self._private if self._private else record).get, self._names))
        for place, lowest, highest in self._integers(tuple(map(type, row))):
            if not lowest <= row[place] <= highest:  # type: ignore[operator]
                raise Inconsistent(f"{self._names[place]} is out of range")
        return row

    def _integer_places(self, types: Sequence[type]) -> list[tuple[int, int, int]]:
        """Check a pattern of types, of which a file has only a few, and find its ints."""
        places = []
        for place, (column, found) in enumerate(zip(self._columns, types, strict=True)):
            stored = getattr(column.type, "impl_instance", column.type).python_type
            if found is type(None) and not column.nullable:
                raise Inconsistent(f"{column.name} is missing")
            if found not in (stored, type(None)):
                raise Inconsistent(f"{column.name} must be {stored.__name__}, not {found.__name__}")
            if found is int:
                timed = isinstance(column.type, models.Instant)
                places.append((place, BEGINNING, FOREVER) if timed else (place, 0, MAX_AMOUNT))
        return places


# In the order in which they appear, between the header and the end.
JOURNAL = RecordType("journal", models.JournalRow, "id", "numbered_through")
CHECKPOINT = RecordType("checkpoint", models.CheckpointRow)
PRUNED_ID = RecordType("pruned_id", models.PrunedIdRow)
EVENT = RecordType("event", models.EventRow)
COUNTER = RecordType("counter", models.CounterRow)
USAGE = RecordType("usage", models.AccountRow, "version")


def header_line() -> str:
    return to_json({"format": FORMAT, "version": VERSION}) + "\n"


def end_line(number: int) -> str:
    return to_json({"n": number, "type": "end"}) + "\n"
