"""How a version of the export format describes a type of record, and checks one against it."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from budgetstore.operations.damage import Inconsistent
from budgetstore.storage.tables import Record
from budgetstore.values import checks
from budgetstore.values.instants import BEGINNING, FOREVER


class Field(NamedTuple):
    type: type
    lowest: int = 0
    highest: int = checks.MAX_AMOUNT


TEXT, FLAG, OBJECT, LIST, NUMBER = map(Field, (str, bool, dict, list, int))
INSTANT = Field(int, BEGINNING, FOREVER)
# Indexes and positions go on rising after an import, and a cursor has 18 digits for each.
INDEX = Field(int, 0, 10**17)


class RecordType:
    """`table` is its name in `Tables`. `upgraded` turns a record of an old version into today's."""

    def __init__(
        self,
        name: str,
        table: str,
        required: Mapping[Field, str],
        optional: Mapping[Field, str] | None = None,
        *,
        upgraded: Callable[[Record], Record] = lambda record: record,
    ) -> None:
        self.name, self.table, self._upgraded = name, table, upgraded
        self._required = _by_name(required)
        self.fields = self._required | _by_name(optional or {})
        self._integers = lru_cache(maxsize=1024)(self._integers_among)

    def read(self, given: Record) -> Record:
        """A line's fields as a record whose every value suits its column."""
        if None in given.values():
            given = {name: value for name, value in given.items() if value is not None}
        for name, lowest, highest in self._integers(tuple(given), tuple(map(type, given.values()))):
            if not lowest <= given[name] <= highest:
                raise Inconsistent(f"{name} is out of range")
        return self._upgraded(given)

    def _integers_among(
        self, names: Sequence[str], types: Sequence[type]
    ) -> list[tuple[str, int, int]]:
        """Check a pattern of names and types, of which a file has only a few."""
        integers = []
        for name, found in zip(names, types, strict=True):
            field = self.fields.get(name)
            if field is None:
                raise Inconsistent(f"{checks.shown(name)} is no known field")
            if found is not field.type:
                raise Inconsistent(f"{name} must be {field.type.__name__}, not {found.__name__}")
            if found is int:
                integers.append((name, field.lowest, field.highest))
        if missing := self._required.keys() - names:
            raise Inconsistent(f"{min(missing)} is missing")
        return integers


def _by_name(names_by_field: Mapping[Field, str]) -> dict[str, Field]:
    return {name: field for field, names in names_by_field.items() for name in names.split()}
