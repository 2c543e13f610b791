"""What calls return. Every record is frozen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, make_dataclass
from datetime import date, datetime, timedelta
from typing import Any, Self, TypeVar, cast

from budgetstore.errors import BudgetExceededError
from budgetstore.values.credits import Balance
from budgetstore.values.grants import Authority
from budgetstore.values.limits import Declared
from budgetstore.values.units import Resource
from budgetstore.vocabulary import (
    Disposition,
    EventKind,
    InvocationState,
    LimitKind,
    MonetaryState,
    Period,
    Reason,
)

# An amount: an int for a grant's hold, and a mapping by resource for a budget's.
Figure = int | Mapping[str, int]
Record = TypeVar("Record")


def maker(frozen: type[Record]) -> Callable[..., Record]:
    """A faster constructor for a frozen dataclass. It takes every field, by position.

    A frozen dataclass sets each field through a slow call. This fills in an unfrozen class with the
    same slots, and then changes the object's class to the frozen one.
    """
    twin = make_dataclass(frozen.__name__, cast(Any, frozen).__slots__, slots=True)

    def make(*values: object) -> Record:
        made: Any = twin(*values)
        made.__class__ = frozen
        return made  # type: ignore[no-any-return]

    return make


def share_used(used: int, limit: int | None) -> float:
    if limit is None or used <= 0:
        return 0.0
    return used / limit if used < limit else 1.0


@dataclass(frozen=True, slots=True)
class Usage:
    """A grant's usage. `max_total_cost` is compared with `committed`."""

    capability_id: str
    grant_index: int
    invocation_count: int
    exposed: int
    realized: int
    owed: int = 0  # really spent, though it did not fit under the cap

    @property
    def committed(self) -> int:
        return self.exposed + self.realized + self.owed


@dataclass(frozen=True, slots=True)
class Denial:
    """The first cap that refused a request, with that cap's own figures.

    `blockers` has a Denial for each cap that refused. `reason` is the gravest of theirs, and
    `retry_at` is when all of them will have room, or None if no reset would help. `kind` and `per`
    say which of a budget's limits this is, and are None for a grant's cap. `unit` is the
    resource's definition, if it has one.
    """

    scope: str
    resource: str
    requested: int
    limit: int
    consumed: int
    reserved: int
    remaining: int
    resets_at: datetime | None
    owed: int = 0
    reason: Reason = field(default=Reason.EXHAUSTED, compare=False)
    retry_at: datetime | None = field(default=None, compare=False)
    blockers: tuple["Denial", ...] = field(default=(), compare=False)
    kind: LimitKind | None = field(default=None, compare=False)
    per: Period | timedelta | None = field(default=None, compare=False)
    unit: Resource | None = field(default=None, compare=False)

    def error(self) -> BudgetExceededError:
        return BudgetExceededError(**{each.name: getattr(self, each.name) for each in fields(self)})


@dataclass(frozen=True, slots=True)
class Decision:
    """The outcome of a mutation. It is true when the mutation was allowed.

    `hold_id` is empty when no hold is involved. A call that had nothing to write has an empty
    `event_id` and a `commit_index` of 0.
    """

    allowed: bool
    replayed: bool
    hold_id: str
    event_id: str
    commit_index: int
    usage: Usage | Any  # None unless the hold is a grant's. `Any` saves callers a None check.
    denial: Denial | None
    warnings: tuple[Denial, ...] = ()  # what trial limits would have refused
    ignored: bool = False  # true for a `set_plan` that came after one with a later `as_of`

    def __bool__(self) -> bool:
        return self.allowed

    def raise_if_denied(self) -> Self:
        """Raise BudgetExceededError for a refusal, and otherwise return this decision."""
        if self.denial is not None:
            error = self.denial.error()
            error.hold_id = self.hold_id
            raise error
        return self


