"""The `spending` command."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import click

import budgetstore
from budgetstore.cli import output, values
from budgetstore.cli.amounts import Units
from budgetstore.cli.app import command, json_option
from budgetstore.cli.filters import call_filters
from budgetstore.values.calendars import zone_name
from budgetstore.values.groupings import PERIODS, TAG

if TYPE_CHECKING:
    from budgetstore import BudgetStore, Spending, SpendingRow
    from budgetstore.operations.reports.chart import Parts

_BAR = 24  # the width of the longest bar, in characters
_EIGHTHS = " ▏▎▍▌▋▊▉"
# For each part of a bar: its character, an ASCII fallback, its colour, and its text in the legend.
_CELLS = {
    "charged": ("█", "#", "cyan", "charged"),
    "owed": ("▒", "+", "red", "owed (over the cap, or over its hold)"),
    "waived": ("░", ".", "yellow", "waived"),
}
_JSON_FIELDS = ("key", "calls", "refusals", "amounts", "unaccounted", "owed", "spent")
_MOST_RESOURCES = 6
_FORMS = {"hour": "%Y-%m-%d %H:%M %z", "month": "%Y-%m"}


@command("spending", only_reads=True)
@click.option(
    "--by",
    multiple=True,
    metavar="GROUPING",
    help="hour, day, week, month, budget, grant or tag:KEY. Repeat it to group by several.",
)
@call_filters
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
    if not (as_csv or as_json):  # a table is ordered by period first
        asked["by"] = sorted(asked["by"], key=lambda name: name not in PERIODS)
    report = store.spending(**asked)
    if plot is not None:
        try:
            report.plot(plot, resource=resource)
        except ImportError as error:
            raise click.UsageError(str(error)) from error
    if as_csv:
        output.show_csv(report.to_csv)
    elif as_json:
        output.show_json([{name: getattr(row, name) for name in _JSON_FIELDS} for row in report])
    elif plot is None:
        _show_table(report, report.main_resource(resource), top)


def _show_table(report: Spending, main: str | None, top: int | None) -> None:
    from budgetstore.operations.reports.report import parts_of

    total, units = report.total, Units(report.resources)
    if not (total.calls or total.refusals):
        return output.say("No calls.")

    def size(row: SpendingRow) -> int:
        return sum(parts_of(row, main))

    resources = sorted(total.spent, key=lambda name: name != main)[:_MOST_RESOURCES]

    def columns(row: SpendingRow) -> Iterator[tuple[str, object]]:
        yield "calls", row.calls
        if total.refusals:
            yield "refusals", row.refusals
        for name in reversed(resources):  # the main resource comes last, next to its bar
            shown = partial(units.show, name)
            yield name, shown(row.amounts.get(name, 0))
            if name in total.unaccounted:
                yield f"unaccounted {name}", shown(row.unaccounted.get(name, 0))
                yield "of which owed", shown(row.owed.get(name, 0))
                yield f"spent {name}", shown(row.spent.get(name, 0))

    def figures(row: SpendingRow) -> list[object]:
        return [figure for _, figure in columns(row)]

    counts = [output.printable(heading) for heading, _ in columns(total)]
    if not report.by:
        return output.show_table(counts, [figures(total)], right=counts)

    rows = _largest_rows(report, size, top)
    largest, lines = max(map(size, rows)), []
    for above, row in zip([None, *rows], rows, strict=False):
        share = f"{size(row) / size(total):.1%}" if size(total) else ""
        names = _names(report.by, row, above)
        lines.append([*names, *figures(row), share, _bar(parts_of(row, main), largest)])
    last = ["total", *[""] * (len(report.by) - 1), *figures(total)]
    lines.append([output.Styled([(output.cell(each), "bold")]) for each in last])
    # The trailing space keeps a tag named "calls" from being right-aligned like the calls column.
    keys = [f"{output.printable(name.removeprefix(TAG))} " for name in report.by]
    output.show_table([*keys, *counts, "share", ""], lines, right={*counts, "share"})
    if main in total.unaccounted:
        shown = (part for part, figure in parts_of(total, main)._asdict().items() if figure)
        output.say("  ".join(f"{_cells(part, 1)[0]} {_CELLS[part][-1]}" for part in shown))
    if hidden := len(total.spent) - len(resources):
        output.remark(f"{hidden:,} more resources are in --csv and --json.")
    return None


class _Others(int):
    """A part of a row's key that stands for this many smaller rows, shown as "(3 others)"."""


def _largest_rows(
    report: Spending, size: Callable[[SpendingRow], int], top: int | None
) -> list[SpendingRow]:
    """For each period, list the largest rows and then one row that adds up all the others."""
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


def _bar(parts: Parts, largest: int) -> output.Styled:
    size = sum(parts)
    cells, eighths = divmod(max(8 * _BAR * size // largest, 1) if size else 0, 8)
    if size == parts.charged:
        text, colour = _cells("charged", cells)
        return output.Styled([((text + _EIGHTHS[eighths * _has_utf8()]).rstrip(), colour)])
    # Each part gets a cell at least, so that a small overage can still be seen.
    drawn = {part: figure for part, figure in parts._asdict().items() if figure}
    return output.Styled(_cells(p, max(round(_BAR * n / largest), 1)) for p, n in drawn.items())


def _cells(part: str, count: int) -> tuple[str, str]:
    solid, plain, colour, _ = _CELLS[part]
    return (solid if _has_utf8() else plain) * count, colour


def _has_utf8() -> bool:
    return (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"
