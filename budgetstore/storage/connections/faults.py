"""The kinds of database failure, and the library's error for each kind."""

from enum import Enum, auto

from budgetstore.errors import (
    BudgetStoreError,
    BusyError,
    InvalidInputError,
    SchemaError,
    StorageError,
    TransactionError,
)

IDLE_TIMEOUT = 5  # seconds after which PostgreSQL ends a call that sits idle in a transaction


class Fault(Enum):
    LOCKED = auto()
    DOOMED = auto()  # a deadlock or a stale snapshot: only a new transaction can succeed
    COLLISION = auto()  # a unique key was already taken
    NO_SCHEMA = auto()
    TIMED_OUT = auto()  # the server gave up on the statement
    LOST = auto()  # the connection is gone, or cannot be trusted
    READ_ONLY = auto()
    UNSURE = auto()  # the connection works, but a commit that gave an error may have landed
    OTHER = auto()


class TransientError(StorageError):
    """A failure, such as a dropped connection, that trying again may well get past."""

    after_a_pause = False  # the server ended the transaction because this process left it idle


class CollisionError(TransientError):
    """A unique key was already taken."""


class UnreachableError(StorageError):
    """No connection could be made."""


class ServerFullError(TransientError):
    """The server has no connection to spare for now."""


class CommitLostError(TransientError):
    """A commit got no answer. The store looks up whether it landed before it tells the caller."""


def public(error: BudgetStoreError) -> BudgetStoreError:
    """Copy an error for a caller. The private classes above become a plain `StorageError`."""
    restore, (kind, message), fields = error.__reduce__()
    copy: BudgetStoreError = restore(
        StorageError if isinstance(error, StorageError) else kind, message
    )
    vars(copy).update(fields)
    copy.__cause__ = error.__cause__
    return copy


def locked(hint: str = "") -> BusyError:
    return BusyError(
        "timed out waiting for a lock, and nothing was written; retry, or raise lock_timeout. "
        "If your own open transaction has written to this database, it may hold that lock: "
        f"commit it first, or join it with store.using(session){hint}"
    )


def no_connection() -> BusyError:
    return BusyError(
        "timed out waiting for one of the store's connections, and nothing was written; "
        "retry, or raise pool_size or lock_timeout"
    )


def no_schema() -> SchemaError:
    return SchemaError(
        "the budgetstore schema is missing or out of date; "
        "run `budgetstore migrate`, or call store.migrate()"
    )


def no_transaction() -> TransactionError:
    return TransactionError(
        "the connection is in AUTOCOMMIT mode, so there is no transaction to join; "
        "call the store itself, without using()"
    )


def unusable_option(driver: str, cause: TypeError) -> InvalidInputError:
    hint = "; asyncpg calls that option `ssl`" if "'sslmode'" in str(cause) else ""
    return InvalidInputError(
        "url_or_engine", f"has an option in its URL that {driver} cannot use ({cause}){hint}"
    )


def error_for(fault: Fault, cause: BaseException) -> BudgetStoreError:
    if fault is Fault.LOCKED:
        return locked()
    if fault is Fault.TIMED_OUT:
        return BusyError(
            f"the server ended the statement ({summary(cause)}), and nothing was written; it may "
            "have been waiting for a lock, so retry, or raise statement_timeout"
        )
    if fault is Fault.DOOMED:
        return BusyError(
            "the transaction met a deadlock, or its snapshot is older than another's write, and "
            "nothing was written; roll it back and retry it whole"
        )
    if fault is Fault.NO_SCHEMA:
        return no_schema()
    kinds = {Fault.COLLISION: CollisionError, Fault.LOST: TransientError}
    kind = kinds.get(fault, StorageError)
    return kind(f"the database failed, and nothing was written: {summary(cause)}")


def summary(cause: BaseException) -> str:
    if isinstance(cause, UnicodeError):
        return f"the connection's client_encoding cannot carry this text; use UTF-8 ({cause})"
    if isinstance(cause, TimeoutError) and not str(cause):
        return "no answer came within the driver's timeout or command_timeout"
    # Only the first line is kept, because later lines can quote whole rows of users' data.
    return str(cause).partition("\n")[0] or type(cause).__name__
