"""Keeping a joined write inside the caller's transaction when sqlite3 has not begun one.

By default sqlite3 sends no BEGIN before a savepoint. If `begin_nested()` came first, releasing
that savepoint would commit, and a later rollback would undo nothing. SQLite cannot be asked
whether that is so, but a savepoint that is never released does no harm either way.
"""

from typing import Any
from weakref import WeakKeyDictionary, ref

from sqlalchemy import Connection, event

from budgetstore.storage.connections import internals

# For each connection, its transaction, and the statement that would release that savepoint.
_kept: "WeakKeyDictionary[Connection, tuple[ref[Any], str]]" = WeakKeyDictionary()


def keep_the_outermost(connection: Connection) -> None:
    transaction = connection.get_transaction()
    if connection not in _kept:
        event.listen(connection, "before_cursor_execute", _skip_its_release, retval=True)
    elif _kept[connection][0]() is transaction:
        return  # any later savepoint lies inside the one that is kept
    name = internals.outermost_savepoint(connection)
    _kept[connection] = ref(transaction), f"RELEASE SAVEPOINT {name}"


def _skip_its_release(
    connection: Connection, _: object, statement: str, parameters: object, *__: object
) -> tuple[str, object]:
    if connection in _kept and statement == _kept[connection][1]:
        return f"-- kept until the transaction ends: {statement}", parameters
    return statement, parameters
