"""The `spending` command."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from io import StringIO, TextIOWrapper
from itertools import groupby
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import click

import budgetstore
from budgetstore.cli import choosing, output, values
from budgetstore.cli.app import command, json_option
from budgetstore.values.calendars import zone_name
from budgetstore.values.groupings import PERIODS, TAG

if TYPE_CHECKING:
    from budgetstore import BudgetStore, Spending, SpendingRow

_BAR = 24  # cells
_EIGHTHS = " ▏▎▍▌▋▊▉"
_MOST_RESOURCES = 6
_FORMS = {"hour": "%Y-%m-%d %H:%M %z", "month": "%Y-%m"}


@command("spending")
@click.option(
    "--by",
    multiple=True,
    metavar="GROUPING",
    help="hour, day, week, month, budget, grant or tag:KEY. Repeat it to group by several.",
)
@choosing.budget
@choosing.capability
@choosing.tag
@click.option("--since", metavar="WHEN", help="From this time, or this date in --tz.")
@click.option("--until", metavar="WHEN", help="Up to this time or date, which is left out.")
@click.option("--tz", default="UTC", metavar="ZONE", help="Where days begin (UTC).")
@click.option("--depth", type=click.IntRange(1), help="With --by budget: cut paths to this length.")
@click.option("--resource", metavar="NAME", help="What the bars show (cost).")
@click.option(
    "--top",
    type=click.IntRange(1),
    help="In the table, add up all but the largest so many (20, or 5 in each period).",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
@click.option("--plot", metavar="FILE", help="Draw a chart: a .png, .svg or .pdf.")
def spending(
    store: BudgetStore,
    resource: str | None,
    top: int | None,
    as_csv: bool,
    as_json: bool,
    plot: str | None,
    **asked: Any,
) -> None:
    """Add up what was spent, by period, budget, grant or tag."""
    if as_csv and as_json:
        raise click.UsageError("give either --csv or --json")
    zone = ZoneInfo(zone_name(asked["tz"]) or "UTC")
    for name in ("since", "until"):
        asked[name] = None if asked[name] is None else values.moment(asked[name], zone)
    if not (as_csv or as_json):  # a table goes period by period
        asked["by"] = sorted(asked["by"], key=lambda name: name not in PERIODS)
    report = store.spending(**asked)
    if plot is not None:
        try:
            report.plot(plot, resource=resource)
        except ImportError as error:
            raise click.UsageError(str(error)) from error
    if as_csv:
        _show_csv(report)
    elif as_json:
        output.show_json([*report])
    elif plot is None:
        _show_table(report, report.main_resource(resource), top)


def _show_csv(report: Spending) -> None:
    if sys.stdout.isatty():  # which would obey any escapes in a tag
        report.to_csv(text := StringIO())
        for line in text.getvalue().removesuffix("\r\n").split("\r\n"):
            output.say(line)
        return
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    sys.stdout.write("\ufeff")  # by which Excel knows UTF-8
    report.to_csv(sys.stdout)
    sys.stdout.flush()


def _show_table(report: Spending, main: str | None, top: int | None) -> None:
    total = report.total
    if not (total.calls or total.refusals):
        return output.say("No calls.")

    def size(row: SpendingRow) -> int:
        return row.amounts.get(main, 0) if main else row.calls

    resources = sorted(total.amounts, key=lambda name: name != main)[:_MOST_RESOURCES]
    unaccounted = [name for name in resources if name in total.unaccounted]

    def figures(row: SpendingRow) -> list[int]:
        return [
            row.calls,
            *([row.refusals] if total.refusals else []),
            *(row.unaccounted.get(name, 0) for name in unaccounted),
            *(row.amounts.get(name, 0) for name in reversed(resources)),
        ]

    counts = ["calls", *(["refusals"] if total.refusals else [])]
    counts += [*(f"unaccounted {name}" for name in unaccounted), *reversed(resources)]
    counts = [*map(output.printable, counts)]
    if not report.by:
        return output.show_table(counts, [figures(total)], right=counts)

    rows = _folded(report, size, top)
    largest, lines = max(map(size, rows)), []
    for above, row in zip([None, *rows], rows, strict=False):
        share = f"{size(row) / size(total):.1%}" if size(total) else ""
        names = _names(report.by, row, above)
        lines.append([*names, *figures(row), share, _bar(size(row), largest)])
    last = ["total", *[""] * (len(report.by) - 1), *figures(total)]
    lines.append([output.Styled([(output.cell(each), "bold")]) for each in last])
    # The space keeps a tag called "calls" from being aligned as that column is.
    keys = [f"{output.printable(name.removeprefix(TAG))} " for name in report.by]
    output.show_table([*keys, *counts, "share", ""], lines, right={*counts, "share"})
    if hidden := len({*total.amounts, *total.unaccounted}) - len(resources):
        output.remark(f"{hidden:,} more resources are in --csv and --json.")
    return None


class _Others(int):
    """Stands in a key for this many series that were added up."""


def _folded(
    report: Spending, size: Callable[[SpendingRow], int], top: int | None
) -> list[SpendingRow]:
    """Period by period, the largest series first, and then one row for all the rest."""
    timed = sum(name in PERIODS for name in report.by)
    most, rows = top or (5 if timed else 20), []
    for period, group in groupby(report, lambda row: row.key[:timed]):
        its = sorted(group, key=size, reverse=True)
        if len(its) > most + 1:
            rest = budgetstore.Spending(report.by, report.tz, its[most:])
            blanks = [""] * (len(report.by) - timed - 1)
            its[most:] = [replace(rest.total, key=(*period, _Others(len(rest)), *blanks))]
        rows += its
    return rows


def _names(by: tuple[str, ...], row: SpendingRow, above: SpendingRow | None) -> list[object]:
    names: list[object] = []
    for at, (name, part) in enumerate(zip(by, row.key, strict=True)):
        if isinstance(part, datetime):
            repeated = above is not None and above.key[at] == part
            names.append("" if repeated else f"{part:{_FORMS.get(name, '%Y-%m-%d')}}")
        elif isinstance(part, str):
            names.append(part)
        else:
            names.append(output.Styled([(f"({part:,} others)" if part else "(none)", "dim")]))
    return names


def _bar(size: int, largest: int) -> output.Styled:
    cells, eighths = divmod(max(8 * _BAR * size // largest, 1) if size else 0, 8)
    if (sys.stdout.encoding or "").lower().replace("-", "") != "utf8":
        return output.Styled([("#" * cells, "cyan")])
    return output.Styled([(("█" * cells + _EIGHTHS[eighths]).rstrip(), "cyan")])
