"""Drawing the budget trees for the `status` command."""

from collections.abc import Iterator
from dataclasses import dataclass

from budgetstore import ResourceSnapshot, Snapshot, Window
from budgetstore.cli.output import Styled, cell, printable, show_table
from budgetstore.cli.values import window_text

_BAR = 12
_FIGURES = ("consumed", "reserved", "limit", "left")


@dataclass(frozen=True)
class Branch:
    snapshot: Snapshot
    label: str  # the budget's name, after the lines that join it to its parent
    indent: str  # the tree's vertical lines, to draw beside the budget's other rows
    is_top: bool  # the budget has no parent in the drawing


def _branches(snapshots: list[Snapshot]) -> Iterator[Branch]:
    """Work out the tree's lines for snapshots that are in depth-first order."""
    last_child = {snapshot.path.rpartition("/")[0]: snapshot.path for snapshot in snapshots}
    indents: dict[str, str] = {}
    for snapshot in snapshots:
        parent, _, name = snapshot.path.rpartition("/")
        label, below = snapshot.path, ""
        if parent in indents:
            last = last_child[parent] == snapshot.path
            label = f"{indents[parent]}{'└─' if last else '├─'} {name}"
            below = indents[parent] + ("   " if last else "│  ")
        indents[snapshot.path] = below
        indent = below + ("│" if snapshot.path in last_child else "")
        yield Branch(snapshot, label, indent, is_top=parent not in indents)


def draw(snapshots: list[Snapshot]) -> None:
    rows = (row for branch in _branches(snapshots) for row in _rows(branch))
    show_table(("budget", "resource", "", *_FIGURES, "resets"), rows, right=_FIGURES)


def _rows(branch: Branch) -> Iterator[list[object]]:
    snapshot = branch.snapshot
    label = Styled([(printable(branch.label), "bold")])
    if snapshot.cancelled:
        label.append((" (cancelled)", "red"))
    elif snapshot.suspended:
        label.append((" (suspended)", "red"))
    elif snapshot.deadline:
        label.append((f" (until {cell(snapshot.deadline)})", "yellow"))
    if snapshot.plan or snapshot.next_plan_at:
        label.append((f" [{_plan(snapshot)}]", "cyan"))
    lines = [
        line
        for name, resource in snapshot.resources.items()
        for line in _lines(branch, name, resource)
    ]
    for at, line in enumerate(lines or [[]]):
        yield [branch.indent if at else label, *line]


def _plan(snapshot: Snapshot) -> str:
    now, then = (cell(name or "no plan") for name in (snapshot.plan, snapshot.next_plan))
    return f"{now}, then {then} at {cell(snapshot.next_plan_at)}" if snapshot.next_plan_at else now


def _lines(branch: Branch, name: str, resource: ResourceSnapshot) -> Iterator[list[object]]:
    """Yield a resource's rows: its limits, lots and debt, or its usage if it has no limit."""
    path = branch.snapshot.path
    own = [window for window in resource.windows if window.scope == path]
    for window in resource.windows if branch.is_top else own:
        title = f"{name}/{window_text(window)}".removesuffix("/lifetime")
        if window.scope != path:
            title += f" of {window.scope}"
        figures = window.consumed, window.reserved, window.limit, window.remaining, window.resets_at
        yield [title, _bar(window), *figures]
    for lot in resource.balance.lots if resource.balance else ():
        title, drawn = f"  {lot.request_id or '(allowance)'}", lot.amount - lot.remaining
        yield [title, None, drawn, None, lot.amount, lot.remaining, lot.expires]
    if resource.balance and resource.balance.debt:
        yield [name, Styled([("debt", "red")]), resource.balance.debt]
    if not own and (resource.consumed or resource.reserved):
        # Leave `left` and `resets` blank: an ancestor's would make this lifetime total look
        # periodic.
        yield [name, Styled([("lifetime", "dim")]), resource.consumed, resource.reserved]
    if resource.unaccounted:
        yield [name, Styled([("unaccounted", "red")]), resource.unaccounted]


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
