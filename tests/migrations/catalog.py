"""A schema as the database itself reports it, which shows more than Alembic's comparison does."""

import re

from sqlalchemy import inspect, text

from budgetstore.models import Base

_POSTGRESQL = """
SELECT table_name, concat_ws(' ', column_name, data_type, is_nullable, collation_name,
                             column_default)
FROM information_schema.columns WHERE table_schema = :schema
UNION ALL
SELECT tablename, indexdef FROM pg_indexes WHERE schemaname = :schema
UNION ALL
SELECT relname, conname || ' ' || pg_get_constraintdef(c.oid)
FROM pg_constraint c JOIN pg_class t ON t.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname = :schema
"""


def describe(engine, schema=None):
    """Each column, constraint and index as (table, definition), bar the version table's."""
    with engine.connect() as connection:
        if engine.name == "postgresql":
            facts = _postgresql_facts(connection, schema or "public")
        else:
            facts = _sqlite_facts(connection)
        return sorted((table, fact) for table, fact in facts if table != "budgetstore_version")


def describe_models(engine):
    Base.metadata.create_all(engine)
    facts = describe(engine)
    Base.metadata.drop_all(engine)
    return facts


def tables(engine, schema=None):
    return set(inspect(engine).get_table_names(schema))


def _postgresql_facts(connection, schema):
    # Definitions leave out the names of schemas on the search path.
    on_path = text("SELECT set_config('search_path', quote_ident(:schema), true)")
    connection.execute(on_path, {"schema": schema})
    for table, fact in connection.execute(text(_POSTGRESQL), {"schema": schema}):
        yield table, re.sub(r" ON .*\.(?=\w+ USING)", " ON ", fact)


def _sqlite_facts(connection):
    stored = "SELECT type, tbl_name, sql FROM sqlite_master WHERE sql IS NOT NULL"
    for kind, table, sql in connection.exec_driver_sql(stored):
        if kind != "table":
            yield table, sql
            continue
        body, options = sql[sql.index("(") + 1 :].rsplit(")", 1)
        yield table, options.strip()
        for definition in re.split(r",(?![^()]*\))", body):
            yield table, " ".join(definition.split())
