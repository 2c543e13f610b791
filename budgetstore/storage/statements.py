"""Statements compiled once. Building and caching them is most of what a Core call costs."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import cached_property
from itertools import count
from typing import Any

from sqlalchemy import BigInteger, BindParameter, ColumnElement, Dialect, Text, bindparam
from sqlalchemy import literal_column as sql
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.elements import CompilerElement

from budgetstore.values.jsontext import to_json

# A statement with a hundred parameters takes most of them as one list, under this name.
CELLS = "cells"


class Statement:
    def __init__(self, construct: CompilerElement, dialect: Dialect) -> None:
        compiled = construct.compile(dialect=dialect)
        assert isinstance(compiled, SQLCompiler)
        self.sql = compiled.string
        self._order = compiled.positiontup
        names = dict.fromkeys(compiled.bind_names.values())
        self._names = [name for name in names if not name.startswith(CELLS)]
        self._cells = [f"{CELLS}_{at}" for at in range(len(names) - len(self._names))]

    @cached_property
    def numbered(self) -> str:
        """The SQL of a pyformat driver, with $1, $2 and so on for what `listed` gives."""
        places = {name: f"${at}" for at, name in enumerate(self._names + self._cells, 1)}
        return self.sql % places

    def listed(self, values: Mapping[str, Any]) -> list[Any]:
        return [*map(values.__getitem__, self._names), *values.get(CELLS, ())]

    def bound(self, values: Mapping[str, Any]) -> Any:
        return values if self._order is None else tuple([values[name] for name in self._order])


Call = tuple[Statement, Mapping[str, Any]]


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


def cells() -> Iterator[BindParameter[Any]]:
    """A parameter for each item of the CELLS list, in order."""
    return (bindparam(f"{CELLS}_{at}") for at in count())


def number(value: int) -> ColumnElement[int]:
    """A constant written into the statement, where the planner can see it."""
    return sql(str(value), BigInteger())
