"""Declaring the fields of an export's records, and checking a record against its declaration."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from budgetstore.operations.damage import Inconsistent
from budgetstore.storage.rows.tables import Record
from budgetstore.values import checks
from budgetstore.values.instants import BEGINNING, FOREVER


class Field(NamedTuple):
    type: type
    lowest: int = 0
    highest: int = checks.MAX_AMOUNT


TEXT, FLAG, OBJECT, LIST, NUMBER = map(Field, (str, bool, dict, list, int))
INSTANT = Field(int, BEGINNING, FOREVER)
# Indexes and positions keep rising after an import, so leave room below a cursor's 18 digits.
INDEX = Field(int, 0, 10**17)


class RecordType:
    """One type of record. `table` is an attribute of `Tables`; `upgraded` converts to today's."""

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
        self.required, self._required = required, {*_by_name(required)}
        self.fields = _by_name(required) | _by_name(optional or {})

    def read(self, given: Record) -> Record:
        """Check a line's fields, and return them as a current record. Raises Inconsistent."""
        if None in given.values():  # a null means the same as a field that is left out
            given = {name: value for name, value in given.items() if value is not None}
        for name, value in given.items():
            field, found = self.fields.get(name), type(value)
            if field is None:
                raise Inconsistent(f"{checks.shown(name)} is no known field")
            if found is not field.type:
                raise Inconsistent(f"{name} must be {field.type.__name__}, not {found.__name__}")
            if found is int and not field.lowest <= value <= field.highest:
                raise Inconsistent(f"{name} is out of range")
        if missing := self._required.difference(given):
            raise Inconsistent(f"{min(missing)} is missing")
        return self._upgraded(given)


def _by_name(names_by_field: Mapping[Field, str]) -> dict[str, Field]:
    return {name: field for field, names in names_by_field.items() for name in names.split()}
