"""Commands that show what was spent."""

from __future__ import annotations

import signal
import time
from collections.abc import Sequence
from shlex import quote
from typing import TYPE_CHECKING, Any

import click

from budgetstore.cli import event_rows, output, values
from budgetstore.cli.amounts import Units
from budgetstore.cli.app import combine, command, json_option
from budgetstore.cli.filters import call_filters
from budgetstore.values.checks import MAX_PAGE
from budgetstore.vocabulary import Disposition, EventKind

if TYPE_CHECKING:
    from budgetstore import BudgetStore, HoldRecord

_POLL = 0.5

_limit = click.option(
    "--limit", type=click.IntRange(1, MAX_PAGE - 1), default=1000, help="At most this many (1000)."
)
_listing = combine(
    call_filters,
    click.option("--request-id", metavar="ID", help="Only this request, with all its attempts."),
    click.option("--since", type=values.moment, metavar="WHEN", help="From this time or date."),
    click.option("--until", type=values.moment, metavar="WHEN", help="Before this time or date."),
    click.option("--newest-first", is_flag=True, help="List them backwards."),
    click.option("--after", type=click.IntRange(0), default=0, help="Past this commit index."),
    _limit,
    json_option,
)


@command("status", only_reads=True)
@click.argument("path", required=False)
@click.option("--search", metavar="TEXT", help="Only budgets whose name contains this.")
@click.option("--depth", type=click.IntRange(1), help="Only budgets this deep; a root's is 1.")
@click.option("--order", type=click.Choice(["path", "use"]), help="With use, the fullest first.")
@click.option("--after", metavar="PATH", help="Past this budget.")
@_limit
@json_option
def show_status(
    store: BudgetStore, path: str | None, limit: int, as_json: bool, **options: Any
) -> None:
    """Draw the budget trees, or the one at PATH, and list the grants."""
    from budgetstore.cli import status

    chosen = {name: value for name, value in options.items() if value is not None}
    budgets = store.snapshots(budget=path, limit=limit + 1, **chosen)
    grants = store.usages(limit=limit + 1) if path is None and not chosen else []
    truncated = max(len(budgets), len(grants)) > limit
    budgets, grants = budgets[:limit], grants[:limit]
    if as_json:
        return output.show_json({"budgets": budgets, "grants": grants, "truncated": truncated})
    units = Units(store.resources())
    if budgets:
        status.draw(budgets, units, as_trees=not chosen)
    if budgets and grants:
        output.say("")
    if grants:
        lines = (
            (
                u.capability_id,
                u.grant_index,
                u.invocation_count,
                *map(units.figure, (u.exposed, u.realized)),
            )
            for u in grants
        )
        output.show_table(("grant", "index", "invocations", "exposed", "realized"), lines)
    if not (budgets or grants):
        output.say("No such budgets." if chosen else "No budgets or grants yet.")
    if truncated:
        pages = chosen and chosen.get("order") != "use"
        advice = f"add --after {quote(budgets[-1].path)}" if pages else "name a PATH"
        output.remark(f"Only the first {limit:,} are shown; {advice}, or raise --limit.")
    return None


@command("holds", only_reads=True)
@click.option("--disposition", type=click.Choice([*map(str, Disposition)]))
@click.option("--open", "only_open", is_flag=True, help="The same as --disposition open.")
@_listing
def holds(store: BudgetStore, only_open: bool, **filters: Any) -> None:
    """List holds, oldest first."""
    if only_open and filters["disposition"]:
        raise click.UsageError("give either --open or --disposition")
    if only_open:
        filters["disposition"] = Disposition.OPEN
    headings = ("index", "admitted", "state", "remaining", "realized", "expires", "hold")
    _show_page(store, store.holds, headings, _hold_line, **filters)


@command("events", only_reads=True)
@click.option("--hold", "hold_id", help="Only this hold's events.")
@click.option("--kind", type=click.Choice([*map(str, EventKind)]))
@click.option("--allowed/--refused", default=None, help="Only what was allowed, or refused.")
@click.option("--follow", is_flag=True, help="Go on printing events as they commit.")
@click.option("--cursor", help="With --follow: resume from the cursor that it last printed.")
@_listing
def events(store: BudgetStore, follow: bool, cursor: str | None, **filters: Any) -> None:
    """List the journal, oldest first."""
    if cursor is not None and not follow:
        raise click.UsageError("--cursor needs --follow")
    if not follow:
        return _show_page(store, store.events, event_rows.HEADINGS, event_rows.row, **filters)
    if filters["newest_first"]:
        raise click.UsageError("give either --follow or --newest-first")
    return _follow(store, cursor, **filters)


def _follow(store: BudgetStore, cursor: str | None, as_json: bool, **filters: Any) -> None:
    del filters["limit"]  # following has no end
    store.events(limit=1, **filters)  # reports a bad filter now, not at the first event
    page = store.follow(cursor)
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while True:
            order = {event.commit_index: at for at, event in enumerate(page.events)}
            chosen = store.events(among=[*order], limit=len(order), **filters) if order else []
            if chosen and not as_json:  # a resource may have been defined since the last page
                units = Units(store.resources())
            for event in sorted(chosen, key=lambda event: order[event.commit_index]):
                if as_json:
                    output.show_json(event)
                else:
                    output.say("  ".join(map(output.cell, event_rows.row(event, units))).rstrip())
            cursor = page.cursor
            if not order:
                time.sleep(_POLL)
            page = store.follow(cursor)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        if cursor is not None:
            output.remark(f"Resume with --cursor {cursor}")


def _show_page(
    store: BudgetStore,
    read: Any,
    headings: Sequence[str],
    row: Any,
    limit: int,
    as_json: bool,
    **filters: Any,
) -> None:
    found = read(limit=limit + 1, **filters)
    if as_json:
        output.show_json(found[:limit])
    else:
        units = Units(store.resources())
        output.show_table(headings, (row(each, units) for each in found[:limit]))
    if len(found) > limit:
        output.remark(f"There are more; continue with --after {found[limit - 1].commit_index}")


def _hold_line(hold: HoldRecord, units: Units) -> tuple[object, ...]:
    marks = ["captured"] if hold.captured and hold.closed_at is None else []
    state = ", ".join([hold.disposition, *marks, *(["reaped"] if hold.reaped else [])])
    expires = None if hold.closed_at else hold.reserved_until
    figures = units.figure(hold.remaining), units.figure(hold.realized)
    return str(hold.commit_index), hold.admitted_at, state, *figures, expires, hold.hold_id
