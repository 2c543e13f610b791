"""The one description of each table, drawn from its model, and the forms that its rows take."""

import json
from collections.abc import Callable, Sequence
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

# Values by column name, with nulls left out, JSON parsed and instants as microseconds.
Record = dict[str, Any]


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
        self.clause: TableClause = table(
            self.name, *(column(each.name, _plain_type(each)) for each in columns), schema=schema
        )
        self.c = self.clause.c
        self.columns = [each.name for each in columns]
        self.readable: dict[str, ColumnElement[Any]] = dict(self.c.items())
        if model is models.EventRow:
            self.readable["event_id"] = models.whole_event_id(self.c).label("event_id")
        self.key = [each.name for each in columns if each.primary_key]
        # Leaving alone what never changes spares its indexes.
        self.changing = [name for name in self.columns if name not in {*self.key, *_FIXED}]
        self.documents = [each.name for each in columns if isinstance(each.type, JSON)]
        self.texts = [each.name for each in columns if isinstance(each.type, models.JsonText)]
        self._flags = [each.name for each in columns if isinstance(each.type, Boolean)]

    def select(self) -> Select[Any]:
        """Every column, for `record`. JSON comes as text, which all drivers treat alike."""
        return self._select

    @cached_property
    def _select(self) -> Select[Any]:
        as_text = {name: cast(self.c[name], Text).label(name) for name in self.documents}
        return select(*(self.readable | as_text).values())

    @cached_property
    def record(self) -> Callable[[Sequence[Any]], Record]:
        """Takes a row that was selected, in the order of the columns."""
        readers = dict.fromkeys(self.documents + self.texts, "from_json")
        readers |= dict.fromkeys(self._flags, "bool")
        lines = [f"{', '.join(self.columns)} = row", "record = {}"]
        for name in self.columns:
            lines += [f"if {name} is not None: record[{name!r}] = {readers.get(name, '')}({name})"]
        return function("record(row)", [*lines, "return record"], from_json=from_json)

    def unpacked(self, packed: Record) -> Record:
        """A row that the database gave as a JSON object."""
        record = {name: value for name, value in packed.items() if value is not None}
        for name in self.texts:
            record[name] = from_json(record[name])
        for name in self._flags:
            record[name] = bool(record[name])
        return record

    def packed(self, record: Record) -> Record:
        """The record as the database takes it in a JSON object."""
        if not self.texts:
            return record
        return record | {name: _in_order(record[name]) for name in self.texts}

    @cached_property
    def row(self) -> Callable[[Record], tuple[Any, ...]]:
        """Gives a record as parameters, in the order of the columns."""
        writers = dict.fromkeys(self.documents, "to_json") | dict.fromkeys(self.texts, "in_order")
        values = (
            f"{writers.get(name, '')}(record[{name!r}]) if {name!r} in record else None"
            for name in self.columns
        )
        body = [f"return {', '.join(values)}"]
        return function("row(record)", body, to_json=to_json, in_order=_in_order)


def _in_order(value: object) -> str:
    return json.dumps(value, sort_keys=True)


class Tables:
    def __init__(self, schema: str | None) -> None:
        self.schema = schema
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


_FIXED = {
    *("account", "capability_id", "grant_index", "caps", "hold_id", "request_id", "authority"),
    *("admitted_at", "root", "budget", "also_under", "parent_id", "name", "path", "made_with"),
    *("deadline", "prefix"),
}
