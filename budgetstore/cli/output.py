"""Printing. Whatever came from a user is printed as text, never as markup or terminal escapes."""

from __future__ import annotations

import json
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from datetime import date, datetime, timedelta
from functools import partial
from io import TextIOWrapper
from itertools import zip_longest
from typing import TYPE_CHECKING

import click

from budgetstore.values.text.printing import printable as printable

if TYPE_CHECKING:
    from budgetstore.operations.files_and_progress import Progress as Advance


class Styled(list[tuple[str, str]]):
    """A table's cell in pieces, each some printable text and the name of its rich style."""


def cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}Z"
    if isinstance(value, Mapping):
        return " ".join(f"{printable(name)}={cell(each)}" for name, each in value.items())
    return f"{value:,}" if type(value) is int else printable(str(value))


def show_table(
    headings: Sequence[str], lines: Iterable[Sequence[object]], right: Container[str] = ()
) -> None:
    """Columns whose headings are in `right` are aligned there. A cell is a value, or `Styled`.

    rich's own table takes most of a second for 1,000 lines, and folds ids so that they cannot be
    copied.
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
        owed = 0  # spaces, written only if something follows them
        for name, each, size, width in zip(headings, row, row_sizes, widths, strict=False):
            before = width - size if name in right else 0
            owed += before
            for text, style in each:
                if text:
                    segments.append(Segment(" " * owed + text, Style.parse(style)))
                    owed = 0
            owed += width - size - before + 2
        segments.append(Segment.line())
    console = Console()
    if isinstance(console.file, TextIOWrapper):
        console.file.reconfigure(errors="backslashreplace")  # a terminal may not be UTF-8
    console.print(Segments(segments), crop=False)


def say(message: str) -> None:
    click.echo(printable(message))


def remark(message: str) -> None:
    """On standard error, so that standard output stays data."""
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


@contextmanager
def progress(doing: str) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda events: None
        return
    columns = (SpinnerColumn(), doing, "{task.completed:,.0f} events", TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task(doing, total=None))
