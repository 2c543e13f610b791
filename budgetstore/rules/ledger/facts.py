"""The rows that rules decide on, and the record of which rows the rules have asked for."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

from budgetstore.rules.core.state import (
    Account,
    Counter,
    CounterKey,
    Fence,
    Hold,
    Node,
    StoredEvent,
)
from budgetstore.values.paths import Place, lineage_of

Answer = TypeVar("Answer")


class Counters(Struct, frozen=True):
    """Every counter of one budget and resource that ends after `since`, except those in `gap`.

    Settling an old hold needs that hold's windows and today's, but not the many in between. A
    window is skipped if it ends by `gap[1]`, and starts over its own length after `gap[0]`.
    """

    since: int
    by_key: Mapping[CounterKey, Counter]
    gap: tuple[int, int] | None = None


class KnownBudget(Struct, frozen=True):
    """A budget, with counters that were all read while the budget had this version."""

    node: Node
    counters: Mapping[str, Counters]  # by resource
    complete_since: int | None = None  # if set, resources not listed have no counter ending later


class Question(Struct, Generic[Answer], frozen=True):
    """A request from a rule for a query of its own. `storage` has one for each subclass."""


class Facts(Struct):
    """The rows that a ledger starts from: just read from the database, or cached by a handle.

    A value of None means that the row was looked for and does not exist. A handle's cache holds no
    such values, and no events.
    """

    fence: Fence | None = None
    accounts: dict[str, Account | None] = field(default_factory=dict)
    holds: dict[str, Hold | None] = field(default_factory=dict)
    budgets: dict[str, KnownBudget | None] = field(default_factory=dict)
    events: dict[str, StoredEvent | None] = field(default_factory=dict)
    # For each budget id, what a later release stored there that this release cannot read.
    too_new: dict[str, str] = field(default_factory=dict)
    pruned_ids: set[str] = field(default_factory=set)
    answers: dict[Question[Any], Any] = field(default_factory=dict)
    fresh: bool = False  # true if read from the database during this call
    # True if the facts cannot be stale: they were read under the lock, or only to be displayed.
    final: bool = False


class Wanted(Struct):
    """Every row that the rules asked for, loaded or not. Each dict maps an id to its account."""

    accounts: Sequence[str]
    holds: dict[str, str] = field(default_factory=dict)
    events: dict[str, str] = field(default_factory=dict)
    former_ids: dict[str, str] = field(default_factory=dict)
    lineages: list[tuple[Sequence[Place], Iterable[str], int]] = field(default_factory=list)
    inventories: dict[Place, int] = field(default_factory=dict)
    questions: set[Question[Any]] = field(default_factory=set)
    lock: bool = False
    now: int | None = None  # set only if a rule asked about a time long before now

    def gap(self) -> tuple[int, int] | None:
        """The longest stretch of the past that no rule asked about, and so need not be loaded."""
        if self.now is None:
            return None
        instants = sorted({self.now, *(at for _, _, at in self.lineages)})
        return max(pairwise(instants), key=lambda ends: ends[1] - ends[0], default=None)

    def budgets(self) -> dict[str, tuple[Place, dict[str, int]]]:
        """The budgets to load, by id, each with the earliest instant needed for each resource."""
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


class NotLoaded(Exception):
    """A rule needs a row that is not loaded. Load what `Wanted` lists, and run it again."""


class OutOfDate(Exception):
    """A budget at or above these places must be created or updated before the rule can run."""

    def __init__(self, places: Sequence[Place]) -> None:
        self.places = places


class LocksNeeded(Exception):
    """The rule touches accounts that the write would not lock. Add them, and run it again."""

    def __init__(self, accounts: tuple[str, ...]) -> None:
        self.accounts = accounts
