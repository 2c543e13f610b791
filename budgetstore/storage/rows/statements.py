"""Statements compiled once, since building one is most of what SQLAlchemy Core costs a call."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import BigInteger, BindParameter, ColumnElement, Dialect, Text, bindparam
from sqlalchemy import literal_column as sql
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.elements import CompilerElement


class Statement:
    def __init__(self, construct: CompilerElement, dialect: Dialect) -> None:
        compiled = construct.compile(dialect=dialect)
        assert isinstance(compiled, SQLCompiler)
        self.sql = compiled.string
        self._order = compiled.positiontup

    def bound(self, values: Mapping[str, Any]) -> Any:
        return values if self._order is None else tuple([values[name] for name in self._order])


def text_value(name: str) -> BindParameter[str]:
    return bindparam(name, type_=Text())


def int_value(name: str) -> BindParameter[int]:
    return bindparam(name, type_=BigInteger())


def tag_parameters(keys: Iterable[str]) -> dict[str, ColumnElement[str]]:
    """A parameter for the value of each tag, by key. `tag_values` fills them in."""
    return {key: text_value(f"tag_{at}") for at, key in enumerate(keys)}


def tag_values(tags: Mapping[str, str]) -> dict[str, str]:
    return {f"tag_{at}": value for at, value in enumerate(tags.values())}


def number(value: int) -> ColumnElement[int]:
    """A constant written into the statement, where the planner can see it."""
    return sql(str(value), BigInteger())
