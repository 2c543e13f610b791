"""Printing. Whatever came from a user is printed as text, never as markup or terminal escapes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import partial
from io import TextIOWrapper
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.table import Table

    from budgetstore.operations.progress import Progress as Advance


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}Z"
    if isinstance(value, Mapping):
        return " ".join(f"{printable(name)}={cell(each)}" for name, each in value.items())
    return f"{value:,}" if type(value) is int else printable(str(value))


def show(renderable: RenderableType) -> None:
    from rich.console import Console

    console = Console(highlight=False)
    if isinstance(console.file, TextIOWrapper):
        console.file.reconfigure(errors="backslashreplace")  # a terminal may not be UTF-8
    if not console.is_terminal:
        console.width = 100_000  # in a pipe, a wrapped id could not be searched for or copied
    console.print(renderable)


def table(headings: Sequence[str], lines: Iterable[Sequence[object]]) -> Table:
    from rich.table import Column, Table
    from rich.text import Text

    made = Table(*(Column(name, overflow="fold") for name in headings), box=None, pad_edge=False)
    for line in lines:
        made.add_row(*(Text(cell(value)) for value in line))
    return made


def say(message: str) -> None:
    click.echo(printable(message))


def remark(message: str) -> None:
    """On standard error, so that standard output stays data."""
    click.echo(printable(message), err=True)


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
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
