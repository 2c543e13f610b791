"""The state that rules work on. Instants are microseconds, and amounts are keyed by resource."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Any, NamedTuple

from msgspec import Struct

from budgetstore.errors import BudgetStoreError
from budgetstore.values.grants import Authority, GrantTerms
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limits import Limit, StoredLimits
from budgetstore.values.paths import Place
from budgetstore.values.vocabulary import (
    Disposition,
    EventKind,
    InvocationState,
    MonetaryState,
    Period,
)

# A grant's exposure and its slot, as resources.
COST = "cost"
INVOCATIONS = "invocations"

Quantities = Mapping[str, int]
NOTHING: Quantities = {}
Details = Mapping[str, Any]
NO_DETAILS: Details = {}

Lanes = tuple[InvocationState, MonetaryState]
GrantUsage = tuple[int, int, int]  # invocation count, exposed, realized
Share = tuple[int, int, int]  # consumed, reserved, unaccounted


class Slot(StrEnum):
    """What became of the one invocation that a grant's hold takes."""

    RESERVED = auto()
    CONSUMED = auto()
    RETURNED = auto()
    UNACCOUNTED = auto()  # used after a reaper gave it back, with no room left to take it again


class Fence(NamedTuple):
    revision: int
    oldest_writer: int
    generation: int
    owner_id: str | None
    lease_id: str | None
    epoch: int
    adoptable_through: int
    pruned: bool


class Hold(Struct, frozen=True):
    """`held` keeps zeros, which are part of the set. `realized` and `unaccounted` do not."""

    hold_id: str
    commit_index: int
    request_id: str
    grant: GrantTerms | None
    places: tuple[Place, ...]  # its budget, then those named by `also`
    authority: Authority
    admitted_at: int
    attempts: int
    disposition: Disposition
    captured: bool
    reaped: bool
    slot: Slot | None
    lanes: Lanes
    held: Quantities
    realized: Quantities
    unaccounted: Quantities
    reserved_until: int | None
    closed_at: int | None

    @property
    def account(self) -> str:
        return self.grant.account if self.grant else self.places[0].account

    @property
    def given_back(self) -> bool:
        return self.disposition in (Disposition.RELEASED, Disposition.REVERSED)

    @property
    def closed_by_capture(self) -> bool:
        """A grant's hold of 0 closes at capture, before its holder has had a say."""
        return (
            self.grant is not None
            and self.lanes == (InvocationState.CAPTURED, MonetaryState.NONE)
            and not (self.realized or self.unaccounted or self.reaped or self.given_back)
        )


class Entry(Struct):
    """A journal event. Its commit index is negative, and may be in its id, until it is written."""

    commit_index: int
    event_id: str
    kind: EventKind
    allowed: bool
    recorded_at: int
    authority: Authority
    hold_id: str | None
    grant: GrantTerms | None
    place: Place | None
    exposure: Quantities
    realized: Quantities
    unaccounted: Quantities
    details: Details
    before: Lanes = (InvocationState.ABSENT, MonetaryState.NONE)
    after: Lanes = (InvocationState.ABSENT, MonetaryState.NONE)
    usage: GrantUsage | None = None


class Node(Struct, frozen=True):
    place: Place
    made_with: Details
    deadline: int | None
    stored_limits: StoredLimits
    limits: Mapping[str, Mapping[str, Limit]]  # resource -> period -> limit
    cancelled: bool


class Counter(NamedTuple):
    """A counter that exists is exact: it sums every hold admitted within its span."""

    budget_id: str
    resource: str
    ends_at: int = FOREVER
    starts_at: int = BEGINNING
    consumed: int = 0
    reserved: int = 0
    unaccounted: int = 0
    per: str = Period.LIFETIME.value
    window_limit: int | None = None
    top_up: int = 0
    alerted: str = ""
    last_admitted_at: int | None = None


class Checkpoint(NamedTuple):
    """What pruned holds had added to a counter, or to a grant's cost or invocations."""

    scope: str  # a budget id, or a grant's account
    resource: str
    ends_at: int
    starts_at: int
    consumed: int
    unaccounted: int
    last_admitted_at: int


class Outcome(Struct, frozen=True):
    """What a rule decided. Its `error` is raised only after its entry is committed."""

    entry: Entry | None = None
    replayed: bool = False
    error: BudgetStoreError | None = None
    hold: Hold | None = None


def accounts_of(grant: GrantTerms | None, places: tuple[Place, ...]) -> tuple[str, ...]:
    """Every account that a hold touches, in the order in which accounts are locked."""
    if grant and not places:
        return (grant.account,)
    trees = sorted({place.account for place in places})
    return (grant.account, *trees) if grant else tuple(trees)
