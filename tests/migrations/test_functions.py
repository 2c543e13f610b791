"""The frozen scripts of PostgreSQL functions, and how any such script is installed and removed."""

import secrets

import pytest
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

from budgetstore import BudgetStore, migrations
from budgetstore.migrations.functions import all_scripts
from budgetstore.migrations.versions.toolkit.functions import (
    install_functions,
    remove_functions,
)
from budgetstore.migrations.versions.toolkit.scripts import Scripts
from budgetstore.migrations.versions.toolkit.sql import qualified, statement
from budgetstore.models import Base
from tests.migrations.commands import AWKWARD_SCHEMA, downgrade, run_sql, upgrade
from tests.migrations.freeze import GENERATED

WITH_TYPES = """\
CREATE TYPE @schema@.budgetstore_inner AS (n numeric(9, 2));

CREATE TYPE @schema@.budgetstore_outer AS (
    items @schema@.budgetstore_inner[]
);

CREATE FUNCTION @schema@.budgetstore_probe(
    given @schema@.budgetstore_outer, scale numeric(9, 2)
)
RETURNS text LANGUAGE plpgsql AS $body$
BEGIN
    RETURN (SELECT count(*) FROM @schema@.budgetstore_fence) || '% of '
        || (SELECT relname FROM pg_class WHERE oid = '@schema@.budgetstore_fence'::regclass);
END
$body$;
"""
OBJECTS = """
SELECT proname FROM pg_proc WHERE starts_with(proname, 'budgetstore_')
UNION ALL SELECT relname FROM pg_class WHERE relkind = 'c' ORDER BY 1"""


def operations(connection):
    return Operations(MigrationContext.configure(connection))


@pytest.mark.parametrize("kind", Scripts._fields)
def test_the_newest_frozen_script_is_what_the_generator_gives(kind):
    is_current = getattr(all_scripts()[0], kind) == getattr(GENERATED, kind)
    assert is_current, (
        "Run `python -m tests.migrations.freeze`. "
        "If the newest revision is released, first add a revision that installs the functions."
    )


@pytest.mark.parametrize("schema", [None, AWKWARD_SCHEMA, "$body$ @schema@. '@schema@. %1$s"])
def test_a_script_with_types_is_installed_again_and_removed(postgres, schema):
    upgrade(postgres, schema=schema)
    before, scripts = run_sql(postgres, OBJECTS), Scripts(WITH_TYPES, WITH_TYPES)
    with postgres.begin() as connection:
        path = connection.scalar(text("SHOW search_path"))
        for _ in range(2):
            install_functions(operations(connection), schema, scripts)
        assert connection.scalar(text("SHOW search_path")) == path
        probe = statement(f"SELECT {qualified('budgetstore_probe', schema)}(NULL, 1)")
        assert connection.scalar(probe) == "1% of budgetstore_fence"
        remove_functions(operations(connection), schema, scripts)
    assert run_sql(postgres, OBJECTS) == before


def test_a_role_needs_no_right_on_a_scripts_types(postgres):
    role = f"app_{secrets.token_hex(4)}"
    with postgres.connect() as connection:  # never committed, so the role ends with the test
        run = connection.exec_driver_sql
        run("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC")
        run("ALTER DEFAULT PRIVILEGES REVOKE USAGE ON TYPES FROM PUBLIC")
        migrations.upgrade(connection)
        run(f"CREATE ROLE {role}; GRANT SELECT ON budgetstore_fence TO {role}")
        install_functions(operations(connection), None, Scripts(WITH_TYPES, WITH_TYPES))
        run(f"SET LOCAL ROLE {role}")
        assert not run("SELECT has_type_privilege('budgetstore_outer', 'USAGE')").scalar()
        call = "SELECT budgetstore_probe(ROW(ARRAY['(1)'::budgetstore_inner]), 1)"
        assert run(call).scalar() == "1% of budgetstore_fence"


def test_installing_leaves_the_functions_of_a_later_schema_on_the_path(postgres):
    upgrade(postgres)
    upgrade(postgres, "0004", schema="tenant")
    before = run_sql(postgres, OBJECTS)
    with postgres.begin() as connection:
        connection.execute(text("SET LOCAL search_path = tenant, public"))
        install_functions(operations(connection), None, all_scripts()[0])
        remove_functions(operations(connection), None, all_scripts()[0])
    assert run_sql(postgres, OBJECTS) == before


@pytest.mark.parametrize("remove", [Base.metadata.drop_all, lambda e: downgrade(e, "base")])
def test_removing_the_store_leaves_only_an_applications_own_function(postgres, remove):
    upgrade(postgres)
    run_sql(postgres, "CREATE FUNCTION budgetstore_theirs() RETURNS int RETURN 1")
    remove(postgres)
    assert run_sql(postgres, OBJECTS) == [("budgetstore_theirs",)]


def test_create_all_installs_the_functions_under_autocommit(postgres):
    Base.metadata.create_all(postgres.execution_options(isolation_level="AUTOCOMMIT"))
    with BudgetStore(postgres) as store:
        store.check()
