"""Keeping a joined write inside the caller's transaction when sqlite3 has not begun one.

By default sqlite3 sends no BEGIN before a savepoint. So if the caller started with
`begin_nested()`, releasing that savepoint would commit the store's write, beyond any rollback.
SQLite cannot report whether a BEGIN was sent, so the outermost savepoint is never released. That
does no harm in either case.
"""

from typing import Any
from weakref import WeakKeyDictionary, ref

from sqlalchemy import Connection, event

from budgetstore.storage.connections import internals

# For each connection: its transaction, and the RELEASE statement that must not be sent.
_kept: "WeakKeyDictionary[Connection, tuple[ref[Any], str]]" = WeakKeyDictionary()


def keep_the_outermost(connection: Connection) -> None:
    transaction = connection.get_transaction()
    if connection not in _kept:
        event.listen(connection, "before_cursor_execute", _skip_its_release, retval=True)
    elif _kept[connection][0]() is transaction:
        return  # this transaction's outermost savepoint is already being kept
    name = internals.outermost_savepoint(connection)
    _kept[connection] = ref(transaction), f"RELEASE SAVEPOINT {name}"


def _skip_its_release(
    connection: Connection, _: object, statement: str, parameters: object, *__: object
) -> tuple[str, object]:
    if connection in _kept and statement == _kept[connection][1]:
        return f"-- kept until the transaction ends: {statement}", parameters
    return statement, parameters
