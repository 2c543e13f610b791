"""Installing and repairing the functions of a database that is already distributed."""

import pytest
from sqlalchemy import NullPool, create_engine

from budgetstore import BudgetStore
from budgetstore.migrations.versions.toolkit.ddl import allow_ddl_on_citus
from budgetstore.migrations.versions.toolkit.functions import install_functions
from budgetstore.migrations.versions.toolkit.scripts import Scripts
from budgetstore.models import Base
from budgetstore.testing.postgres import connect
from tests.migrations.commands import run_sql
from tests.migrations.test_functions import operations
from tests.migrations.test_moved_tables import assert_noticed_and_repaired, open_acme

ENTRY_POINT_WITH_A_TYPE = """\
CREATE TYPE @schema@.budgetstore_pair AS (a bigint, b text COLLATE "C");

CREATE FUNCTION @schema@.budgetstore_read(account text, pairs @schema@.budgetstore_pair[])
RETURNS text LANGUAGE plpgsql AS $body$
BEGIN
    RETURN pairs[1].b || ' on a '
        || CASE WHEN citus_is_coordinator() THEN 'coordinator' ELSE 'worker' END;
END
$body$;
"""


@pytest.fixture
def distributed(cluster):
    with cluster.database() as url:
        engine = create_engine(url, poolclass=NullPool)
        open_acme(engine, "billing")
        with BudgetStore(engine, schema="billing") as store:
            store.migrate(distribute=True)
        yield engine


def test_a_renamed_schema_is_noticed_and_repaired(distributed):
    run_sql(distributed, "ALTER SCHEMA billing RENAME TO moved")
    assert_noticed_and_repaired(distributed, "moved")


def test_drop_all_leaves_nothing_on_any_node(cluster, distributed):
    Base.metadata.drop_all(distributed.execution_options(schema_translate_map={None: "billing"}))
    for node in cluster.nodes:
        with connect(cluster.url_of(distributed.url, node)) as connection:
            left = connection.execute(
                "SELECT pg_describe_object(classid, objid, 0) FROM pg_depend"
                " WHERE refobjid = 'billing'::regnamespace"
            )
            assert left.fetchall() == []


def test_a_new_entry_point_and_its_types_reach_the_workers(distributed):
    for _ in range(2):  # the second time replaces the first
        with distributed.begin() as connection:
            allow_ddl_on_citus(op := operations(connection), "billing")
            install_functions(op, "billing", Scripts("", ENTRY_POINT_WITH_A_TYPE))
        call = "SELECT billing.budgetstore_read('tree:acme', '{\"(1,ran)\"}')"
        assert run_sql(distributed, call.replace(":", r"\:")) == [("ran on a worker",)]
