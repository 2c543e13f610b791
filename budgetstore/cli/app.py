"""The command group: the options that reach the database, and errors as one line."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

import budgetstore
from budgetstore.cli import values
from budgetstore.cli.output import printable, remark
from budgetstore.errors import BudgetStoreError

if TYPE_CHECKING:
    from sqlalchemy import URL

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


def _database_options(*, from_environment: bool) -> Callable[[F], F]:
    """They may stand before or after the subcommand, and the later one wins."""

    def add(command: F) -> F:
        for name, kind, purpose in (
            ("authority", values.authority, "What `claim` printed, if the database is claimed."),
            ("schema", str, "The schema that holds the tables."),
            ("url", str, "Such as sqlite:///budget.db or postgresql://host/database."),
        ):
            variable = f"BUDGETSTORE_{name.upper()}"
            command = click.option(
                f"--{name}",
                type=kind,
                metavar=name.upper(),
                envvar=variable if from_environment else None,
                expose_value=False,
                callback=_remember,
                help=f"{purpose} Or set {variable}.",
            )(command)
        return command

    return add


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="budgetstore")
@_database_options(from_environment=True)
def main() -> None:
    """Spending caps in your own database."""


def setting(name: str) -> Any:
    return click.get_current_context().meta.get(f"budgetstore.{name}")


def _require_file(url: URL) -> None:
    """SQLite would make an empty file at a mistyped path, and then ask for a migration."""
    on_disk = url.get_backend_name() == "sqlite" and "uri" not in url.query
    if on_disk and url.database and not Path(url.database).exists():
        raise click.UsageError(
            f"there is no database at {url.database!r}; check --url, or run `budgetstore migrate`"
        )


def command(name: str) -> Callable[[Callable[..., None]], click.Command]:
    """Register a subcommand whose first argument is an open store."""

    def register(run: Callable[..., None]) -> click.Command:
        @wraps(run)
        def with_store(**options: Any) -> None:
            url = setting("url")
            if not url:
                raise click.UsageError("name the database with --url, or set BUDGETSTORE_URL")
            # An async application's own URL serves too, through the default driver.
            url = re.sub(r"^(\w+)\+(aiosqlite|asyncpg|psycopg_async):", r"\1:", url)
            with budgetstore.BudgetStore(
                url, schema=setting("schema"), authority=setting("authority")
            ) as store:
                if name != "migrate":
                    _require_file(store.engine.url)
                run(store, **options)

        return main.command(name)(_database_options(from_environment=False)(with_store))

    return register


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
