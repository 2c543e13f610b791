"""The one description of each table, drawn from its model, and the forms that its rows take."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Select,
    TableClause,
    Text,
    TypeDecorator,
    cast,
    column,
    select,
    table,
)
from sqlalchemy.types import TypeEngine

from budgetstore import models
from budgetstore.storage.rows.unrolling import function
from budgetstore.values.text.jsontext import from_json, to_json

# A record has values by column name, with nulls left out, JSON parsed and instants as microseconds.
Record = dict[str, Any]
# A row has a value for every column, in the table's order, as the driver takes or gives it.
Row = Sequence[Any]


def _plain_type(source: Column[Any]) -> TypeEngine[Any]:
    if isinstance(source.type, JSON):
        return Text()
    stored = source.type.impl_instance if isinstance(source.type, TypeDecorator) else source.type
    return {int: BigInteger, str: Text, bool: Boolean}[stored.python_type]()  # type: ignore[no-any-return]


class Table:
    """A model's table in the store's schema, with each column as the driver sees it."""

    def __init__(self, model: type[models.Base], schema: str | None) -> None:
        columns = models.Base.metadata.tables[model.__tablename__].columns
        self.name = model.__tablename__
        self.short_name = self.name.removeprefix("budgetstore_")
        self.clause: TableClause = table(
            self.name, *(column(each.name, _plain_type(each)) for each in columns), schema=schema
        )
        self.c = self.clause.c
        self.columns = [str(each.name) for each in columns]
        self.readable: dict[str, ColumnElement[Any]] = dict(self.c.items())
        if model is models.EventRow:
            self.readable["event_id"] = models.whole_event_id(self.c).label("event_id")
        self.key = [each.name for each in columns if each.primary_key]
        # An update sets only these columns, so that it can leave the others' indexes alone.
        fixed = {*self.key, *_NEVER_CHANGED}
        self.changing: list[str] = [name for name in self.columns if name not in fixed]
        self.documents = [each.name for each in columns if isinstance(each.type, JSON)]
        self._json_texts = [each.name for each in columns if isinstance(each.type, models.JsonText)]
        self._flags = [each.name for each in columns if isinstance(each.type, Boolean)]
        self._writers = [(self.columns.index(name), to_json) for name in self.documents]
        self._writers += [(self.columns.index(name), _sorted_json) for name in self._json_texts]

    def select(self) -> Select[Any]:
        """Select every column, for `record`. JSON comes as text, which all drivers treat alike."""
        return self._select

    @cached_property
    def _select(self) -> Select[Any]:
        as_text = {name: cast(self.c[name], Text).label(name) for name in self.documents}
        return select(*(self.readable | as_text).values())

    @cached_property
    def record(self) -> Callable[[Row], Record]:
        """A function that converts a row which `select` found."""
        readers = dict.fromkeys(self.documents + self._json_texts, "from_json")
        readers |= dict.fromkeys(self._flags, "bool")
        lines = [f"{', '.join(self.columns)} = row", "record = {}"]
        for name in self.columns:
            lines += [f"if {name} is not None: record[{name!r}] = {readers.get(name, '')}({name})"]
        return function("record(row)", [*lines, "return record"], from_json=from_json)

    def record_from_object(self, json_object: Record) -> Record:
        """Convert a row that the database gave as a JSON object."""
        record = {name: value for name, value in json_object.items() if value is not None}
        for name in self._json_texts:
            record[name] = from_json(record[name])
        for name in self._flags:  # SQLite gives 0 or 1
            record[name] = bool(record[name])
        return record

    def as_object(self, record: Record) -> Record:
        """Convert a record to the JSON object from which the database can fill a row."""
        return record | {name: _sorted_json(record[name]) for name in self._json_texts}

    def row(self, record: Record) -> Row:
        return tuple(self.encode(map(record.get, self.columns)))

    def encode(self, values: Iterable[Any]) -> list[Any]:
        """Make a row of these values, which are in the columns' order, by writing out its JSON."""
        row = [*values]
        for position, write in self._writers:
            value = row[position]  # an empty document is stored as null
            row[position] = write(value) if value or write is _sorted_json else None
        return row


def _sorted_json(value: object) -> str:
    return json.dumps(value, sort_keys=True)


class Tables:
    def __init__(self, schema: str | None) -> None:
        self.fence = Table(models.FenceRow, schema)
        self.accounts = Table(models.AccountRow, schema)
        self.holds = Table(models.HoldRow, schema)
        self.events = Table(models.EventRow, schema)
        self.mentions = Table(models.MentionRow, schema)
        self.budgets = Table(models.BudgetRow, schema)
        self.plans = Table(models.PlanRow, schema)
        self.counters = Table(models.CounterRow, schema)
        self.journal = Table(models.JournalRow, schema)
        self.checkpoints = Table(models.CheckpointRow, schema)
        self.pruned_ids = Table(models.PrunedIdRow, schema)
        self.by_name = {name: each for name, each in vars(self).items() if isinstance(each, Table)}


_NEVER_CHANGED = {
    *("account", "capability_id", "grant_index", "caps", "hold_id", "request_id", "authority"),
    *("admitted_at", "root", "budget", "also_under", "parent_id", "name", "path", "made_with"),
    *("deadline", "prefix"),
}
