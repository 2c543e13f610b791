"""The state that rules work on. Instants are microseconds, and amounts are keyed by resource.

What is kept by the thousand, and can be in no cycle, is hidden from the garbage collector.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from operator import attrgetter
from typing import Any

from msgspec import Struct

from budgetstore.errors import BudgetStoreError
from budgetstore.rules.core.terms import NO_PLANS, NO_TERMS, Plans, Terms
from budgetstore.rules.core.wallets import NO_WALLETS, Wallets
from budgetstore.values.grants import Authority, GrantTerms
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limits import ResourceLimits, StoredLimits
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

Tags = Mapping[str, str]
NO_TAGS: Tags = {}

Lanes = tuple[InvocationState, MonetaryState]
GrantUsage = tuple[int, int, int, int]  # invocation count, exposed, realized, owed
Share = tuple[int, int, int, int]  # consumed, reserved, unaccounted, owed
CounterKey = tuple[int, int, str]  # ends at, starts at, per


class Slot(StrEnum):
    """What became of the one invocation that a grant's hold takes."""

    RESERVED = auto()
    CONSUMED = auto()
    RETURNED = auto()
    UNACCOUNTED = auto()  # used after a reaper gave it back, with no room left to take it again


class DefaultTtl(Struct, frozen=True):
    length: int
    implied: bool  # the library's own, rather than one that the application chose


class Fence(Struct, frozen=True):
    revision: int
    oldest_writer: int
    generation: int
    owner_id: str | None
    lease_id: str | None
    epoch: int
    adoptable_through: int
    pruned: bool
    plans: Plans = NO_PLANS  # read with it for the rules, as its generation guards them


class Account(Struct, frozen=True, gc=False):
    """What a writer locks: one grant, with its usage once it has any, or one whole tree."""

    account: str
    version: int
    usage: GrantUsage | None


class Hold(Struct, frozen=True, gc=False):
    """`held` keeps zeros, which are part of the set. The other amounts do not."""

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
    owed: Quantities = NOTHING  # the part of `unaccounted` that counts against caps
    tags: Tags = NO_TAGS
    ttl_implied: bool = False  # its deadline is the library's default, which nobody chose
    version: int = 0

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


class Entry(Struct, gc=False):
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
    owed: Quantities = NOTHING
    tags: Tags = NO_TAGS  # those that it adds to its hold
    token: int = 0
    position: int | None = None

    @property
    def account(self) -> str:
        owner = self.grant or self.place
        assert owner is not None
        return owner.account

    @property
    def has_a_hold(self) -> bool:
        """A refused request has none, though it names the id that a later try may get."""
        return self.hold_id is not None and (self.allowed or self.kind is EventKind.GROW)


class Node(Struct, frozen=True):
    place: Place
    made_with: Details
    deadline: int | None
    stored_limits: StoredLimits
    limits: Mapping[str, ResourceLimits]  # by resource
    cancelled: bool
    version: int = 0
    terms: Terms = NO_TERMS
    suspension: Details = NO_DETAILS
    wallets: Wallets = NO_WALLETS


class Span(Struct, frozen=True):
    """A counter without its figures: which one it is, and its terms.

    The terms belong to the budget's shape, so its version vouches for them. The figures move with
    every worker's calls, and rules get at them only through a `Meter`, which guards what it tells.
    """

    account: str
    budget_id: str
    resource: str
    ends_at: int = FOREVER
    starts_at: int = BEGINNING
    per: str = Period.LIFETIME.value
    window_limit: int | None = None
    top_up: int = 0
    alerted: str = ""

    @property
    def key(self) -> CounterKey:
        return self.ends_at, self.starts_at, self.per


class Counter(Span, frozen=True):
    """A counter that exists is exact: it sums every hold admitted within its span."""

    consumed: int = 0
    reserved: int = 0
    unaccounted: int = 0
    owed: int = 0
    last_admitted_at: int | None = None

    @property
    def used(self) -> int:
        """What counts against a limit."""
        return self.consumed + self.reserved + self.owed


class Checkpoint(Struct, frozen=True):
    """What pruned holds had added to a counter, or to a grant's cost or invocations."""

    account: str
    scope: str  # a budget id, or a grant's account
    resource: str
    ends_at: int
    starts_at: int
    consumed: int
    unaccounted: int
    owed: int
    last_admitted_at: int
    calls: Sequence[Any] = ()  # a compact record of the pruned calls


class Outcome(Struct, frozen=True):
    """What a rule decided. Its `error` is raised only after its entry is committed."""

    entry: Entry | None = None
    replayed: bool = False
    error: BudgetStoreError | None = None
    hold: Hold | None = None
    valid_until: int | None = None  # the first end of a window or budget that admitted the hold


_ACCOUNT = attrgetter("account")


def accounts_of(grant: GrantTerms | None, places: tuple[Place, ...]) -> tuple[str, ...]:
    """Every account that a hold touches, in the order in which accounts are locked."""
    trees = sorted(set(map(_ACCOUNT, places)))
    return (grant.account, *trees) if grant else tuple(trees)
