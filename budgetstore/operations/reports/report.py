"""A spending report, as callers get it."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import IO, Any, overload

from budgetstore.errors import InvalidInputError
from budgetstore.operations.files_and_progress import File, GivenFile, Opened
from budgetstore.operations.reports import chart
from budgetstore.rules.core.state import COST
from budgetstore.values import checks
from budgetstore.values.text.printing import printable

# For each grouping: a period's start as a datetime, or text, or None where a call has none.
Key = tuple[Any, ...]

# A spreadsheet runs a cell that begins with one of these. The last is how it is told not to.
_NOT_TEXT = (*"=+-@\uff1d\uff0b\uff0d\uff20", "'")
# A terminal obeys these when a file is printed. Tabs and whole line breaks are ordinary text.
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


@dataclass(frozen=True, slots=True)
class SpendingRow:
    """The calls that share a key. A resource of which they used nothing is left out."""

    key: Key
    calls: int
    refusals: int
    amounts: Mapping[str, int]  # what was charged
    unaccounted: Mapping[str, int]  # what was spent beyond that
    owed: Mapping[str, int] = field(default_factory=dict)  # the part of it that counts against caps

    @property
    def spent(self) -> dict[str, int]:
        """All that the calls used: `amounts` plus `unaccounted`."""
        return _added([self.amounts, self.unaccounted])


def parts_of(row: SpendingRow, resource: str | None) -> chart.Parts:
    """What the row spent of a resource, split for drawing. With no resource, its calls."""
    if resource is None:
        return chart.Parts(row.calls, 0, 0)
    owed = row.owed.get(resource, 0)
    return chart.Parts(row.amounts.get(resource, 0), owed, row.unaccounted.get(resource, 0) - owed)


class Spending(Sequence[SpendingRow]):
    """Rows in the order of their keys, with None last. `by` names the parts of a key."""

    def __init__(self, by: tuple[str, ...], tz: str, rows: list[SpendingRow]) -> None:
        self.by, self.tz, self._rows = by, tz, rows

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, at: int) -> SpendingRow: ...
    @overload
    def __getitem__(self, at: slice) -> list[SpendingRow]: ...
    def __getitem__(self, at: int | slice) -> SpendingRow | list[SpendingRow]:
        return self._rows[at]

    def __iter__(self) -> Iterator[SpendingRow]:
        return iter(self._rows)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spending | list) and self._rows == list(other)

    def __repr__(self) -> str:
        return f"<Spending by {list(self.by)}: {len(self):,} rows>"

    @property
    def total(self) -> SpendingRow:
        """All the rows as one, with an empty key."""
        return SpendingRow(
            (),
            sum(row.calls for row in self),
            sum(row.refusals for row in self),
            _added(row.amounts for row in self),
            _added(row.unaccounted for row in self),
            _added(row.owed for row in self),
        )

    def main_resource(self, resource: str | None = None) -> str | None:
        """The one to draw: that named, or else `cost`, or the first by name. None for calls."""
        used = [*self.total.spent]
        if resource is None:
            return COST if COST in used else next(iter(used), None)
        if checks.text("resource", resource) not in used and used:
            raise InvalidInputError("resource", f"{resource!r} is not among {checks.shown(used)}")
        return resource

    def to_csv(self, file: File) -> None:
        """Write to a path, or to a text stream that was opened with `newline=""`.

        Text that a spreadsheet would take for a formula gets an apostrophe before it, and control
        characters are spelt out. Raises InvalidInputError if the file cannot be written.
        """
        given = GivenFile(file, _for_spreadsheets)

        def write() -> None:
            with given.open() as stream:
                csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC).writerows(self._lines())

        given.use(write)

    def _lines(self) -> Iterator[list[object]]:
        total = self.total
        resources = [*total.spent]
        headings = [*self.by, "calls", "refusals"]
        # The prefix keeps a resource apart from any other column.
        headings += [f"amount:{n}" if n in headings or ":" in n else n for n in total.amounts]
        headings += [f"unaccounted:{name}" for name in total.unaccounted]
        headings += [f"owed:{name}" for name in total.owed]
        headings += [f"spent:{name}" for name in resources]
        yield [*map(_inert, headings)]
        for row in self:
            yield [
                *map(_cell, self.by, row.key),
                *(row.calls, row.refusals),
                *(row.amounts.get(name, 0) for name in total.amounts),
                *(row.unaccounted.get(name, 0) for name in total.unaccounted),
                *(row.owed.get(name, 0) for name in total.owed),
                *(sum(parts_of(row, name)) for name in resources),
            ]

    def plot(self, file: str | PathLike[str] | IO[bytes], *, resource: str | None = None) -> None:
        """Draw all that was spent of one resource: over time or, with no period, as a ranking.

        A path's ending chooses the format, such as .png, .svg or .pdf, and a stream gets PNG.
        Raises InvalidInputError, or ImportError without the `plot` extra.
        """
        name = self.main_resource(resource)
        bars = [(row.key, parts_of(row, name)) for row in self]
        chart.draw(file, self.by, self.tz, name or "calls", bars)


def _added(amounts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in amounts:
        total.update(each)
    return dict(sorted(total.items()))


def _for_spreadsheets(path: Path) -> Opened:
    # Excel knows UTF-8 only by its byte order mark, which pandas passes over.
    return path.open("w", encoding="utf-8-sig", newline="")


def _cell(grouping: str, part: datetime | str | None) -> str:
    if isinstance(part, datetime):
        return part.isoformat() if grouping == "hour" else part.date().isoformat()
    return _inert(part or "")


def _inert(text: str) -> str:
    shown = _CONTROLS.sub(lambda found: printable(found[0]), text)
    return f"'{shown}" if text.lstrip().startswith(_NOT_TEXT) else shown
