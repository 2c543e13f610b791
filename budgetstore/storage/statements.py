"""Statements compiled once. Building and caching them is most of what a Core call costs."""

from collections.abc import Mapping
from enum import IntEnum
from functools import cached_property
from typing import Any

from sqlalchemy import BigInteger, BindParameter, ColumnElement, Dialect, Text, bindparam
from sqlalchemy import literal_column as sql
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.elements import CompilerElement
from sqlalchemy.sql.selectable import SelectBase

from budgetstore.storage.rows import to_json


class Statement:
    def __init__(self, construct: CompilerElement, dialect: Dialect) -> None:
        compiled = construct.compile(dialect=dialect)
        assert isinstance(compiled, SQLCompiler)
        self.sql = compiled.string
        self.is_query = isinstance(construct, SelectBase)
        self._order = compiled.positiontup
        self._names = list(dict.fromkeys(compiled.bind_names.values()))

    @cached_property
    def numbered(self) -> tuple[bytes, list[str]]:
        """The SQL of a pyformat driver with $1, $2 and so on, and the name of each."""
        places = {name: f"${place}" for place, name in enumerate(self._names, 1)}
        return (self.sql % places).encode(), self._names

    def bound(self, values: Mapping[str, Any]) -> Any:
        return values if self._order is None else tuple([values[name] for name in self._order])


class Arity(IntEnum):
    """How many values a lookup has. One is passed as it is, and many as one JSON array."""

    NONE = 0
    ONE = 1
    MANY = 2


def put_list(values: dict[str, Any], name: str, items: list[str]) -> Arity:
    if not items:
        return Arity.NONE
    values[name] = items[0] if len(items) == 1 else to_json(items)
    return Arity.ONE if len(items) == 1 else Arity.MANY


def text_value(name: str) -> BindParameter[str]:
    return bindparam(name, type_=Text())


def int_value(name: str) -> BindParameter[int]:
    return bindparam(name, type_=BigInteger())


def number(value: int) -> ColumnElement[int]:
    """A constant written into the statement, where the planner can see it."""
    return sql(str(value), BigInteger())
