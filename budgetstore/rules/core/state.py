"""The state that rules work on. Instants are microseconds, and amounts are keyed by resource.

Structs that are kept by the thousand have `gc=False`, so the garbage collector need not scan them.
That is safe because they are never part of a reference cycle.
"""

from collections.abc import Mapping
from enum import StrEnum, auto
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct

from budgetstore.errors import BudgetStoreError
from budgetstore.rules.core.terms import NO_PLANS, NO_TERMS, Plans, Terms
from budgetstore.rules.core.wallets import NO_WALLETS, Wallets
from budgetstore.values import ids
from budgetstore.values.grants import Authority, GrantTerms
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limits import ResourceLimits, StoredLimits
from budgetstore.values.paths import Place
from budgetstore.values.units import NO_RESOURCES, Resources, readable
from budgetstore.vocabulary import Disposition, EventKind, InvocationState, MonetaryState, Period

# The two resources that a grant's hold uses: its exposure, and one invocation.
COST = "cost"
INVOCATIONS = "invocations"
PER_INVOCATION = "cost_per_invocation"  # how a refusal names a grant's cap on the cost of one call

Quantities = Mapping[str, int]
NOTHING: Quantities = {}
Details = Mapping[str, Any]
NO_DETAILS: Details = {}
# The detail that lists the paths of the call that gave another budget's event its actor and reason.
CAUSED_BY = "caused_by"

Tags = Mapping[str, str]
NO_TAGS: Tags = {}

Lanes = tuple[InvocationState, MonetaryState]
ABSENT: Lanes = (InvocationState.ABSENT, MonetaryState.NONE)
DENIED: Lanes = (InvocationState.DENIED, MonetaryState.NONE)

GrantUsage = tuple[int, int, int, int]  # (invocations, exposed, realized, owed)
Share = tuple[int, int, int, int]  # consumed, reserved, unaccounted, owed
CounterKey = tuple[int, int, str]  # (ends_at, starts_at, per)


class Slot(StrEnum):
    """The state of the one invocation that a grant's hold counts against `max_invocations`."""

    RESERVED = auto()
    CONSUMED = auto()
    RETURNED = auto()
    UNACCOUNTED = auto()  # the call ran after a reaper freed its slot, and the cap was full


class Acting(NamedTuple):
    """Who makes a handle's changes, and why."""

    actor: str
    reason: str | None


class DefaultTtl(Struct, frozen=True):
    length: int
    implied: bool  # true for the library's built-in default, false if the application chose it


class Fence(Struct, frozen=True):
    revision: int
    oldest_writer: int
    generation: int
    owner_id: str | None
    lease_id: str | None
    epoch: int
    adoptable_through: int
    pruned: bool
    plans: Plans = NO_PLANS  # loaded with the fence, since defining a plan raises `generation`
    resources: str | None = None  # left as text, since few calls need the units

    @property
    def units(self) -> Resources:
        return readable(self.resources)


class Account(Struct, frozen=True, gc=False):
    """The row that a writer locks: one for each grant, with its usage, or for each tree."""

    account: str
    version: int
    usage: GrantUsage | None


class Hold(Struct, frozen=True, gc=False):
    """A stored hold. `held` names every resource, even at 0. The other amounts omit zeros."""

    hold_id: str
    commit_index: int
    request_id: str
    grant: GrantTerms | None
    places: tuple[Place, ...]  # the hold's own budget, and then the budgets named by `also`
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
    owed: Quantities = NOTHING  # the part of `unaccounted` that still counts against limits
    tags: Tags = NO_TAGS
    ttl_implied: bool = False  # true if the deadline comes from the built-in default ttl
    version: int = 0

    @property
    def account(self) -> str:
        return self.grant.account if self.grant else self.places[0].account

    @property
    def given_back(self) -> bool:
        return self.disposition in (Disposition.RELEASED, Disposition.REVERSED)

    @property
    def closed_by_capture(self) -> bool:
        """Whether this is a grant's hold of 0 that capture closed. It may still be settled."""
        return (
            self.grant is not None
            and self.lanes == (InvocationState.CAPTURED, MonetaryState.NONE)
            and not (self.realized or self.unaccounted or self.reaped or self.given_back)
        )


class StoredEvent(Struct, gc=False):
    """A journal event. Until it is written, its commit index is a placeholder: -1, -2, ..."""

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
    before: Lanes = ABSENT
    after: Lanes = ABSENT
    usage: GrantUsage | None = None
    owed: Quantities = NOTHING
    tags: Tags = NO_TAGS  # the tags that this event adds to its hold
    token: int = 0
    position: int | None = None

    @property
    def account(self) -> str:
        owner = self.grant or self.place
        assert owner is not None
        return owner.account

    @property
    def request_id(self) -> str | None:
        if self.hold_id is not None:
            parsed = ids.parse_hold(self.hold_id)
            return parsed[1] if parsed else None
        if self.kind in (EventKind.TOP_UP, EventKind.FREE) and "carried" not in self.details:
            return ids.request_in(self.event_id)
        return self.details.get("request_id")

    @property
    def actor(self) -> str | None:
        return self.details.get("actor")

    @property
    def reason(self) -> str | None:
        return self.details.get("reason")

    @property
    def has_a_hold(self) -> bool:
        """Whether the event's hold exists. A refused request has a hold id but no hold."""
        return self.hold_id is not None and (self.allowed or self.kind is EventKind.GROW)


class Node(Struct, frozen=True):
    """A stored budget, which is one node of a tree. Any change to it changes `version`."""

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


class CounterInfo(Struct, frozen=True):
    """A counter's identity and settings, without its figures.

    The settings change only with the budget's version, which every write checks. The figures change
    with every worker's calls, so rules read them only through a `Meter`, which notes what the write
    must check.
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


class Counter(CounterInfo, frozen=True):
    """A counter with its figures: the sum of every hold admitted within its window."""

    consumed: int = 0
    reserved: int = 0
    unaccounted: int = 0
    owed: int = 0
    last_admitted_at: int | None = None

    @property
    def used(self) -> int:
        """The amount that counts against a limit."""
        return self.consumed + self.reserved + self.owed


class Outcome(Struct, frozen=True):
    """What a rule decided. Any `error` is raised to the caller after `event` is committed."""

    event: StoredEvent | None = None
    replayed: bool = False
    error: BudgetStoreError | None = None
    hold: Hold | None = None
    valid_until: int | None = None  # when the first window or budget that admitted the hold ends
    fence: Fence | None = None  # the one that the event was decided under
    ignored: bool = False

    @property
    def units(self) -> Resources:
        return self.fence.units if self.fence else NO_RESOURCES


_ACCOUNT = attrgetter("account")


def accounts_of(grant: GrantTerms | None, places: tuple[Place, ...]) -> tuple[str, ...]:
    """Every account that a hold touches, in the one order in which writers lock accounts."""
    trees = sorted(set(map(_ACCOUNT, places)))
    return (grant.account, *trees) if grant else tuple(trees)
