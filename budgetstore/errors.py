"""Every error that the library raises. Each carries its facts as fields and says what to do."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import wraps
from typing import Any, Protocol

from budgetstore import portable
from budgetstore.vocabulary import Disposition, LimitKind, Period, Reason

_FIELDS = "budgetstore.fields"


class Unit(Protocol):
    """What an error needs of a `Resource`, whose own module has to import this one."""

    def format(self, amount: int, *, exact: bool = False) -> str: ...

    def format_apart(self, *amounts: int) -> list[str]: ...


def stated(unit: Unit | None, *amounts: int) -> list[str]:
    """The amounts of one message, in their resource's unit if it has one."""
    return unit.format_apart(*amounts) if unit else [*map(str, amounts)]


def _or_from_args(init: Callable[..., None]) -> Callable[..., None]:
    """Wrap `__init__` so that `cls(*error.args)` also works, and makes a copy of the error."""

    @wraps(init)
    def construct(self: Exception, /, *args: Any, **kwargs: Any) -> None:
        match args:
            case (message, dict(carried)) if _FIELDS in carried:
                Exception.__init__(self, message)
                vars(self).update(portable.rebuild(carried[_FIELDS]))
            case _:
                init(self, *args, **kwargs)

    return construct


class BudgetStoreError(Exception):
    """The base of every error that the library raises.

    If a hold's commit could not be written, `hold_id` and `actual` say what is yet to be charged.
    `args` is the message and the fields as JSON data, so `type(error)(*error.args)` is a copy. That
    is how task queues such as Celery carry an error between processes.
    """

    hold_id: str | None = None
    actual: int | Mapping[str, int] | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.__init__ = _or_from_args(cls.__init__)  # type: ignore[method-assign]

    @_or_from_args
    def __init__(self, *args: object) -> None:
        super().__init__(*args)

    @property
    def args(self) -> tuple[Any, ...]:
        # Computed on each read, since fields such as `hold_id` can be set after the raise.
        return Exception.__str__(self), {_FIELDS: portable.flatten(vars(self))}

    @args.setter
    def args(self, args: tuple[Any, ...]) -> None:
        _or_from_args(Exception.__init__)(self, *args)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle can carry the fields as they are, with no need to flatten them.
        return _restore, (type(self), Exception.__str__(self)), vars(self)


def _restore(kind: type[BudgetStoreError], message: str) -> BudgetStoreError:
    error = Exception.__new__(kind)
    Exception.__init__(error, message)
    return error


class InvalidInputError(BudgetStoreError, ValueError):
    """An argument is unusable. Nothing was written."""

    def __init__(self, argument: str, problem: str) -> None:
        super().__init__(f"{argument} {problem}")
        self.argument = argument


class InvalidExportError(InvalidInputError):
    """A file given to import is cut off, reordered or inconsistent. Nothing was written."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__("file", f"is refused at line {line}: {problem}")
        self.line = line


class BudgetOverflowError(BudgetStoreError, OverflowError):
    """A value would not fit in a signed 64-bit integer."""

    def __init__(self, field: str) -> None:
        super().__init__(f"{field!r} would pass 2**63 - 1; count it in a larger unit")
        self.field = field


_NOT_FOUND_ADVICE = {"hold": "and that it was admitted", "credit or top-up": "and the budget"}


class NotFoundError(BudgetStoreError, LookupError):
    """No hold has that id, no budget that path, or no plan that name."""

    def __init__(self, kind: str, name: str) -> None:
        advice = _NOT_FOUND_ADVICE.get(kind, "or create it first")
        super().__init__(f"there is no {kind} {name!r}; check the spelling, {advice}")
        self.kind = kind
        self.name = name


class InvariantError(BudgetStoreError):
    """The hold's state does not allow this step. Nothing was written."""

    def __init__(self, message: str, hold_id: str | None = None) -> None:
        super().__init__(message)
        self.hold_id = hold_id


class ConflictError(InvariantError):
    """An id or a name was reused with other arguments, or under another authority."""

    def __init__(
        self, message: str, hold_id: str | None = None, event_id: str | None = None
    ) -> None:
        super().__init__(message, hold_id)
        self.event_id = event_id


