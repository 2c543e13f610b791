"""Describes all that revision 0005 builds. Run on release 0.2.0, it records `0.2.0/schema.json`."""

import json
import secrets
import sys
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from sqlalchemy import NullPool, create_engine, text

from tests.migrations.catalog import describe
from tests.migrations.commands import AWKWARD_SCHEMA, run_sql, upgrade
from tests.released.loading import HERE

RECORDING = HERE / "0.2.0/schema.json"

_IN_THE_SCHEMA = "(SELECT oid FROM pg_namespace WHERE nspname = :schema)"
FUNCTIONS = f"""
SELECT proname, concat_ws(' ', pg_get_function_arguments(oid), pg_get_function_result(oid),
    provolatile, proisstrict, prosecdef, proconfig, md5(prosrc))
FROM pg_proc WHERE pronamespace = {_IN_THE_SCHEMA}"""
_COLUMN_ORDER = """
SELECT table_name, string_agg(column_name, ' ' ORDER BY ordinal_position)
FROM information_schema.columns WHERE table_schema = :schema GROUP BY table_name"""
# An owner's rights are left out, because they differ between versions of PostgreSQL.
_RIGHTS = f"""
SELECT name, privilege_type || CASE grantee WHEN 0 THEN ' to PUBLIC' ELSE ' to the role' END
FROM (
    SELECT relname, relowner, relacl FROM pg_class WHERE relnamespace = {_IN_THE_SCHEMA}
    UNION ALL
    SELECT proname, proowner, proacl FROM pg_proc WHERE pronamespace = {_IN_THE_SCHEMA}
) AS objects (name, owner, acl), aclexplode(acl)
WHERE grantee <> owner"""


def build_sqlite(engine):
    upgrade(engine, "0005")
    stored = run_sql(engine, "SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL")
    # SQLAlchemy's versions order a table's constraints differently, so each is listed by itself.
    columns = "SELECT name, (SELECT group_concat(name) FROM pragma_table_info(m.name))"
    order = run_sql(engine, f"{columns} FROM sqlite_master AS m WHERE type = 'table'")
    return as_lines([*describe(engine), *order, *((name, "exists") for name, _ in stored)])


def build_postgresql(engine, schema):
    """A role has rights at revision 0004, so that the result shows what 0005 passes on to it."""
    upgrade(engine, "0004", schema=schema)
    with _role(engine) as role, engine.connect() as connection:  # never committed
        name = {"schema": schema or "public"}
        grant = "GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA %I TO " + role
        granting = text("SELECT format(:grant, CAST(:schema AS text))")
        sql = connection.scalar(granting, name | {"grant": grant})
        run_sql(engine, sql.replace(":", r"\:"))
        run_sql(engine, "ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC")
        upgrade(engine, "0005", schema=schema)
        # Only PostgreSQL 18 and later list NOT NULL among the constraints.
        facts = [each for each in describe(engine, schema) if "_not_null" not in each[1]]
        for query in (FUNCTIONS, _COLUMN_ORDER, _RIGHTS):
            facts += connection.execute(text(query), name).all()
    return as_lines(facts)


@contextmanager
def _role(engine):
    role = f"app_{secrets.token_hex(4)}"
    run_sql(engine, f"CREATE ROLE {role}")
    try:
        yield role
    finally:
        run_sql(engine, f"DROP OWNED BY {role}")
        run_sql(engine, f"DROP ROLE {role}")


def as_lines(facts):
    return sorted(f"{name}: {fact}" for name, fact in facts)


def main(empty_postgres_url):
    postgres = create_engine(empty_postgres_url, poolclass=NullPool)
    with TemporaryDirectory() as folder:
        recording = {
            "sqlite": build_sqlite(create_engine(f"sqlite:///{folder}/db", poolclass=NullPool)),
            "postgresql": build_postgresql(postgres, None),
            "postgresql, named schema": build_postgresql(postgres, AWKWARD_SCHEMA),
        }
    RECORDING.write_text(json.dumps(recording, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
