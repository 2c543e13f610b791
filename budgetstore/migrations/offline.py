"""Migrations as SQL text: a whole script, or a part of an application's `alembic upgrade --sql`."""

from io import StringIO

from alembic.runtime.migration import MigrationContext
from sqlalchemy.engine.mock import MockConnection
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.schema import ExecutableDDLElement

from budgetstore.migrations.lock import advisory_lock
from budgetstore.migrations.steps import run_steps

_HEADING = "-- Stop at the first error: run this with psql -v ON_ERROR_STOP=1, or sqlite3 -bail."
_BEGIN = {
    # Calls wait while the script has the fence locked, so its wait for other locks is bounded.
    "postgresql": "BEGIN ISOLATION LEVEL READ COMMITTED;\n\nSET LOCAL lock_timeout = '10s'",
    "sqlite": "BEGIN IMMEDIATE",
}


def whole_script(dialect: str, schema: str | None, start: int, target: int) -> str:
    body = _render(dialect, schema, start, target, force=False)
    return f"{_HEADING}\n\n{_BEGIN[dialect]};\n\n{body}COMMIT;\n"


def add_to_script(
    host: MockConnection, schema: str | None, start: int, target: int, *, force: bool
) -> None:
    body = _render(host.dialect.name, schema, start, target, force=force)
    if host.dialect.name == "sqlite":
        # Alembic writes no BEGIN for SQLite. A savepoint is atomic even outside a transaction.
        body = f"SAVEPOINT budgetstore;\n\n{body}RELEASE budgetstore;"
    host.execute(_Verbatim(body.rstrip().removesuffix(";")))


def _render(dialect: str, schema: str | None, start: int, target: int, *, force: bool) -> str:
    output = StringIO()
    context = MigrationContext.configure(
        dialect_name=dialect,
        dialect_opts={"paramstyle": "named"},  # other styles would write each "%" as "%%"
        opts={"as_sql": True, "literal_binds": True, "output_buffer": output, "force": force},
    )
    if dialect == "postgresql":
        context.execute(advisory_lock(schema))
    run_steps(context, schema, start, target)
    return output.getvalue()


class _Verbatim(ExecutableDDLElement):
    """Finished SQL, which the application's dialect must not escape again."""

    def __init__(self, sql: str) -> None:
        self.sql = sql


@compiles(_Verbatim)
def _compile_verbatim(element: _Verbatim, compiler: object, **options: object) -> str:
    return element.sql
