"""The expressions in reports and filters that the two databases spell differently."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Text, cast, func, literal, select
from sqlalchemy.sql.selectable import TableValuedAlias

from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import number
from budgetstore.storage.transaction import Transaction

Value = ColumnElement[Any]
PIECE = 32  # bits


def joined_sums(pieces: Sequence[Any], count: int) -> list[int]:
    """Puts together the pieces that `Spelling.sums` selected for so many amounts."""
    width = count and len(pieces) // count
    by_amount = (pieces[width * at : width * (at + 1)] for at in range(count))
    return [sum(int(piece or 0) << PIECE * n for n, piece in enumerate(its)) for its in by_amount]


class Spelling(ABC):
    @abstractmethod
    def text_at(self, document: Value, key: str) -> Value:
        """A member of a JSON object, or null. The key is never read as a path."""

    @abstractmethod
    def number_at(self, document: Value, key: str | Value) -> Value: ...

    @abstractmethod
    def members(self, document: Value) -> TableValuedAlias:
        """A table of each `key` and `value`, to be joined to the document's row."""

    @abstractmethod
    def items_at(self, document: Value, key: str) -> TableValuedAlias:
        """A table of each `value` in a member that is an array. The key must be a plain word."""

    @abstractmethod
    def first_names(self, path: Value, depth: int) -> Value: ...

    @abstractmethod
    def sums(self, amount: Value) -> list[Value]:
        """An exact sum, however large. Each piece counts for 2**PIECE times the one before."""

    def allow_scans(self, tx: Transaction) -> None:  # noqa: B027
        """The rest of the transaction means to read whole tables."""

    def leading(self, condition: ColumnElement[bool]) -> ColumnElement[bool]:
        """A condition whose index is to be used, however many rows the statistics give it."""
        return condition

    def has_tags(self, document: Value, tags: Mapping[str, Any]) -> list[ColumnElement[bool]]:
        return [self.text_at(document, key) == value for key, value in tags.items()]


class _Postgres(Spelling):
    def text_at(self, document: Value, key: str) -> Value:
        return document.op("->>", return_type=Text)(cast(key, Text))

    def number_at(self, document: Value, key: str | Value) -> Value:
        return cast(document.op("->")(cast(key, Text)), BigInteger)

    def members(self, document: Value) -> TableValuedAlias:
        return func.jsonb_each_text(document).table_valued("key", "value")

    def items_at(self, document: Value, key: str) -> TableValuedAlias:
        return func.jsonb_array_elements(document.op("->")(cast(key, Text))).table_valued("value")

    def first_names(self, path: Value, depth: int) -> Value:
        return func.substring(path, cast(f"^[^/]+(?:/[^/]+){{0,{depth - 1}}}", Text), type_=Text)

    def sums(self, amount: Value) -> list[Value]:
        return [func.sum(amount)]

    def allow_scans(self, tx: Transaction) -> None:
        tx.run("SET LOCAL enable_seqscan = on")


class _Sqlite(Spelling):
    def text_at(self, document: Value, key: str | Value) -> Value:
        # A path cannot hold a quote, and before SQLite 3.45 it does not match an escaped key.
        if isinstance(key, str) and re.fullmatch(r"[\w .:/-]+", key, re.ASCII):
            return func.json_extract(document, f'$."{key}"')
        each = self.members(document)
        return (
            select(each.c.value).where(each.c.key == key).correlate_except(each).scalar_subquery()
        )

    number_at = text_at

    def leading(self, condition: ColumnElement[bool]) -> ColumnElement[bool]:
        # Built with STAT4, it would sort the whole table for a value that most rows have.
        return func.unlikely(condition)

    def members(self, document: Value) -> TableValuedAlias:
        return func.json_each(document).table_valued("key", "value")

    def items_at(self, document: Value, key: str) -> TableValuedAlias:
        return func.json_each(document, f"$.{key}").table_valued("value")

    def first_names(self, path: Value, depth: int) -> Value:
        names = self.members(literal("[") + func.replace(func.json_quote(path), "/", '","') + "]")
        joined = select(func.group_concat(names.c.value, "/")).where(names.c.key < depth)
        return joined.correlate_except(names).scalar_subquery()

    def sums(self, amount: Value) -> list[Value]:
        low, high = amount.op("&")(number(2**PIECE - 1)), amount.op(">>")(number(PIECE))
        return [func.sum(low), func.sum(high)]


_SPELLINGS = {"postgresql": _Postgres(), "sqlite": _Sqlite()}


def spelling(repository: Repository) -> Spelling:
    return _SPELLINGS[repository.dialect_name]
