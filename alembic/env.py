"""Runs the store's revisions under the `alembic` command, with the runner's locks and guards."""

import logging
import os
from typing import Any, Literal

from alembic import context
from alembic.autogenerate.api import AutogenContext
from alembic.operations import Operations
from alembic.util import CommandError
from sqlalchemy import URL, NullPool, create_engine, make_url
from sqlalchemy.types import TypeDecorator

from budgetstore.errors import BudgetStoreError
from budgetstore.migrations import history
from budgetstore.migrations.autogenerate import TABLES, VERSION_TABLE
from budgetstore.migrations.lock import advisory_lock, lock_migrations
from budgetstore.migrations.steps import checked_schema, create_missing_schema
from budgetstore.migrations.versions.toolkit import ddl
from budgetstore.models import Base

arguments = context.get_x_argument(as_dictionary=True)


def database_url() -> URL:
    # The store's own URL parser is not used: `storage` refuses to load while a new column of the
    # models has no field in the rules yet, and that is just when autogenerate runs.
    configured = context.config.get_main_option("sqlalchemy.url", "")
    url = make_url(os.environ.get("BUDGETSTORE_URL") or configured)
    names_no_driver = url.drivername in ("postgres", "postgresql")
    return url.set(drivername="postgresql+psycopg") if names_no_driver else url


def only_our_tables(name: str | None, type_: str, parent_names: object) -> bool:
    return type_ != "table" or name in TABLES


def exists_on_this_database(item: object, name: str | None, *_: object) -> bool:
    # Only PostgreSQL has this index. Alembic ignores the `ddl_if` by which the models say so.
    on_sqlite = context.get_context().dialect.name == "sqlite"
    return not (on_sqlite and name == "ix_budgetstore_events_unnumbered")


def render_stored_type(kind: str, item: Any, autogen: AutogenContext) -> str | Literal[False]:
    """Render a column's type without naming the models, which a revision may not import."""
    if kind != "type":
        return False
    if isinstance(item, TypeDecorator):
        return f"sa.{item.impl_instance!r}"
    if item is Base.type_annotation_map[str]:
        autogen.imports.add("from budgetstore.migrations.versions.toolkit.ddl import TEXT")
        return "TEXT"
    return False


def number_new_revision(_context: object, _heads: object, scripts: list[Any]) -> None:
    scripts[0].rev_id = history.name_of(history.HEAD + 1)


def configure(schema: str | None, **target: Any) -> Operations:
    context.configure(
        **target,
        version_table=VERSION_TABLE,
        version_table_schema=schema,
        transactional_ddl=True,
        force=arguments.get("force") == "true",
        target_metadata=Base.metadata,
        # The store's plugin is turned off, since it hides the very tables that are compared here.
        autogenerate_plugins=["alembic.autogenerate.*", "~alembic.autogenerate.budgetstore"],
        include_name=only_our_tables,
        include_object=exists_on_this_database,
        render_item=render_stored_type,
        process_revision_directives=number_new_revision,
    )
    return Operations(context.get_context())


def run_offline(schema: str | None) -> None:
    op = configure(
        schema, url=database_url(), literal_binds=True, dialect_opts={"paramstyle": "named"}
    )
    with context.begin_transaction():
        if ddl.on_postgresql(op):
            op.execute(advisory_lock(schema))
        create_missing_schema(op, schema)
        context.run_migrations(op=op, schema=schema)


def run_online(schema: str | None) -> None:
    with create_engine(database_url(), poolclass=NullPool).begin() as connection:
        lock_migrations(connection, schema)
        op = configure(schema, connection=connection)
        create_missing_schema(op, schema)
        context.run_migrations(op=op, schema=schema)


logging.basicConfig(format="%(message)s")
for logger in ("alembic.runtime.migration", "alembic.autogenerate"):
    logging.getLogger(logger).setLevel(logging.INFO)

try:
    run = run_offline if context.is_offline_mode() else run_online
    run(checked_schema(arguments.get("schema")))
except BudgetStoreError as error:
    raise CommandError(str(error)) from error
