"""Keeping a process whose system clock is wrong from writing.

A write that is dated far ahead would expire credits, reap open holds and prune recent history.
So each write's time is compared with the PostgreSQL server's clock. SQLite has no clock of its own
to compare with, and a `clock=` that the user passes is trusted.
"""

from datetime import timedelta

from budgetstore.errors import ClockError
from budgetstore.storage.connections.faults import TransientError
from budgetstore.storage.connections.server_clock import SERVER_TIME
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import ONE_SECOND, to_datetime
from budgetstore.work.context import Context


def require_right_time(context: Context, tx: Transaction, now: int) -> None:
    """Raise ClockError if `now` is far from the server's time. Usually this sends no SQL."""
    if is_trusted(context, now):
        return
    # Read the server's clock afresh: it may have been adjusted, or this machine may have slept.
    server = context.database.pool.server_clock
    [(server_time,)] = tx.run(f"SELECT {SERVER_TIME}")
    server.set(server_time)
    if server.agrees_with(now):
        return
    if server.agrees_with(context.now()):  # the system clock has since been corrected
        raise TransientError("the system clock changed during the call, and nothing was written")
    server_now = server.now()
    ours, theirs = to_datetime(now), to_datetime(server_now)
    gap = timedelta(seconds=round(abs(now - server_now) / ONE_SECOND))
    raise ClockError(
        f"this machine's clock is {gap} {'ahead of' if now > server_now else 'behind'} the "
        f"database server's, which reads {theirs:%Y-%m-%d %H:%M:%S}Z, so nothing was written; "
        "correct whichever is wrong. In a test that fakes the time, give the store a `clock=`",
        ours,
        theirs,
    )


def is_trusted(context: Context, now: int) -> bool:
    """Whether `now` can be used without asking the server for its time."""
    database = context.database
    if context.clock is not None or not database.backend.has_clock:
        return True
    return database.pool.server_clock.agrees_with(now)
