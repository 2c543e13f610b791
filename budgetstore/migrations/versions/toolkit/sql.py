"""Hand-written SQL that means the same online and in a script, whatever a schema is called."""

from sqlalchemy import DDL, quoted_name

from budgetstore.values import checks


def checked_schema(schema: object) -> str | None:
    """The schema as one name, which Alembic would otherwise split at each dot."""
    return None if schema is None else quoted_name(checks.schema(schema), quote=True)


def identifier(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def qualified(name: str, schema: str | None) -> str:
    return name if schema is None else f"{identifier(schema)}.{name}"


def statement(sql: str) -> DDL:
    """A statement without parameters. `text()` would take a `:name` in a schema for one."""
    return DDL(sql.replace("%", "%%"))  # type: ignore[no-untyped-call]


def dollar_quoted(block: str) -> str:
    """Between dollar quotes that do not occur in it."""
    tag = ""
    while f"${tag}$" in block:
        tag += "_"
    return f"${tag}$\n{block.strip()}\n${tag}$"
