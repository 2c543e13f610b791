"""SQL expressions that SQLite and PostgreSQL write differently, mostly for JSON and for sums."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Grouping, Text, any_, cast, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, array
from sqlalchemy.sql.selectable import TableValuedAlias

from budgetstore.storage.rows.statements import number
from budgetstore.storage.sql_runner import SqlRunner
from budgetstore.values.searches import Search

Value = ColumnElement[Any]
_PIECE_BITS = 32
_SHALLOW = 3  # searching a path for slashes is quicker than JSON, but its SQL doubles with each


def join_sums(pieces: Sequence[Any], count: int) -> list[int]:
    """Rebuild `count` exact totals from the columns that `DialectSql.sums` selected for them."""
    width = count and len(pieces) // count
    by_amount = (pieces[width * at : width * (at + 1)] for at in range(count))
    return [
        sum(int(piece or 0) << _PIECE_BITS * n for n, piece in enumerate(its)) for its in by_amount
    ]


class DialectSql(ABC):
    @abstractmethod
    def text_at(self, document: Value, key: str) -> Value:
        """The text under a key of a JSON object, or null. The key is never parsed as a path."""

    @abstractmethod
    def number_at(self, document: Value, key: str | Value) -> Value: ...

    @abstractmethod
    def members(self, document: Value) -> TableValuedAlias:
        """A table of a JSON object's `key` and `value` pairs, to join to the object's row."""

    @abstractmethod
    def items_at(self, document: Value, key: str) -> TableValuedAlias:
        """A table of each `value` in the JSON array under `key`, which must be a plain word."""

    @abstractmethod
    def items_of(self, text: Value) -> TableValuedAlias:
        """A table of each `value` in a JSON array that is given as text."""

    @abstractmethod
    def first_names(self, path: Value, depth: int) -> Value:
        """A path cut to its first names: "a/b/c" at depth 2 is "a/b"."""

    @abstractmethod
    def has_letters(self, name: Value, search: Search) -> ColumnElement[bool]: ...

    @abstractmethod
    def sums(self, *amounts: Value) -> list[Value]:
        """Columns for `join_sums`. SQLite's SUM overflows, so it sums two 32-bit halves."""

    def allow_scans(self, tx: SqlRunner) -> None:  # noqa: B027
        """Let the planner scan whole tables until the transaction ends."""

    def leading(self, condition: ColumnElement[bool]) -> ColumnElement[bool]:
        """Make the planner use this condition's index, however many rows it expects to match."""
        return condition

    def probe(self, column: Value, value: Value) -> ColumnElement[bool]:
        """Equality for a join that is to look each value up in the column's index."""
        return column == value

    def has_tags(self, document: Value, tags: Mapping[str, Any]) -> list[ColumnElement[bool]]:
        return [self.text_at(document, key) == value for key, value in tags.items()]


class PostgresSql(DialectSql):
    def text_at(self, document: Value, key: str) -> Value:
        return document.op("->>", return_type=Text)(cast(key, Text))

    def number_at(self, document: Value, key: str | Value) -> Value:
        return cast(document.op("->")(cast(key, Text)), BigInteger)

    def members(self, document: Value) -> TableValuedAlias:
        return func.jsonb_each_text(document).table_valued("key", "value")

    def items_at(self, document: Value, key: str) -> TableValuedAlias:
        return func.jsonb_array_elements(document.op("->")(cast(key, Text))).table_valued("value")

    def items_of(self, text: Value) -> TableValuedAlias:
        return func.jsonb_array_elements(cast(text, JSONB)).table_valued("value")

    def first_names(self, path: Value, depth: int) -> Value:
        names = Grouping(func.string_to_array(path, "/", type_=ARRAY(Text)))
        return func.array_to_string(names[number(1) : number(depth)], "/", type_=Text)

    def has_letters(self, name: Value, search: Search) -> ColumnElement[bool]:
        return name.regexp_match(search.pattern)

    def sums(self, *amounts: Value) -> list[Value]:
        return [*map(func.sum, amounts)]

    def allow_scans(self, tx: SqlRunner) -> None:
        tx.run("SET LOCAL enable_seqscan = on")

    def probe(self, column: Value, value: Value) -> ColumnElement[bool]:
        # With `=`, the planner may read the whole index for a hash join.
        return column == any_(array([value]))


class SqliteSql(DialectSql):
    def text_at(self, document: Value, key: str | Value) -> Value:
        # A JSON path cannot contain a quote, nor match an escaped key before SQLite 3.45.
        if isinstance(key, str) and re.fullmatch(r"[\w .:/-]+", key, re.ASCII):
            return func.json_extract(document, f'$."{key}"')
        each = self.members(document)
        return (
            select(each.c.value).where(each.c.key == key).correlate_except(each).scalar_subquery()
        )

    number_at = text_at

    def leading(self, condition: ColumnElement[bool]) -> ColumnElement[bool]:
        # Without this hint, SQLite with STAT4 scans and sorts the table when most rows match.
        return func.unlikely(condition)

    def members(self, document: Value) -> TableValuedAlias:
        return func.json_each(document).table_valued("key", "value")

    def items_at(self, document: Value, key: str) -> TableValuedAlias:
        return func.json_each(document, f"$.{key}").table_valued("value")

    def items_of(self, text: Value) -> TableValuedAlias:
        return func.json_each(text).table_valued("value")

    def first_names(self, path: Value, depth: int) -> Value:
        if depth <= _SHALLOW:
            end: Value = func.instr(path + "/", "/")
            for _ in range(depth - 1):
                end = end + func.instr(func.substr(path + "/", end + 1), "/")
            return func.substr(path, 1, end - 1, type_=Text)
        names = self.members(literal("[") + func.replace(func.json_quote(path), "/", '","') + "]")
        joined = select(func.group_concat(names.c.value, "/")).where(names.c.key < depth)
        return joined.correlate_except(names).scalar_subquery()

    def has_letters(self, name: Value, search: Search) -> ColumnElement[bool]:
        # Brackets make a wildcard plain, but inside them a lone "^" would mean "not".
        sets = (forms if forms == "^" else f"[{forms}]" for forms in search.letters)
        return name.bool_op("GLOB")(f"*{''.join(sets)}*")

    def sums(self, *amounts: Value) -> list[Value]:
        halves = ("&", 2**_PIECE_BITS - 1), (">>", _PIECE_BITS)
        return [func.sum(each.op(op)(number(n))) for each in amounts for op, n in halves]
