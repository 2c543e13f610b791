"""The store inside an application that has an Alembic history of its own."""

import re
from io import StringIO

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData
from sqlalchemy.exc import DBAPIError

from budgetstore.errors import InvalidInputError, SchemaError
from budgetstore.migrations import include_name
from budgetstore.migrations.autogenerate import TABLES, VERSION_TABLE
from budgetstore.models import Base
from tests.migrations.catalog import describe, tables
from tests.migrations.commands import (
    AWKWARD_SCHEMA,
    revision_of,
    run_alembic,
    run_script,
    run_sql,
    upgrade,
    url_of,
)

ENV = """
import os
from alembic import context
from sqlalchemy import MetaData, NullPool, create_engine

url = os.environ["BUDGETSTORE_URL"]
if context.is_offline_mode():
    context.configure(url=url)
    with context.begin_transaction():
        context.run_migrations()
else:
    with create_engine(url, poolclass=NullPool).connect() as connection:
        context.configure(connection=connection, target_metadata=MetaData(), include_schemas=True)
        with context.begin_transaction():
            context.run_migrations()
"""

REVISION = """
from alembic import op
from budgetstore import migrations

revision, down_revision = "shop1", None

def upgrade():
    migrations.upgrade(op.get_bind(), "0002", schema={schema!r})
    migrations.upgrade(op.get_bind(), "0006", schema={schema!r}, starting="0002")
    op.execute("CREATE TABLE orders (id INTEGER)")

def downgrade():
    op.drop_table("orders")
    migrations.downgrade(op.get_bind(), "base", schema={schema!r}, **{downgrade_options!r})
"""


class Host:
    def __init__(self, folder, engine):
        self.folder = folder
        self.schema = AWKWARD_SCHEMA if engine.name == "postgresql" else None
        (folder / "versions").mkdir(parents=True)
        (folder / "alembic.ini").write_text("[alembic]\nscript_location = %(here)s\n")
        (folder / "env.py").write_text(ENV)
        (folder / "script.py.mako").write_text(
            'revision = "next"\ndown_revision = None\ndef upgrade():\n    ${upgrades}\n'
        )

    def write_revision(self, **downgrade_options):
        source = REVISION.format(schema=self.schema, downgrade_options=downgrade_options)
        (self.folder / "versions" / "shop1.py").write_text(source, encoding="utf-8")

    def run(self, action, revision, sql=False):
        output = StringIO()
        action(Config(self.folder / "alembic.ini", output_buffer=output), revision, sql=sql)
        return output.getvalue()


@pytest.fixture
def host(tmp_path, engine, monkeypatch):
    monkeypatch.setenv("BUDGETSTORE_URL", url_of(engine))
    return Host(tmp_path / "shop", engine)


def ours(facts):
    return [(table, fact) for table, fact in facts if table in TABLES]


def test_a_hosts_revision_migrates_the_store_up_and_down(host, engine, modelled):
    host.write_revision()
    host.run(command.upgrade, "head")
    assert ours(describe(engine, host.schema)) == modelled
    assert run_sql(engine, "SELECT version_num FROM alembic_version") == [("shop1",)]

    host.run(command.downgrade, "base")
    assert tables(engine) | tables(engine, host.schema) == {"alembic_version"}


def test_a_hosts_failure_takes_the_stores_upgrade_with_it(host, engine):
    host.write_revision()
    run_sql(engine, "CREATE TABLE orders (id INTEGER)")
    with pytest.raises(DBAPIError, match="orders"):
        host.run(command.upgrade, "head")
    assert revision_of(engine, host.schema) is None


def test_a_hosts_scripts_include_the_store(host, engine, modelled):
    host.write_revision(starting="0006", force=True)
    script = host.run(command.upgrade, "head", sql=True)
    assert tables(engine) == set()
    run_script(engine, script)
    assert ours(describe(engine, host.schema)) == modelled
    assert revision_of(engine, host.schema) == "0006"

    run_script(engine, host.run(command.downgrade, "shop1:base", sql=True))
    assert (tables(engine) | tables(engine, host.schema)) - {"alembic_version"} == set()


@pytest.mark.parametrize(
    ("options", "error", "missing"),
    [
        ({"starting": "0006"}, SchemaError, "force"),
        ({"force": True}, InvalidInputError, "starting"),
    ],
)
def test_a_downgrade_script_needs_force_and_a_starting_point(host, options, error, missing):
    host.write_revision(**options)
    with pytest.raises(error, match=missing):
        host.run(command.downgrade, "shop1:base", sql=True)


def test_an_unchanged_hosts_autogenerate_drops_its_own_tables_and_none_of_ours(host, engine):
    upgrade(engine)
    if engine.name == "postgresql":
        upgrade(engine, schema="billing")
    run_sql(engine, "CREATE TABLE budgetstore_settings (id INTEGER)")
    run_sql(engine, "CREATE INDEX ix_budgetstore_settings ON budgetstore_settings (id)")

    run_alembic(host.folder, engine.url, "revision", "--autogenerate", "--rev-id=next")

    (written,) = (host.folder / "versions").glob("*.py")
    assert re.findall(r"op\.(drop_\w+)\((?:op\.f\()?'(\w+)'", written.read_text()) == [
        ("drop_index", "ix_budgetstore_settings"),
        ("drop_table", "budgetstore_settings"),
    ]


def proposals(engine, metadata, **options):
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts=options)
        return {(action, item.name) for action, item in compare_metadata(context, metadata)}


@pytest.mark.parametrize("revision", ["base", "0002", "head"])
def test_a_host_that_lists_our_metadata_is_offered_no_changes_to_it(sqlite, revision):
    upgrade(sqlite, revision)
    assert proposals(sqlite, Base.metadata) == set()


def test_a_hosts_own_filters_still_apply(sqlite):
    for name in ("by_name", "by_object", "unfiltered"):
        run_sql(sqlite, f"CREATE TABLE {name} (id INTEGER)")
    assert proposals(
        sqlite,
        MetaData(),
        include_name=lambda name, *_: name != "by_name",
        include_object=lambda _, name, *__: name != "by_object",
    ) == {("remove_table", "unfiltered")}


def test_include_name_does_the_job_without_the_plugin(sqlite):
    upgrade(sqlite)
    run_sql(sqlite, "CREATE TABLE budgetstore_settings (id INTEGER)")
    plugins = ["alembic.autogenerate.*", "~alembic.autogenerate.budgetstore"]
    assert ("remove_table", VERSION_TABLE) in proposals(
        sqlite, MetaData(), autogenerate_plugins=plugins
    )
    assert proposals(
        sqlite, MetaData(), autogenerate_plugins=plugins, include_name=include_name
    ) == {("remove_table", "budgetstore_settings")}


def test_the_plugin_knows_every_table():
    assert {*Base.metadata.tables, VERSION_TABLE} == TABLES