@dataclass(frozen=True, slots=True)
class HoldRecord:
    """A hold's current state. `commit_index` is that of the event that admitted the hold."""

    hold_id: str
    request_id: str
    commit_index: int
    capability_id: str | None
    grant_index: int | None
    budget: str | None
    also: tuple[str, ...]
    disposition: Disposition
    captured: bool
    reaped: bool
    remaining: Figure
    realized: Figure
    unaccounted: Figure
    admitted_at: datetime
    reserved_until: datetime | None
    closed_at: datetime | None
    authority: Authority
    owed: Figure
    tags: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Event:
    """One row of the journal. The reference lists what each kind puts in its fields."""

    commit_index: int
    event_id: str
    kind: EventKind
    allowed: bool
    recorded_at: datetime
    hold_id: str | None
    capability_id: str | None
    grant_index: int | None
    budget: str | None
    exposure: Figure
    realized: Figure
    unaccounted: Figure
    usage: Usage | None
    denial: Denial | None
    invocation_state_before: InvocationState
    invocation_state_after: InvocationState
    monetary_state_before: MonetaryState
    monetary_state_after: MonetaryState
    authority: Authority
    details: Mapping[str, Any]
    owed: Figure
    tags: Mapping[str, str]  # the hold's tags at the time when the event is read
    request_id: str | None
    admitted_at: datetime | None  # when the hold was admitted, which decides its period
    also: tuple[str, ...]
    key: str  # a short, unique and stable id, to use as another system's idempotency key
    actor: str | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Window:
    """One budget's use of one resource in one period. `limit` includes `top_up`.

    `per` is a length of time for a limit that was given one. A trial is not `enforced`.
    """

    scope: str
    per: Period | timedelta
    starts_at: datetime | None
    resets_at: datetime | None
    limit: int | None
    top_up: int
    consumed: int
    reserved: int
    unaccounted: int
    remaining: int | None
    owed: int
    kind: LimitKind
    enforced: bool
    postpaid: int = 0  # the part of an allowance's `consumed` that is to be billed

    @property
    def used(self) -> int:
        """All that counts against the limit."""
        return self.consumed + self.reserved + self.owed

    @property
    def share(self) -> float:
        """How much of the limit is used, from 0 to 1. An unused limit of 0 gives 0."""
        return share_used(self.used, self.limit)


@dataclass(frozen=True, slots=True)
class ResourceSnapshot:
    """One resource of a budget.

    `limit`, `per`, `consumed` and `reserved` describe the budget's own tightest limit, or its
    lifetime if it has none. `windows` lists every limit on the lineage, tightest first and
    trials last. `remaining` and `resets_at` are those of the first that is enforced.
    `unaccounted` and `owed` are lifetime totals. `balance` is the budget's own, if it has one.
    """

    limit: int | None
    per: Period | timedelta
    consumed: int
    reserved: int
    unaccounted: int
    remaining: int | None
    resets_at: datetime | None
    windows: tuple[Window, ...]
    owed: int
    balance: Balance | None = None


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A budget at one instant.

    `cancelled`, `deadline`, `suspended`, `tz` and `anchor` take its ancestors into account. If
    `next_plan_at` is set, the budget then moves to `next_plan`, or to no plan if that is None,
    and to `next_seats` if that is set.
    """

    path: str
    resources: Mapping[str, ResourceSnapshot]
    cancelled: bool
    deadline: datetime | None
    suspended: bool = False
    plan: str | None = None
    next_plan: str | None = None
    next_plan_at: datetime | None = None
    each_child: str | None = None
    tz: str | None = None
    anchor: date | None = None
    seats: int = 1
    next_seats: int | None = None

    @property
    def tightest(self) -> tuple[str, Window] | None:
        """The resource and window of the budget's own enforced limit with the largest `share`."""
        own = (
            (name, window)
            for name, resource in self.resources.items()
            for window in resource.windows
            if window.enforced and window.scope == self.path
        )
        return max(own, key=lambda each: each[1].share, default=None)


@dataclass(frozen=True, slots=True)
class Plan:
    """One revision of a plan. `limits` are in the form that `define_plan` takes."""

    name: str
    revision: int
    defined_at: datetime
    limits: Mapping[str, list[Declared]]
    each_child: str | None
    actor: str | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Page:
    """Events from `follow`, and the cursor that continues after them."""

    events: list[Event]
    cursor: str


@dataclass(frozen=True, slots=True)
class Reaped:
    reconciled: int
    reversed: int


@dataclass(frozen=True, slots=True)
class Pruned:
    holds: int
    events: int


@dataclass(frozen=True, slots=True)
class Verification:
    """What `verify` found. `problems` names each difference from the journal."""

    events: int
    problems: list[str]

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok
