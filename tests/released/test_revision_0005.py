"""Revision 0005 is released, so it must go on building exactly what it built in release 0.2.0."""

import json

import pytest
from sqlalchemy import NullPool, create_engine, text

from tests.migrations.commands import AWKWARD_SCHEMA, downgrade, upgrade
from tests.released.loading import load_dump
from tests.released.schema_0_2 import FUNCTIONS, RECORDING, as_lines, build_postgresql, build_sqlite

RECORDED = json.loads(RECORDING.read_text(encoding="utf-8"))


@pytest.fixture
def postgres(empty_postgres_url):
    return create_engine(empty_postgres_url, poolclass=NullPool)


def test_sqlite_is_built_as_the_release_built_it(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path / 'new.db'}", poolclass=NullPool)
    # SQLAlchemy 2.0.36 puts a boolean's default in parentheses, which means the same.
    built = [line.replace("DEFAULT (0)", "DEFAULT 0") for line in build_sqlite(engine)]
    assert built == RECORDED["sqlite"]


def test_postgresql_is_built_as_the_release_built_it(postgres):
    assert build_postgresql(postgres, None) == RECORDED["postgresql"]


def test_a_named_schema_is_built_as_the_release_built_it(postgres):
    assert build_postgresql(postgres, AWKWARD_SCHEMA) == RECORDED["postgresql, named schema"]


def test_a_downgrade_puts_back_the_functions_of_the_release(postgres, empty_postgres_url):
    load_dump(empty_postgres_url, "0.2.0")
    upgrade(postgres)
    downgrade(postgres, "0005")
    with postgres.connect() as connection:
        functions = as_lines(connection.execute(text(FUNCTIONS), {"schema": "public"}))
    assert len(functions) == 3
    assert {*functions} < {*RECORDED["postgresql"]}
