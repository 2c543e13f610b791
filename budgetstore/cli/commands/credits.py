"""Commands for balances."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from budgetstore.cli import output, values
from budgetstore.cli.amounts import Units
from budgetstore.cli.app import command, json_option
from budgetstore.cli.commands.changes import report
from budgetstore.vocabulary import PRICE

if TYPE_CHECKING:
    from budgetstore import Budget, BudgetStore

_FIGURES = ("amount", "remaining", "priority")
_COLUMNS = (*_FIGURES, "starts", "expires")


@command("credit")
@click.argument("path")
@click.argument("resource")
@click.argument("amount")
@click.option("--request-id", required=True, help="Repeating it does not credit twice.")
@click.option("--expires", type=values.moment, metavar="TIME", help="When what is left lapses.")
@click.option("--starts", type=values.moment, metavar="TIME", help="When it can first be used.")
@click.option("--priority", type=int, default=100, help="The lowest number is used first.")
@click.option("--price", default="0", metavar="AMOUNT", help="What was paid, in cost's unit.")
def credit(
    store: BudgetStore, path: str, resource: str, amount: str, price: str, **options: Any
) -> None:
    """Add a lot of credit to a resource that has an allowance."""
    units = Units(store.resources())
    size, paid = units.read(resource, amount), units.read(PRICE, price)
    decision = store.budget(path).credit(resource, size, price=paid, **options)
    done = f"Credited {units.show(resource, size, exact=True)} of {resource} to {path}"
    report(decision, f"{done}, for {units.show(PRICE, paid, exact=True)}." if paid else f"{done}.")


@command("revoke")
@click.argument("path")
@click.argument("request_id")
@click.argument("amount", required=False)
@click.option("--debt", is_flag=True, help="What was already spent becomes debt.")
def revoke(store: BudgetStore, path: str, request_id: str, amount: str | None, debt: bool) -> None:
    """Take back the credit or top-up that had REQUEST_ID, or AMOUNT of a credit in all."""
    budget, size, part = store.budget(path), None, ""
    if amount is not None:
        found = store.events(budget=path, request_id=request_id, kind="credit")
        resource = next((each.details["resource"] for each in found if each.budget == path), "")
        units = Units(store.resources())
        size = units.read(resource, amount)
        part = f"{units.show(resource, size, exact=True)} of "
    report(budget.revoke(request_id, size, debt=debt), f"Revoked {part}{request_id}.")


@command("rewind")
@click.argument("path", required=False)
@click.option("--yes", is_flag=True, help="Do not ask whether this machine's clock is right.")
def rewind(store: BudgetStore, path: str | None, yes: bool) -> None:
    """Undo resets, expiries and plan moves that a clock far ahead made.

    With no PATH it rewinds every budget. Check this machine's clock first: if it is behind, all
    later spending is charged to the time that it reads, and that cannot be undone.
    """
    if not yes:
        now = output.cell(datetime.now(UTC))
        click.confirm(f"This machine's clock reads {now}. Is that right?", abort=True)
    budgets = [store.budget(path)] if path else _every_budget(store.budgets)
    rewound = 0
    for budget in budgets:
        if budget.rewind().event_id:
            output.say(f"Rewound {budget.path}.")
            rewound += 1
    if not rewound:
        output.say("Nothing is ahead of this clock.")


def _every_budget(page: Callable[..., list[Budget]]) -> Iterator[Budget]:
    after = None
    while budgets := page(after=after):
        for budget in budgets:
            yield budget
            yield from _every_budget(budget.children)
        after = budgets[-1].name


@command("balance", only_reads=True)
@click.argument("path")
@click.argument("resource")
@click.option("--at", type=values.moment, metavar="TIME", help="Show the balance at a past time.")
@json_option
def balance(
    store: BudgetStore, path: str, resource: str, at: datetime | None, as_json: bool
) -> None:
    """Show what is available, and the lots in the order of use."""
    found = store.budget(path).balance(resource, at=at)
    if as_json:
        output.show_json(found)
        return
    shown = partial(Units(store.resources()).apart, resource)
    if at is not None:
        output.say(f"{shown(found.net)[0]} at {output.cell(at.astimezone(UTC))}")
        return
    available, reserved, debt, postpaid = shown(
        found.available, found.reserved, found.debt, found.postpaid
    )
    to_bill = f", {postpaid} postpaid" if found.postpaid else ""
    output.say(f"{available} available, {reserved} reserved, {debt} debt{to_bill}")
    lines = [
        (
            lot.request_id or "(allowance)",
            *shown(lot.amount, lot.remaining),
            lot.priority,
            lot.starts,
            lot.expires,
        )
        for lot in (*found.lots, *found.upcoming)
    ]
    if lines:
        output.show_table(("credit", *_COLUMNS), lines, right=_FIGURES)


@command("history", only_reads=True)
@click.argument("path")
@click.argument("resource")
@click.option("--per", type=values.period, metavar="PERIOD", help="Only periods such as month.")
@click.option("--before", type=values.moment, metavar="TIME", help="Only those that ended before.")
@click.option("--limit", type=int, default=1000, help="At most this many (1000).")
@json_option
def history(store: BudgetStore, path: str, resource: str, as_json: bool, **options: Any) -> None:
    """List the ended periods that had usage, newest first, with what is to be billed for each."""
    periods = store.budget(path).history(resource, **options)
    if as_json:
        return output.show_json(periods)
    shown = partial(Units(store.resources()).apart, resource)
    figures = "limit", "used", "postpaid"
    lines = [
        (
            values.window_text(each),
            each.starts_at,
            each.resets_at,
            *shown(each.limit, each.consumed + each.owed, each.postpaid),
        )
        for each in periods
    ]
    if not lines:
        return output.say("No period with any usage has ended.")
    return output.show_table(("period", "from", "until", *figures), lines, right=figures)
