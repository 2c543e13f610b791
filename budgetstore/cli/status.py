"""Gathering and drawing the budget trees."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.table import Column, Table
from rich.text import Text

from budgetstore import Budget, ResourceSnapshot, Snapshot, Window
from budgetstore.cli.output import cell, printable

_BAR = 12


@dataclass(frozen=True)
class Branch:
    snapshot: Snapshot
    label: str  # its name, after the lines that join it to its parent
    indent: str  # the lines that pass by its further rows


def walk(budgets: list[Budget], most: int, indent: str | None = None) -> Iterator[Branch]:
    """Depth first. The caller stops reading when it has enough."""
    for budget in budgets:
        last = budget is budgets[-1]
        if indent is None:
            label, below = budget.path, ""
        else:
            label = f"{indent}{'└─' if last else '├─'} {budget.name}"
            below = indent + ("   " if last else "│  ")
        children = budget.children(limit=most)
        yield Branch(budget.snapshot(), label, below + ("│" if children else ""))
        yield from walk(children, most, below)


def drawn(branches: list[Branch]) -> Table:
    figures = (
        Column(name, justify="right", overflow="fold")
        for name in ("consumed", "reserved", "limit", "left")
    )
    names = (Column(name, overflow="fold") for name in ("budget", "resource"))
    table = Table(
        *names,
        Column(min_width=_BAR),
        *figures,
        Column("resets", overflow="fold"),
        box=None,
        pad_edge=False,
    )
    for branch in branches:
        snapshot = branch.snapshot
        first = Text(printable(branch.label), "bold")
        if snapshot.cancelled:
            first.append(" (cancelled)", "red")
        elif snapshot.deadline:
            first.append(f" (until {cell(snapshot.deadline)})", "yellow")
        lines = [
            line
            for name, resource in snapshot.resources.items()
            for line in _lines(snapshot.path, name, resource)
        ]
        for at, line in enumerate(lines or [[]]):
            table.add_row(Text(branch.indent) if at else first, *line)
    return table


def _lines(path: str, name: str, resource: ResourceSnapshot) -> Iterator[list[Text]]:
    """One for each of the budget's own limits, or else one for what it has used."""
    own = [window for window in resource.windows if window.scope == path]
    for window in own:
        title = name if window.resets_at is None else f"{name}/{window.per}"
        figures = window.consumed, window.reserved, window.limit, window.remaining, window.resets_at
        yield [Text(printable(title)), _bar(window), *(Text(cell(each)) for each in figures)]
    if not own and (resource.consumed or resource.reserved):
        used = resource.consumed, resource.reserved, None, resource.remaining, resource.resets_at
        yield [Text(printable(name)), Text(), *(Text(cell(each)) for each in used)]
    if resource.unaccounted:
        yield [Text(printable(name)), Text("unaccounted", "red"), Text(cell(resource.unaccounted))]


def _bar(window: Window) -> Text:
    def width(used: int) -> int:
        return min(_BAR, used * _BAR // window.limit) if window.limit else _BAR

    consumed, taken = width(window.consumed), width(window.consumed + window.reserved)
    return Text.assemble(
        ("█" * consumed, "green" if window.remaining else "red"),
        ("▒" * (taken - consumed), "yellow"),
        ("·" * (_BAR - taken), "dim"),
    )
