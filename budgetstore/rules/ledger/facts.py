"""What is known of the database, and what rules have asked to know."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

from budgetstore.rules.core.state import Account, Counter, CounterKey, Entry, Fence, Hold, Node
from budgetstore.values.paths import Place, lineage_of

Answer = TypeVar("Answer")


class Counters(Struct, frozen=True):
    """Every counter of one budget and resource that ends after `since`, but for those in `gap`.

    A step on an old hold needs its own windows and today's, and not the many in between. One is
    left out if it ends by the gap's end, and starts more than its own length after its start.
    """

    since: int
    by_key: Mapping[CounterKey, Counter]
    gap: tuple[int, int] | None = None


class KnownBudget(Struct, frozen=True):
    """A budget, and counters that were all read while it had this version."""

    node: Node
    counters: Mapping[str, Counters]  # by resource
    complete_since: int | None = None  # no other resource has a counter that ends after this


class Question(Struct, Generic[Answer], frozen=True):
    """What takes a query of its own to find out. Storage has an answer for each kind."""


class Facts(Struct):
    """Either one reading of the database, or what a handle remembers of many.

    A None was looked for and not found. Memory has no Nones, and no events.
    """

    fence: Fence | None = None
    accounts: dict[str, Account | None] = field(default_factory=dict)
    holds: dict[str, Hold | None] = field(default_factory=dict)
    budgets: dict[str, KnownBudget | None] = field(default_factory=dict)
    events: dict[str, Entry | None] = field(default_factory=dict)
    too_new: dict[str, str] = field(default_factory=dict)  # by budget id: what cannot be read
    pruned_ids: set[str] = field(default_factory=set)
    answers: dict[Question[Any], Any] = field(default_factory=dict)
    fresh: bool = False  # read during this call
    final: bool = False  # and needing no guard: read under the lock, or only to be looked at


class Wanted(Struct):
    """Everything that rules have looked at, whether or not it was known. Ids map to accounts."""

    accounts: Sequence[str]
    holds: dict[str, str] = field(default_factory=dict)
    events: dict[str, str] = field(default_factory=dict)
    former_ids: dict[str, str] = field(default_factory=dict)
    lineages: list[tuple[Sequence[Place], Iterable[str], int]] = field(default_factory=list)
    inventories: dict[Place, int] = field(default_factory=dict)
    questions: set[Question[Any]] = field(default_factory=set)
    lock: bool = False
    now: int | None = None  # only if an instant long before it was asked about

    def gap(self) -> tuple[int, int] | None:
        """The longest stretch of the past in which no instant was asked about."""
        if self.now is None:
            return None
        instants = sorted({self.now, *(at for _, _, at in self.lineages)})
        return max(pairwise(instants), key=lambda ends: ends[1] - ends[0], default=None)

    def budgets(self) -> dict[str, tuple[Place, dict[str, int]]]:
        """Each budget by id, and for each resource the earliest instant that was asked about."""
        budgets: dict[str, tuple[Place, dict[str, int]]] = {}
        for places, resources, at in self.lineages:
            for place in lineage_of(places):
                if place.id not in budgets:
                    budgets[place.id] = place, dict.fromkeys(resources, at)
                    continue
                since = budgets[place.id][1]
                for resource in resources:
                    if since.get(resource, at) >= at:
                        since[resource] = at
        return budgets


class Missing(Exception):
    """A rule needs something that is not loaded. It is now in `Wanted`: load it and run again."""


class Behind(Exception):
    """A budget in these lineages has to be made, or brought up to date, before a rule can run."""

    def __init__(self, places: Sequence[Place]) -> None:
        self.places = places


class Unlocked(Exception):
    """A hold reaches accounts that its id does not name. Run again with these too."""

    def __init__(self, accounts: tuple[str, ...]) -> None:
        self.accounts = accounts