class HoldExpiredError(InvariantError):
    """A reaper has closed the hold, so it covers no further work."""

    def __init__(self, hold_id: str) -> None:
        super().__init__(
            f"a reaper closed hold {hold_id!r}; commit what was already spent, "
            "and make a new request for more work",
            hold_id,
        )


class DuplicateRequestError(BudgetStoreError):
    """The request id was already admitted, so the work must not be repeated.

    `disposition` and `captured` are None when the request's history has been pruned.
    """

    def __init__(
        self, hold_id: str | None, disposition: Disposition | None, captured: bool | None
    ) -> None:
        state = "since pruned" if disposition is None else f"now {disposition}"
        BudgetStoreError.__init__(
            self,
            f"this id was already used{f' by hold {hold_id!r}' if hold_id else ''} ({state}); "
            "do not repeat the work, or give new work a new id",
        )
        self.hold_id = hold_id
        self.disposition = disposition
        self.captured = captured


class ChangedRequestError(DuplicateRequestError, ConflictError):
    """An admitted request id was used again with different arguments."""

    event_id = None

    def __str__(self) -> str:
        return f"{super().__str__()}. Its arguments differ from the first use"


class BudgetExceededError(BudgetStoreError):
    """A cap refused the request. The refusal is journaled, and nothing is held. See `Denial`."""

    def __init__(
        self,
        scope: str,
        resource: str,
        requested: int,
        limit: int,
        consumed: int,
        reserved: int,
        remaining: int,
        resets_at: datetime | None = None,
        owed: int = 0,
        reason: Reason | None = None,
        retry_at: datetime | None = None,
        blockers: tuple[Any, ...] = (),
        kind: LimitKind | None = None,
        per: Period | timedelta | None = None,
        unit: Unit | None = None,
    ) -> None:
        figures = remaining, requested, limit, consumed, reserved, owed
        left, asked, cap, used, held, due = stated(unit, *figures)
        owing = f", owed {due}" if owed else ""
        also = f", and {len(blockers)} limits refuse it in all" if len(blockers) > 1 else ""
        shortage = (
            f"has {left} of {resource!r} left and {asked} was requested"
            if requested
            else f"has no {resource!r} left, and a hold of 0 is for an amount not yet known"
        )
        super().__init__(
            f"{scope!r} {shortage} "
            f"(limit {cap}, consumed {used}, reserved {held}{owing}){also}; "
            f"{_advice(reason, retry_at, requested)}"
        )
        self.scope = scope
        self.resource = resource
        self.requested = requested
        self.limit = limit
        self.consumed = consumed
        self.reserved = reserved
        self.remaining = remaining
        self.resets_at = resets_at
        self.owed = owed
        self.reason = reason
        self.retry_at = retry_at
        self.blockers = blockers
        self.kind = kind
        self.per = per
        self.unit = unit


def _advice(reason: str | None, retry_at: datetime | None, requested: int) -> str:
    if reason == "in_flight":
        return "open holds have the room, so try again once they have settled"
    if reason == "too_large":
        return "that is more than a limit ever allows, so ask for less or raise the limit"
    ways = [f"wait until {retry_at.isoformat()}"] if retry_at else []
    if requested:
        ways.append("ask for less")
    return f"{', '.join(ways)} or raise the limit" if ways else "raise the limit"


class BudgetCancelledError(BudgetStoreError):
    """The budget, or one above it, was cancelled or erased."""

    def __init__(self, scope: str, erased: bool = False) -> None:
        problem = "was cancelled; settle open holds and stop"
        if erased:
            problem = "is being erased, or has been, so neither it nor its holds can be used"
        super().__init__(f"budget {scope!r} {problem}")
        self.scope = scope
        self.erased = erased


class BudgetSuspendedError(BudgetStoreError):
    """The budget, or one above it, is suspended."""

    def __init__(self, scope: str, reason: str | None = None) -> None:
        why = "" if reason is None else f" ({reason!r})"
        super().__init__(f"budget {scope!r} is suspended{why}; it admits nothing until resumed")
        self.scope = scope
        self.reason = reason


class DeadlineExceededError(BudgetStoreError):
    """The deadline of the budget, or of one above it, has passed."""

    def __init__(self, scope: str, deadline: datetime) -> None:
        super().__init__(
            f"budget {scope!r} ended at {deadline.isoformat()}; settle open holds and stop"
        )
        self.scope = scope
        self.deadline = deadline


