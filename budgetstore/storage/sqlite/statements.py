"""The SQL of `calls/steps.py` and `calls/lookups.py`, put together as statements for SQLite."""

from collections.abc import Callable, Iterable, Mapping
from operator import itemgetter
from typing import NamedTuple

from budgetstore.storage.calls.lookups import LOOKUPS, Lookup
from budgetstore.storage.calls.steps import FIELD, STEPS, Step
from budgetstore.storage.rows.conversions import USAGE
from budgetstore.storage.rows.tables import Row, Table, Tables


class Check(NamedTuple):
    """A subquery that is 0 if the guard of any of a step's items fails.

    For grants it is otherwise a JSON array, with the stored usage of each grant that has a row.
    """

    select: str
    placeholders: str  # for one item
    parameters: Callable[[Row], Row]  # of one item

    def for_items(self, count: int) -> str:
        return f"({self.select} FROM (VALUES {', '.join([self.placeholders] * count)}))"


def check(step: Step, table: str) -> Check:
    # The table's name goes in last, here and below, since a schema's name could look like a field.
    found = f"SELECT ({step.requires}) IS TRUE FROM {{0}} WHERE {step.key}"
    sql = f"min(coalesce(({found}), {step.may_be_absent}))"
    if step is STEPS["grants"]:
        usage = f"SELECT json_array({', '.join(USAGE)}) FROM {{0}} WHERE {step.key}"
        sql = f"iif({sql}, json_group_array(json(({usage}))), 0)"
    fields = [*dict.fromkeys(FIELD.findall(sql))]
    sql = FIELD.sub(lambda field: f"column{fields.index(field[1]) + 1}", sql)
    placeholders = f"({', '.join('?' * len(fields))})"
    return Check(f"SELECT {sql.format(table)}", placeholders, _picker(step, fields))


def write(step: Step, table: str) -> tuple[str, Callable[[Row], Row]]:
    """The SQL, and what gives its parameters from an item with the write's token at its end."""
    changes = ", ".join(f"{name} = {value}" for name, value in step.updates.items())
    sql = f"UPDATE {{0}} SET {changes} WHERE {step.key}"
    if step.inserts:
        sql = f"INSERT INTO {{0}} ({', '.join(step.inserts)})"
        sql += f" VALUES ({', '.join(step.inserts.values())})"
        if changes:
            sql += f" ON CONFLICT ({', '.join(step.table.key)}) DO UPDATE SET {changes}"
    return FIELD.sub("?", sql).format(table), _picker(step, FIELD.findall(sql))


def _picker(step: Step, fields: Iterable[str]) -> Callable[[Row], Row]:
    """A function that takes these fields from an item."""
    first, *rest = map([*step.fields, "new_version"].index, fields)
    return itemgetter(first, *rest) if rest else itemgetter(slice(first, first + 1))


def read(tables: Tables, names: Mapping[str, str], *kinds: str) -> str:
    """One statement, so that it sees one instant. Each row is a table's name and its JSON objects.

    Its parameters are the generation whose plans the caller has, then each kind's items as JSON.
    """

    def select(table: str, condition: str, for_each: str) -> str:
        # Not a join, for which SQLite scans any table that was tiny when ANALYZE last ran.
        rows = f"json_group_array({_json_object(getattr(tables, table))})"
        found = f"SELECT {rows} FROM {names[table]} AS t WHERE {condition}"
        return f"SELECT '{table}', ({found}) {for_each}"

    parts = [
        select("fence", "id = 1", ""),
        select("plans", "true", f"FROM {names['fence']} WHERE id = 1 AND generation <> ?"),
    ]
    for kind in kinds:
        table, condition = LOOKUPS[kind]
        condition = FIELD.sub(
            lambda field: f"json_extract(item.value, '$[{Lookup._fields.index(field[1])}]')",
            condition,
        )
        parts.append(select(table, condition.format_map(names), "FROM json_each(?) AS item"))
    return " UNION ALL ".join(parts)


def _json_object(table: Table) -> str:
    pairs = (
        f"'{name}', json(t.{name})" if name in table.documents else f"'{name}', t.{name}"
        for name in table.columns
    )
    return f"json_object({', '.join(pairs)})"
