"""Hand-written SQL that means the same online and in a script, whatever a schema is called."""

from sqlalchemy import DDL, quoted_name

from budgetstore.errors import InvalidInputError

_LONGEST_NAME = 63  # bytes; PostgreSQL silently cuts off the rest


def checked_schema(schema: object) -> str | None:
    """The schema as one name, which Alembic would otherwise split at each dot."""
    if schema is None:
        return None
    if not isinstance(schema, str) or not schema or not schema.isprintable():
        raise InvalidInputError("schema", f"must be None or printable text, not {schema!r}")
    if len(schema.encode()) > _LONGEST_NAME:
        raise InvalidInputError("schema", f"must fit in {_LONGEST_NAME} bytes of UTF-8")
    return quoted_name(schema, quote=True)


def identifier(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def qualified(name: str, schema: str | None) -> str:
    return name if schema is None else f"{identifier(schema)}.{name}"


def statement(sql: str) -> DDL:
    """A statement without parameters. `text()` would take a `:name` in a schema for one."""
    return DDL(sql.replace("%", "%%"))  # type: ignore[no-untyped-call]


def plpgsql(block: str) -> DDL:
    """An anonymous code block, between dollar quotes that do not occur in it."""
    tag = ""
    while f"${tag}$" in block:
        tag += "_"
    return statement(f"DO ${tag}$\n{block.strip()}\n${tag}$")
