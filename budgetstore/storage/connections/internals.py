"""The private parts of SQLAlchemy that the store relies on. Tests pin each of them."""

import sys
from collections.abc import Callable
from logging import INFO
from typing import Any, cast

from sqlalchemy import Connection, Engine, StaticPool, event
from sqlalchemy.pool import ConnectionPoolEntry

from budgetstore.storage.connections import interrupts

# The listeners on the Connection class itself, which an engine's `dispatch` leaves out.
_EVERY_CONNECTION = cast(Any, Connection.dispatch)._for_class(Connection)


def root_of(engine: Any) -> Engine:
    """Return the engine that owns the pool, given any copy made by `execution_options`."""
    return root_of(engine._proxied) if hasattr(engine, "_proxied") else engine


def on_dispose(engine: Engine, listener: Callable[[Engine], None]) -> None:
    """Listen for `dispose`, without making SQLAlchemy look for listeners at every statement."""
    had_listeners = "_has_events" in vars(engine)
    event.listen(engine, "engine_disposed", listener)
    if not had_listeners:
        del vars(engine)["_has_events"]


class PoolOfOne(StaticPool):
    """A pool of one connection, with the creator and the listeners of the engine's own pool."""

    closed_during: BaseException | None = None  # the exception being handled at the last close

    def __init__(
        self,
        engine: Engine,
        connect: Callable[[Callable[[ConnectionPoolEntry], Any], ConnectionPoolEntry], Any],
        before_closing: Callable[[], None],
    ) -> None:
        creator = engine.pool._invoke_creator
        super().__init__(
            lambda record: connect(creator, record), dialect=engine.dialect, reset_on_return=None
        )
        self.dispatch = engine.pool.dispatch  # shared, so that listeners added later fire too
        self.lifetime = engine.pool._recycle if engine.pool._recycle >= 0 else float("inf")
        self._before_closing = before_closing

    def check_out(self, engine: Engine) -> Connection:
        """If this connection is lost, SQLAlchemy must not replace it from the engine's own pool."""
        return Connection(engine, self.connect(), _allow_revalidate=False)

    def close(self, *, broken: bool) -> None:
        record = vars(self).get("connection")  # reading the attribute itself would connect
        if record and broken:
            record.invalidate()
        elif record:
            record.close()

    def _do_get(self) -> ConnectionPoolEntry:
        """StaticPool would drop a softly invalidated connection without closing it."""
        return self.connection

    def _close_connection(self, connection: Any, *, terminate: bool = False) -> None:
        """Unlike SQLAlchemy's method, this one does not swallow a job's time limit."""
        self.closed_during = sys.exception()
        try:
            with interrupts.ignoring_errors(Exception):  # the connection may be broken in any way
                self._before_closing()
        finally:
            with interrupts.ignoring_errors(Exception):
                (self._dialect.do_terminate if terminate else self._dialect.do_close)(connection)


def is_observed(engine: Engine, connection: Connection | None = None) -> bool:
    """Whether echo, or any event listener, would notice a statement or a checkout."""
    if engine._has_events or getattr(connection or Connection, "_has_events", False):
        return True
    pool: Any = engine.pool.dispatch
    dialect: Any = engine.dialect.dispatch
    hooks = (dialect.do_execute, dialect.do_executemany, dialect.handle_error)
    for hook in (*hooks, pool.checkout, pool.checkin, pool.reset):
        if hook.listeners or hook.parent_listeners:  # on this one object, or on its whole class
            return True
    return engine.logger.isEnabledFor(INFO)


def could_redirect(engine: Engine) -> bool:
    """Whether any listener runs before a statement, and so could choose where it lands."""
    if not is_observed(engine):
        return False
    for events in (engine.dispatch, _EVERY_CONNECTION):
        if events.before_cursor_execute or events.begin or events.engine_connect:
            return True
    return bool(engine.pool.dispatch.checkout or engine.dialect.dispatch.do_execute)


def surround_listeners(
    connection: Connection, before: Callable[[], None], after: Callable[[], None]
) -> bool:
    """Call `before` and `after` around each statement's `before_cursor_execute` listeners.

    Statements that those listeners run themselves are skipped. Returns False if none listens.
    """
    depth = 0

    def enter(_: object, __: object, statement: str, parameters: object, *___: object) -> object:
        nonlocal depth
        depth += 1
        if depth == 1:
            before()
        return statement, parameters

    def leave(_: object, __: object, statement: str, parameters: object, *___: object) -> object:
        nonlocal depth
        depth -= 1
        if depth == 0:
            after()
        return statement, parameters

    events: Any = connection.dispatch
    if listeners := [*events.before_cursor_execute]:
        events.before_cursor_execute = [enter, *listeners, leave]
    return bool(listeners)


def outermost_savepoint(connection: Connection) -> str | None:
    nested = connection.get_nested_transaction()
    while nested is not None and nested._previous_nested is not None:
        nested = nested._previous_nested
    return None if nested is None else nested._savepoint
