"""The private parts of SQLAlchemy that the store leans on. Each has a test."""

import sys
from collections.abc import Callable, Iterable, Mapping
from logging import INFO
from types import CellType, FunctionType
from typing import Any

from sqlalchemy import Connection, Engine, Pool, StaticPool, event
from sqlalchemy.pool import ConnectionPoolEntry
from sqlalchemy.pool.base import _AdhocProxiedConnection

from budgetstore.storage.connections import interrupts

Connect = Callable[[ConnectionPoolEntry], Any]
# Their listeners treat every caller alike, so they cannot send one's statement somewhere else.
_BYSTANDERS = ("sentry_sdk.", "opentelemetry.", "ddtrace.", "sqlalchemy.engine.default")


def root_of(engine: Any) -> Engine:
    """The engine that owns the pool, from any copy made by `execution_options`."""
    return root_of(engine._proxied) if hasattr(engine, "_proxied") else engine


def on_dispose(engine: Engine, listener: Callable[[Engine], None]) -> None:
    """As `event.listen`, but without making each of the application's statements look for more."""
    had_listeners = "_has_events" in vars(engine)
    event.listen(engine, "engine_disposed", listener)
    if not had_listeners:
        del vars(engine)["_has_events"]


def connector(pool: Pool, defaults: Callable[[Mapping[str, Any]], dict[str, Any]]) -> Connect:
    """How the pool connects. Unless it has a `creator`, `defaults` adds to its arguments."""
    creator: Any = pool._creator
    if getattr(creator, "__qualname__", None) != "create_engine.<locals>.connect":
        return pool._invoke_creator
    cells = dict(zip(creator.__code__.co_freevars, creator.__closure__, strict=True))
    given = cells["cparams"].cell_contents
    cells["cparams"] = CellType({**defaults(given), **given})
    return FunctionType(creator.__code__, creator.__globals__, closure=tuple(cells.values()))


class PoolOfOne(StaticPool):
    """It has the listeners of the pool that it is like, those yet to be added included."""

    closed_during: BaseException | None = None  # the exception being handled at the last close

    def __init__(self, like: Pool, connect: Connect, closing: Callable[[], None]) -> None:
        super().__init__(connect, dialect=like._dialect, reset_on_return=None)  # type: ignore[arg-type]
        self.dispatch = like.dispatch
        self._closing = closing

    def record(self) -> ConnectionPoolEntry | None:
        """Unlike `connection`, it does not connect."""
        return vars(self).get("connection")

    def _close_connection(self, connection: Any, *, terminate: bool = False) -> None:
        self.closed_during = sys.exception()
        try:
            self._closing()
        finally:
            # SQLAlchemy's own method would swallow a time limit.
            with interrupts.ignoring_errors(Exception):
                (self._dialect.do_terminate if terminate else self._dialect.do_close)(connection)


def longest_life(pool: Pool) -> float:
    return pool._recycle if pool._recycle >= 0 else float("inf")


def connection_on(engine: Engine, pool: Pool, *, check_out: bool) -> Connection:
    """A connection that never turns to the engine's own pool. Without a checkout it can be kept."""
    if check_out:
        return Connection(engine, pool.connect(), _allow_revalidate=False)
    assert isinstance(pool, StaticPool) and pool.connection.dbapi_connection is not None
    pooled = _AdhocProxiedConnection(pool.connection.dbapi_connection, pool.connection)
    return Connection(engine, pooled, _allow_revalidate=False)


def is_current(connection: Connection, engine: Engine) -> bool:
    """A connection takes its engine's echo and options when it is made."""
    return (
        connection.engine is engine
        and connection._echo == engine.logger.isEnabledFor(INFO)
        and connection._execution_options is engine._execution_options
    )


def is_observed(connection: Connection) -> bool:
    """Whether anything would see a statement, or the end of its transaction."""
    dialect = connection.dialect
    if connection._echo or (dialect._has_events and _hears_statements(dialect.dispatch)):
        return True
    return connection._has_events or connection.engine._has_events


def _hears_statements(events: Any) -> bool:
    return bool(events.do_execute or events.do_executemany or events.handle_error)


def hears_checkouts(engine: Engine) -> bool:
    """Whether the application expects to be told each time that a connection is taken or left."""
    pool = engine.pool.dispatch
    if pool.checkout or pool.checkin or pool.reset:
        return True
    return engine._has_events and bool(engine.dispatch.engine_connect or engine.dispatch.begin)


def steers_statements(engine: Engine) -> bool:
    """Whether a listener of the application's could act just before a statement is sent."""
    return engine._has_events and _any_steers(engine.dispatch.before_cursor_execute)


def steers_checkouts(engine: Engine) -> bool:
    """Whether one could act as a connection is taken, or as its transaction begins."""
    events = engine.dispatch
    return _any_steers(engine.pool.dispatch.checkout) or (
        engine._has_events and (_any_steers(events.begin) or _any_steers(events.engine_connect))
    )


def tells_callers_apart(engine: Engine) -> bool:
    """Whether a listener could send two callers' statements to different places."""
    executes = engine.dialect._has_events and bool(engine.dialect.dispatch.do_execute)
    return executes or steers_statements(engine) or steers_checkouts(engine)


def _any_steers(listeners: Iterable[Any]) -> bool:
    for listener in listeners:
        if getattr(listener, "__name__", None) == "wrap_before_cursor_execute":
            listener = listener.__closure__[0].cell_contents
        if not (getattr(listener, "__module__", None) or "").startswith(_BYSTANDERS):
            return True
    return False


def after_the_listeners(connection: Connection, last: Callable[[], None] | None) -> None:
    """Call `last` between the engine's `before_cursor_execute` listeners and each statement."""

    def listener(_: object, __: object, statement: str, parameters: object, *___: object) -> object:
        if last is not None:
            last()
        return statement, parameters

    events: Any = connection.dispatch
    if last is None:
        del events.before_cursor_execute
    else:
        events.before_cursor_execute = [*connection.engine.dispatch.before_cursor_execute, listener]


def outermost_savepoint(connection: Connection) -> str | None:
    nested = connection.get_nested_transaction()
    while nested is not None and nested._previous_nested is not None:
        nested = nested._previous_nested
    return None if nested is None else nested._savepoint
