"""The `alembic` command at the root of this repository."""

import shutil
from argparse import Namespace
from io import StringIO
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from budgetstore import BudgetStore, Grant
from budgetstore.migrations.history import HEAD, name_of
from tests.migrations.catalog import describe, describe_models
from tests.migrations.commands import (
    AWKWARD_SCHEMA,
    revision_of,
    run_alembic,
    run_script,
    run_sql,
    upgrade,
    url_of,
)

ROOT = Path(__file__).parents[2]


def root_config(*x_arguments):
    """What the command line would build. Running in this process saves a second for each call."""
    options = Namespace(x=list(x_arguments))
    return Config(ROOT / "alembic.ini", cmd_opts=options, output_buffer=StringIO())


def test_upgrade_check_and_a_guarded_downgrade(engine, modelled, monkeypatch):
    monkeypatch.setenv("BUDGETSTORE_URL", url_of(engine))
    command.upgrade(root_config(), "head")
    assert describe(engine) == modelled
    command.check(root_config())

    with BudgetStore(engine) as store:
        store.authorize(Grant("search"), "first")
    with pytest.raises(CommandError, match="-x force=true"):
        command.downgrade(root_config(), "base")
    assert describe(engine) == modelled

    command.downgrade(root_config("force=true"), "base")
    assert describe(engine) == []
    upgrade(engine)
    assert describe(engine) == modelled


def test_check_notices_a_difference_from_the_models(sqlite, monkeypatch):
    monkeypatch.setenv("BUDGETSTORE_URL", url_of(sqlite))
    upgrade(sqlite)
    run_sql(sqlite, "DROP INDEX ix_budgetstore_holds_expiry")
    with pytest.raises(CommandError, match="ix_budgetstore_holds_expiry"):
        command.check(root_config())


def test_a_plain_url_and_a_schema_work_live_and_as_a_script(postgres, monkeypatch):
    modelled = describe_models(postgres)
    monkeypatch.setenv("BUDGETSTORE_URL", url_of(postgres).replace("+psycopg", "", 1))
    config = root_config(f"schema={AWKWARD_SCHEMA}")
    command.upgrade(config, "0002")
    assert revision_of(postgres, AWKWARD_SCHEMA) == "0002"

    command.upgrade(config, "0002:head", sql=True)
    run_script(postgres, config.output_buffer.getvalue())
    assert describe(postgres, AWKWARD_SCHEMA) == modelled


def test_autogenerate_writes_the_next_revision_without_the_models(sqlite, tmp_path):
    checkout = tmp_path / "checkout"
    for folder in ("alembic", "budgetstore"):
        shutil.copytree(ROOT / folder, checkout / folder)
    shutil.copy(ROOT / "alembic.ini", checkout)
    with (checkout / "budgetstore" / "models.py").open("a") as models:
        models.write(
            "HoldRow.noted_at = mapped_column(Instant)\nHoldRow.note = mapped_column(_TEXT)\n"
        )
    upgrade(sqlite)

    run_alembic(checkout, sqlite.url, "revision", "--autogenerate", "-m", "Notes")

    written = (
        checkout / "budgetstore" / "migrations" / "versions" / f"r{name_of(HEAD + 1)}_notes.py"
    )
    assert "sa.Column('noted_at', sa.BigInteger()" in written.read_text()
    assert "sa.Column('note', TEXT" in written.read_text()
    run_alembic(checkout, sqlite.url, "upgrade", "head")
    assert run_sql(sqlite, "SELECT revision FROM budgetstore_fence") == [(HEAD + 1,)]
    assert run_sql(sqlite, "SELECT note, noted_at FROM budgetstore_holds") == []
