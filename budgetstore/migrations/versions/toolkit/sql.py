"""Quoting for hand-written SQL, so that any schema name is safe, online and in a script."""

from sqlalchemy import DDL


def identifier(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def qualified(name: str, schema: str | None) -> str:
    return name if schema is None else f"{identifier(schema)}.{name}"


def statement(sql: str) -> DDL:
    """A statement with no parameters. `text()` would treat a `:name` in a schema's name as one."""
    return DDL(sql.replace("%", "%%"))  # type: ignore[no-untyped-call]


def dollar_quoted(code: str) -> str:
    """Quote `code` with `$$`, or with `$_$`, `$__$` and so on if it contains the shorter tags."""
    tag = ""
    while f"${tag}$" in code:
        tag += "_"
    return f"${tag}$\n{code.strip()}\n${tag}$"
