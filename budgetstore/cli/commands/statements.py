"""The `statement` and `credit-report` commands."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import click

from budgetstore.cli import output, values
from budgetstore.cli.amounts import apart
from budgetstore.cli.app import combine, command, json_option
from budgetstore.values.calendars import zone_name

if TYPE_CHECKING:
    from budgetstore import BudgetStore, CreditReport, CreditRow, Statement

_range_and_form = combine(
    click.option("--since", metavar="WHEN", help="From this time, or this date in the zone."),
    click.option("--until", metavar="WHEN", help="Up to this time or date, which is left out."),
    click.option("--csv", "as_csv", is_flag=True, help="Print CSV."),
    json_option,
)


def _range(tz: str | None, as_csv: bool, as_json: bool, **texts: str | None) -> dict[str, Any]:
    if as_csv and as_json:
        raise click.UsageError("give either --csv or --json")
    moment = partial(values.moment, zone=ZoneInfo(zone_name(tz) or "UTC"))
    return {name: None if text is None else moment(text) for name, text in texts.items()}


@command("statement", only_reads=True)
@click.argument("path")
@click.argument("resource")
@click.option("--tz", metavar="ZONE", help="Where days begin (the budget's own zone).")
@_range_and_form
def statement(store: BudgetStore, path: str, resource: str, tz: str | None, **asked: Any) -> None:
    """Show where a budget's credits came from and went, with a running balance."""
    budget = store.budget(path)
    found = budget.statement(resource, tz=tz, **_range(tz or budget.snapshot().tz, **asked))
    if asked["as_csv"]:
        output.show_csv(found.to_csv)
    elif asked["as_json"]:
        names = "opening", "lines", "closing", "tz"
        output.show_json({name: getattr(found, name) for name in names})
    else:
        _show_statement(found)


def _show_statement(found: Statement) -> None:
    # All are shown to the same number of decimals, so that the lines can be seen to add up.
    figures = (each for line in found.lines for each in (line.amount, line.balance))
    shown = iter(apart(found.unit, found.opening, *figures, found.closing))
    texts = ["request_id", "actor", "reason"]
    texts = [name for name in texts if any(getattr(line, name) for line in found.lines)]
    rows: list[list[object]] = [["", "opening", "", next(shown)]]
    for line in found.lines:
        when = f"{line.at:%Y-%m-%d}" if line.kind == "used" else f"{line.at:%Y-%m-%d %H:%M}"
        rows.append([when, line.kind, next(shown), next(shown), *(getattr(line, n) for n in texts)])
    rows.append(["", "closing", "", next(shown)])
    headings = [f"date ({output.printable(found.tz)})", "kind", "amount", "balance", *texts]
    output.show_table(headings, rows, right=("amount", "balance"))


@command("credit-report", only_reads=True)
@click.argument("resource")
@click.option("--by", default="month", metavar="PERIOD", help="day, week, month, quarter or year.")
@click.option("--tz", default="UTC", metavar="ZONE", help="Where days begin (UTC).")
@_range_and_form
def credit_report(store: BudgetStore, resource: str, by: str, tz: str, **asked: Any) -> None:
    """Add up every budget's statement by period, with revenue earned and deferred."""
    when = _range(tz, **asked)
    with output.progress("Adding up", "balances") as progress:
        report = store.credit_report(resource, by=by, tz=tz, progress=progress, **when)
    if asked["as_csv"]:
        output.show_csv(report.to_csv)
    elif asked["as_json"]:
        output.show_json(report.rows)
    elif report.total is None:
        output.say(f"No budget had a balance of {resource!r} in that time.")
    else:
        _show_report(report, report.total)


def _show_report(report: CreditReport, total: CreditRow) -> None:
    from budgetstore.operations.statements.credit_report import FIGURES, MONEY

    rows = [*report, total]
    used = {name for name in FIGURES if any(getattr(row, name) for row in rows)}
    names = [n for n in FIGURES if n not in MONEY and n in {"opening", "closing", *used}]
    money = MONEY if used.intersection(MONEY) else ()
    shown = iter(apart(report.unit, *(getattr(row, name) for row in rows for name in names)))
    prices = iter(apart(report.price_unit, *(getattr(row, n) for row in rows for n in money)))
    form = "%Y-%m" if report.by in ("month", "quarter") else "%Y-%m-%d"
    labels = [*(f"{row.starts_at:{form}}" for row in report), "total"]
    lines = [
        [label, *(next(shown) for _ in names), *(next(prices) for _ in money)] for label in labels
    ]
    return output.show_table([report.by, *names, *money], lines, right=FIGURES)
