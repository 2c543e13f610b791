"""The `budgetstore` command group: its database options, and printing errors as one line."""

from __future__ import annotations

import getpass
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce, wraps
from pathlib import Path
from typing import Any, TypeVar

import click

import budgetstore
from budgetstore.cli import values
from budgetstore.cli.output import printable, remark, spell_out_what_cannot_be_encoded
from budgetstore.errors import BudgetStoreError

F = TypeVar("F", bound=Callable[..., Any])


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except KeyboardInterrupt as interrupt:  # a note says what an operation has already committed
        for note in getattr(interrupt, "__notes__", ()):
            remark(note)
        raise
    except (click.UsageError, BudgetStoreError) as error:
        misused = isinstance(error, click.UsageError)
        message = error.format_message() if isinstance(error, click.UsageError) else str(error)
        click.echo(f"Error: {printable(' '.join(message.splitlines()))}", err=True)
        raise click.exceptions.Exit(2 if misused else 1) from error


class _Group(click.Group):
    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        with _one_line_errors():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line_errors():
            return super().invoke(ctx)


def _remember(ctx: click.Context, option: click.Parameter, value: object) -> None:
    if value is not None:
        ctx.meta[f"budgetstore.{option.name}"] = value


def combine(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Make one decorator out of several options, which `--help` lists in the order given."""
    return lambda run: reduce(lambda inner, decorate: decorate(inner), reversed(decorators), run)


def _database_options(*, from_environment: bool) -> Callable[[F], F]:
    """Add options that may come before or after the subcommand. If both, the later one wins."""
    purposes = {
        "url": "Such as sqlite:///budget.db or postgresql://host/database.",
        "schema": "The schema that holds the tables.",
        "authority": "What `claim` printed, if the database is claimed.",
    }
    options = (
        click.option(
            f"--{name}",
            type=values.authority if name == "authority" else str,
            metavar=name.upper(),
            envvar=f"BUDGETSTORE_{name.upper()}" if from_environment else None,
            expose_value=False,
            callback=_remember,
            help=f"{purpose} Or set BUDGETSTORE_{name.upper()}.",
        )
        for name, purpose in purposes.items()
    )
    return combine(*options)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="budgetstore")
@_database_options(from_environment=True)
def main() -> None:
    """Spending caps in your own database."""


def setting(name: str) -> Any:
    return click.get_current_context().meta.get(f"budgetstore.{name}")


def _require_file(store: budgetstore.BudgetStore) -> None:
    """Refuse a missing SQLite file. A mistyped path would otherwise create an empty database."""
    url = store.engine.url
    on_disk = url.get_backend_name() == "sqlite" and "uri" not in url.query
    if on_disk and url.database and not Path(url.database).exists():
        raise click.UsageError(
            f"there is no database at {url.database!r}; check --url, or run `budgetstore migrate`"
        )


@contextmanager
def open_store(*, must_exist: bool = True) -> Iterator[budgetstore.BudgetStore]:
    url = setting("url")
    if not url:
        raise click.UsageError("name the database with --url, or set BUDGETSTORE_URL")
    # Accept an async application's URL too, by swapping its driver for the default one.
    url = re.sub(r"^(\w+)\+(aiosqlite|asyncpg|psycopg_async):", r"\1:", url)
    options = {name: setting(name) for name in ("schema", "authority")}
    with budgetstore.BudgetStore(url, **options) as store:
        if must_exist:
            _require_file(store)
        yield store


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError, ImportError):  # a container's user may have no name
        return f"uid {os.getuid()}" if hasattr(os, "getuid") else "unknown"


_setting_option = partial(click.option, expose_value=False, callback=_remember)
actor_option = _setting_option(
    "--actor",
    metavar="NAME",
    envvar="BUDGETSTORE_ACTOR",
    default=_login_name,
    help="Who is doing this. Or set BUDGETSTORE_ACTOR. The default is your login name.",
)
_who_and_why = combine(actor_option, _setting_option("--reason", metavar="TEXT", help="Why."))
database_options = _database_options(from_environment=False)


def command(
    name: str, *, only_reads: bool = False
) -> Callable[[Callable[..., None]], click.Command]:
    """Register a subcommand whose first argument is an open store.

    Unless it `only_reads`, it takes --actor and --reason, and its store is acting with them.
    """

    def register(run: Callable[..., None]) -> click.Command:
        @wraps(run)
        def with_store(**options: Any) -> None:
            with open_store(must_exist=name != "migrate") as store:
                spell_out_what_cannot_be_encoded()
                who_and_why = setting("actor"), setting("reason")
                run(store if only_reads else store.acting(*who_and_why), **options)

        with_options = with_store if only_reads else _who_and_why(with_store)
        return main.command(name)(database_options(with_options))

    return register


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
