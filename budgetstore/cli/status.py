"""Drawing the budget trees for the `status` command."""

from collections.abc import Iterator
from functools import partial

from budgetstore import Snapshot, Window
from budgetstore.cli.amounts import Units
from budgetstore.cli.output import Styled, cell, printable, show_table
from budgetstore.cli.values import window_text, with_seats

_BAR = 12
_FIGURES = ("consumed", "reserved", "limit", "left")


def draw(snapshots: list[Snapshot], units: Units, *, as_trees: bool) -> None:
    """Print a table of snapshots. To be drawn as trees, they must be in depth-first order."""
    last_child = {snapshot.path.rpartition("/")[0]: snapshot.path for snapshot in snapshots}
    indents: dict[str, str] = {}  # by path: the tree's lines to draw beside that budget's children
    rows = []
    for snapshot in snapshots:
        parent, _, name = snapshot.path.rpartition("/")
        label, below = snapshot.path, ""
        if parent in indents:
            last = last_child[parent] == snapshot.path
            label = f"{indents[parent]}{'└─' if last else '├─'} {name}"
            below = indents[parent] + ("   " if last else "│  ")
        if as_trees:
            indents[snapshot.path] = below
        first, *others = [*_lines(snapshot, units, is_top=parent not in indents)] or [[]]
        indent = below + ("│" if as_trees and snapshot.path in last_child else "")
        rows += [[_label(snapshot, label), *first], *([indent, *line] for line in others)]
    show_table(("budget", "resource", "", *_FIGURES, "resets"), rows, right=_FIGURES)


def _label(snapshot: Snapshot, name: str) -> Styled:
    label = Styled([(printable(name), "bold")])
    if snapshot.cancelled:
        label.append((" (cancelled)", "red"))
    elif snapshot.suspended:
        label.append((" (suspended)", "red"))
    elif snapshot.deadline:
        label.append((f" (until {cell(snapshot.deadline)})", "yellow"))
    if snapshot.plan or snapshot.next_plan_at or snapshot.seats != 1:
        label.append((f" [{_plan(snapshot)}]", "cyan"))
    return label


def _plan(snapshot: Snapshot) -> str:
    now, then = (cell(name or "no plan") for name in (snapshot.plan, snapshot.next_plan))
    now += with_seats(None if snapshot.seats == 1 else snapshot.seats)
    then += with_seats(snapshot.next_seats)
    return f"{now}, then {then} at {cell(snapshot.next_plan_at)}" if snapshot.next_plan_at else now


def _lines(snapshot: Snapshot, units: Units, is_top: bool) -> Iterator[list[object]]:
    """Yield each resource's limits, lots and debt. `is_top` adds the ancestors' limits."""
    path = snapshot.path
    for name, resource in snapshot.resources.items():
        shown = partial(units.apart, name)
        own = [window for window in resource.windows if window.scope == path]
        for window in resource.windows if is_top else own:
            title = f"{name}/{window_text(window)}".removesuffix("/lifetime")
            if window.scope != path:
                title += f" of {window.scope}"
            figures = shown(window.consumed, window.reserved, window.limit, window.remaining)
            yield [title, _bar(window), *figures, window.resets_at]
        for lot in resource.balance.lots if resource.balance else ():
            title, drawn = f"  {lot.request_id or '(allowance)'}", lot.amount - lot.remaining
            yield [title, None, *shown(drawn, None, lot.amount, lot.remaining), lot.expires]
        if resource.balance and resource.balance.debt:
            yield [name, Styled([("debt", "red")]), *shown(resource.balance.debt)]
        if not own and (resource.consumed or resource.reserved):
            # An ancestor's `left` and `resets` would make this lifetime total look periodic.
            yield [
                name,
                Styled([("lifetime", "dim")]),
                *shown(resource.consumed, resource.reserved),
            ]
        if resource.unaccounted:
            yield [name, Styled([("unaccounted", "red")]), *shown(resource.unaccounted)]


def _bar(window: Window) -> Styled:
    def width(used: int) -> int:
        return min(_BAR, used * _BAR // window.limit) if window.limit else _BAR

    consumed, taken = width(window.consumed), width(window.consumed + window.reserved)
    return Styled(
        [
            ("█" * consumed, "green" if window.remaining else "red"),
            ("▒" * (taken - consumed), "yellow"),
            ("·" * (_BAR - taken), "dim"),
        ]
    )
