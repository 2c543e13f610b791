"""Printing. Whatever came from a user is printed as text, never as markup or terminal escapes."""

import json
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from datetime import date, datetime, timedelta
from functools import partial
from io import StringIO, TextIOWrapper
from itertools import zip_longest
from typing import IO

import click

from budgetstore.values.text.printing import printable as printable


class Styled(list[tuple[str, str]]):
    """A table cell made of pieces, each a pair of printable text and a rich style's name."""


def cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}Z"
    return f"{value:,}" if type(value) is int else printable(str(value))


def show_table(
    headings: Sequence[str], lines: Iterable[Sequence[object]], right: Container[str] = ()
) -> None:
    """Print a table of values or `Styled` cells. Columns named in `right` are right-aligned.

    rich's own Table takes most of a second for 1,000 lines, and wraps ids so they cannot be copied.
    """
    from rich.cells import cell_len
    from rich.console import Console
    from rich.segment import Segment, Segments
    from rich.style import Style

    rows = [
        [each if isinstance(each, Styled) else Styled([(cell(each), "")]) for each in line]
        for line in ([Styled([(name, "bold")]) for name in headings], *lines)
    ]
    sizes = [[sum(cell_len(text) for text, _ in each) for each in row] for row in rows]
    widths = [max(column) for column in zip_longest(*sizes, fillvalue=0)]
    segments = []
    for row, row_sizes in zip(rows, sizes, strict=True):
        padding = 0  # spaces to write before the next text, so no line ends in spaces
        for name, each, size, width in zip(headings, row, row_sizes, widths, strict=False):
            before = width - size if name in right else 0
            padding += before
            for text, style in each:
                if text:
                    segments.append(Segment(" " * padding + text, Style.parse(style)))
                    padding = 0
            padding += width - size - before + 2
        segments.append(Segment.line())
    Console().print(Segments(segments), crop=False)


def spell_out_what_cannot_be_encoded() -> None:
    """A terminal may not be UTF-8, and a sign such as ₹ must not fail a command that committed."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(message: str) -> None:
    click.echo(printable(message))


def remark(message: str) -> None:
    """Print to standard error, so that standard output holds only data."""
    click.echo(printable(message), err=True)


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, timedelta):
        return int(value.total_seconds())
    raise TypeError(type(value))


def show_json(value: object) -> None:
    click.echo(json.dumps(value, default=_plain))


def show_csv(write: Callable[[IO[str]], None]) -> None:
    if sys.stdout.isatty():  # a terminal gets escaped text, with no byte order mark
        write(text := StringIO())
        for line in text.getvalue().removesuffix("\r\n").split("\r\n"):
            say(line)
        return
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    sys.stdout.write("\ufeff")  # Excel recognises UTF-8 only by this byte order mark
    write(sys.stdout)
    sys.stdout.flush()


@contextmanager
def progress(doing: str, counted: str = "events") -> Iterator[Callable[[int], object]]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda events: None
        return
    columns = (SpinnerColumn(), doing, "{task.completed:,.0f} " + counted, TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task(doing, total=None))
