"""`Spending`, the report that callers get, and its export to CSV."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from typing import IO, Any, overload

from budgetstore.errors import InvalidInputError
from budgetstore.operations.files_and_progress import File
from budgetstore.operations.reports import chart, spreadsheets
from budgetstore.rules.core.state import COST
from budgetstore.values import checks
from budgetstore.values.units import NO_RESOURCES, Resources

# A row's key has one part for each grouping: a period's start, text, or None if the calls lack it.
Key = tuple[Any, ...]
_FIGURES = ("amounts", "unaccounted", "owed", "spent")  # of a row, in the order of a CSV's columns


@dataclass(frozen=True, slots=True)
class SpendingRow:
    """The totals of the calls that share a key. A resource that they did not use is left out."""

    key: Key
    calls: int
    refusals: int
    amounts: Mapping[str, int]  # what was charged
    unaccounted: Mapping[str, int]  # what was spent above the amounts that were charged
    # The part of `unaccounted` that counts against limits.
    owed: Mapping[str, int] = field(default_factory=dict)

    @property
    def spent(self) -> dict[str, int]:
        """All that the calls used: `amounts` plus `unaccounted`."""
        return _add_up([self.amounts, self.unaccounted])


def parts_of(row: SpendingRow, resource: str | None) -> chart.Parts:
    """Split a row's spending of a resource for drawing. With no resource, count its calls."""
    if resource is None:
        return chart.Parts(row.calls, 0, 0)
    owed = row.owed.get(resource, 0)
    return chart.Parts(row.amounts.get(resource, 0), owed, row.unaccounted.get(resource, 0) - owed)


def default_resource(used: Collection[str]) -> str | None:
    """`cost` if it was used, else the first resource by name. None means calls."""
    return COST if COST in used else min(used, default=None)


class Spending(Sequence[SpendingRow]):
    """A report's rows, sorted by key with None last. `by` names the parts of each key.

    `resources` has the units that were defined when the report was read.
    """

    def __init__(
        self,
        by: tuple[str, ...],
        tz: str,
        rows: list[SpendingRow],
        resources: Resources = NO_RESOURCES,
    ) -> None:
        self.by, self.tz, self._rows, self.resources = by, tz, rows, resources

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, at: int) -> SpendingRow: ...
    @overload
    def __getitem__(self, at: slice) -> list[SpendingRow]: ...
    def __getitem__(self, at: int | slice) -> SpendingRow | list[SpendingRow]:
        return self._rows[at]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spending | list) and self._rows == list(other)

    def __repr__(self) -> str:
        return f"<Spending by {list(self.by)}: {len(self):,} rows>"

    @property
    def total(self) -> SpendingRow:
        """The sum of all the rows, with an empty key."""
        return SpendingRow(
            (),
            sum(row.calls for row in self),
            sum(row.refusals for row in self),
            _add_up(row.amounts for row in self),
            _add_up(row.unaccounted for row in self),
            _add_up(row.owed for row in self),
        )

    def main_resource(self, resource: str | None = None) -> str | None:
        """Choose what to draw: `resource`, else `cost`, else the first used. None means calls."""
        used = [*self.total.spent]
        if resource is None:
            return default_resource(used)
        if checks.text("resource", resource) not in used and used:
            raise InvalidInputError("resource", f"{resource!r} is not among {checks.shown(used)}")
        return resource

    def to_csv(self, file: File) -> None:
        """Write to a path, or to a text stream that was opened with `newline=""`.

        Text that a spreadsheet would take for a formula gets an apostrophe before it, and control
        characters are spelt out. Raises InvalidInputError if the file cannot be written.
        """
        spreadsheets.write(file, self._lines)

    def _lines(self) -> Iterator[list[object]]:
        total = self.total
        columns = [(figure, name) for figure in _FIGURES for name in getattr(total, figure)]
        leading = [*self.by, "calls", "refusals"]
        headings = [_heading(*column, taken=leading) for column in columns]
        # Each column of a defined resource is repeated at the end, in whole units.
        units = {
            at: unit for at, (_, name) in enumerate(columns) if (unit := self.resources.of(name))
        }
        headings += [f"decimal:{headings[at]}" for at in units]
        yield [*map(spreadsheets.text, leading + headings)]
        for row in self:
            figures = {figure: getattr(row, figure) for figure in _FIGURES}
            amounts = [figures[figure].get(name, 0) for figure, name in columns]
            decimals = (spreadsheets.decimal(unit, amounts[at]) for at, unit in units.items())
            yield [*map(_cell, self.by, row.key), row.calls, row.refusals, *amounts, *decimals]

    def plot(self, file: str | PathLike[str] | IO[bytes], *, resource: str | None = None) -> None:
        """Draw all that was spent of one resource: over time or, with no period, as a ranking.

        A path's ending chooses the format, such as .png, .svg or .pdf, and a stream gets PNG.
        Raises InvalidInputError, or ImportError without the `plot` extra.
        """
        name = self.main_resource(resource)
        bars = [(row.key, parts_of(row, name)) for row in self]
        chart.draw(file, self.by, self.tz, name or "calls", self.resources.of(name or ""), bars)


def _add_up(amounts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in amounts:
        total.update(each)
    return dict(sorted(total.items()))


def _heading(figure: str, resource: str, taken: Collection[str]) -> str:
    if figure != "amounts":
        return f"{figure}:{resource}"
    # A resource named like another column, such as "calls", gets the heading "amount:calls".
    return f"amount:{resource}" if resource in taken or ":" in resource else resource


def _cell(grouping: str, part: datetime | str | None) -> str:
    if isinstance(part, datetime):
        return part.isoformat() if grouping == "hour" else part.date().isoformat()
    return spreadsheets.text(part or "")