class ReservationExceededError(BudgetStoreError):
    """The actual was above the hold. What was held is charged, and the rest is `unaccounted`.

    `owed` is how much of the rest counts against the limits: all of it, unless it was waived.
    """

    actual: int

    def __init__(
        self,
        resource: str,
        reserved: int,
        actual: int,
        unaccounted: int,
        owed: int = 0,
        unit: Unit | None = None,
    ) -> None:
        used, held, excess = stated(unit, actual, reserved, owed or unaccounted)
        rest = (
            f"{excess} is owed, and counts against the limits"
            if owed
            else f"{excess} is unaccounted, and counts against no limit"
        )
        super().__init__(
            f"{used} of {resource!r} was used but {held} was held, so {rest}. "
            "The hold is settled; next time hold more, or pass overage='charge'"
        )
        self.resource = resource
        self.reserved = reserved
        self.actual = actual
        self.unaccounted = unaccounted
        self.owed = owed
        self.unit = unit


class UnknownResourceError(BudgetStoreError):
    """A commit named a resource outside the hold. The whole hold is charged."""

    def __init__(self, resource: str) -> None:
        super().__init__(
            f"{resource!r} is not part of the hold, so the hold was charged in full; "
            "reserve every resource that you will commit (0 is enough)"
        )
        self.resource = resource


class HistoryPrunedError(BudgetStoreError):
    """The call needs history that `prune` has removed."""


class ClockError(BudgetStoreError):
    """This process's clock is far from the database's, or from one that wrote a balance.

    Nothing was written. `now` is what this clock reads, and `other` is the time it disagrees with.
    """

    def __init__(self, message: str, now: datetime, other: datetime) -> None:
        super().__init__(message)
        self.now = now
        self.other = other


class FencedError(BudgetStoreError):
    """The database is claimed by a serving owner whose authority this handle lacks."""

    def __init__(self, owner_id: str, epoch: int) -> None:
        super().__init__(
            f"the database is claimed by {owner_id!r} at epoch {epoch}; "
            "use that owner's authority, or take over with claim(force=True)"
        )
        self.owner_id = owner_id
        self.epoch = epoch


class SchemaError(BudgetStoreError):
    """The schema is missing, or does not suit this version of the library."""


class SchemaTooNewError(SchemaError):
    """A later release changed the schema, or stored a limit that this release does not know.

    In the second case only `unknown` is set, and only budgets that have such a limit are stopped.
    """

    def __init__(
        self, revision: int | None = None, supported: int | None = None, unknown: str | None = None
    ) -> None:
        problem = (
            f"the schema is at revision {revision:04}, which code written for {supported:04} "
            "may not use"
            if unknown is None
            else f"this release does not know {unknown}"
        )
        super().__init__(f"{problem}; upgrade the budgetstore package")
        self.revision = revision
        self.supported = supported
        self.unknown = unknown


class TransactionError(BudgetStoreError):
    """The call cannot run inside the caller's transaction, and wrote nothing."""


class BusyError(BudgetStoreError):
    """A lock could not be had in time. A retry is safe.

    Nothing was written, unless the message says what a long operation had already committed.
    """


class StorageError(BudgetStoreError):
    """The database failed, with the driver's error as the cause.

    Nothing was written, unless the message says what a long operation had already committed.
    """


class OutcomeUnknownError(BudgetStoreError):
    """The commit may or may not have happened, and the database cannot be reached to find out.

    A `spend` or `reserve` with no request id has no ids here: the store gives its hold back.
    """

    def __init__(
        self,
        event_id: str | None,
        request_id: str | None,
        hold_id: str | None,
        given_back: bool = False,
    ) -> None:
        ids = {"event_id": event_id, "request_id": request_id, "hold_id": hold_id}
        named = ", ".join(f"{name}={value!r}" for name, value in ids.items() if value)
        advice = (
            "once the database is back. A hold that had no request id will be given back"
            if given_back
            else f"with the same ids once the database is back{f' ({named})' if named else ''}"
        )
        super().__init__(
            "the connection was lost during a commit and its fate is unknown; repeat the call "
            + advice
        )
        self.event_id = event_id
        self.request_id = request_id
        self.hold_id = hold_id
        self.given_back = given_back
