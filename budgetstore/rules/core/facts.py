"""What is known of the database, and what rules have asked to know."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct, field

from budgetstore.rules.core.state import Counter, Entry, Fence, GrantUsage, Hold, Node, Share
from budgetstore.values.paths import Place

MeterKey = tuple[str, str]  # budget id, resource
_version, _contended = attrgetter("version"), attrgetter("contended")


class Meter(Struct, frozen=True):
    """Every counter of one node and resource that ends after `since`."""

    since: int
    counters: Sequence[Counter]


class Span(NamedTuple):
    """A window with no counter yet, whose use has to be added up from its holds."""

    path: str
    resource: str
    starts_at: int
    ends_at: int


class Account(Struct):
    """Part of one account, all of it true as of `version`. A None was looked for and not found."""

    version: int | None = None  # None until it is read, and 0 for an account never written
    usage: GrantUsage | None = None
    holds: dict[str, Hold | None] = field(default_factory=dict)
    nodes: dict[str, Node | None] = field(default_factory=dict)
    meters: dict[MeterKey, Meter] = field(default_factory=dict)
    contended: bool = False  # someone else wrote between this handle's last two visits
    calls_to_lock: int = 0  # while it is hot, how many more calls go straight to the lock


class Facts(Struct):
    """Accounts outlive a unit of work, because a version vouches for them. The rest does not."""

    accounts: dict[str, Account]
    fence: Fence | None = None
    confirmed: set[str] = field(default_factory=set)  # accounts read in this attempt
    events: dict[str, Entry | None] = field(default_factory=dict)
    pruned_ids: set[str] = field(default_factory=set)
    tallies: dict[Span, Share | None] = field(default_factory=dict)  # None: pruned
    inventoried: set[str] = field(default_factory=set)  # budgets with every live counter loaded

    def all_stored(self) -> bool:
        return all(map(_version, self.accounts.values()))

    def any_contended(self) -> bool:
        return any(map(_contended, self.accounts.values()))


class Wanted(Struct):
    """Everything that rules have looked at, whether or not it was known."""

    holds: dict[str, str] = field(default_factory=dict)  # hold id -> account
    events: set[str] = field(default_factory=set)
    former_ids: set[str] = field(default_factory=set)
    lineages: list[tuple[Sequence[Place], Iterable[str], int]] = field(default_factory=list)
    inventories: list[tuple[Sequence[Place], int]] = field(default_factory=list)
    tallies: set[Span] = field(default_factory=set)


class Missing(Exception):
    """A rule needs something that is not loaded. It is now in `Wanted`: load it and run again."""


class Unlocked(Exception):
    """A hold reaches accounts that its id does not name. Run again with these locked too."""

    def __init__(self, accounts: tuple[str, ...]) -> None:
        self.accounts = accounts
