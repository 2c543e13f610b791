"""A budget's place: its id, account and ancestors, all computed from its path with no query."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol

from budgetstore.errors import InvalidInputError
from budgetstore.values import checks, ids


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Place:
    """A budget's path, with the ids that follow from it. The budget need not exist."""

    path: str
    name: str
    id: str
    root: str
    account: str
    ancestors: tuple["Place", ...]  # from the root down
    lineage: tuple["Place", ...] = field(init=False)  # the ancestors, and then this place

    def __post_init__(self) -> None:
        object.__setattr__(self, "lineage", (*self.ancestors, self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __reduce__(self) -> tuple[object, ...]:
        return place_of, (self.path,)

    def __repr__(self) -> str:
        return repr(self.path)


class HasPlace(Protocol):
    """A budget handle. Matching on `path` instead would also accept a URL or a web request."""

    _place: Place


BudgetRef = HasPlace | str  # a budget handle, or its path


@lru_cache(maxsize=4096)
def place_of(path: str) -> Place:
    """The place for a path that has already been checked."""
    above, _, name = path.rpartition("/")
    if not above:
        return Place(path, name, ids.digest(name), name, ids.tree_account(name), ())
    parent = place_of(above)
    budget_id = ids.digest(f"{parent.id}/{name}")
    return Place(path, name, budget_id, parent.root, parent.account, parent.lineage)


def checked_place(argument: str, path: object) -> Place:
    checked = checks.text(argument, path, checks.MAX_DEPTH * (checks.MAX_NAME_LENGTH + 1))
    return _well_formed(argument, checked)


@lru_cache(maxsize=4096)
def _well_formed(argument: str, checked: str) -> Place:
    names = checked.split("/")
    if len(names) > checks.MAX_DEPTH:
        raise InvalidInputError(argument, f"is more than {checks.MAX_DEPTH} budgets deep")
    for name in names:
        checks.text(f"each name in {argument}", name)
    return place_of(checked)


def place_for(argument: str, budget: BudgetRef) -> Place:
    place = getattr(budget, "_place", None)
    return place if isinstance(place, Place) else checked_place(argument, budget)


def child_place(parent: Place | None, name: object) -> Place:
    checked = checks.text("name", name)
    if "/" in checked:
        raise InvalidInputError("name", "must not contain '/'; make each level with child()")
    return checked_place("the new path", f"{parent.path}/{checked}" if parent else checked)


def lineage_of(places: Sequence[Place]) -> Sequence[Place]:
    """Each place with its ancestors, root first. A shared ancestor appears once."""
    if len(places) == 1:
        return places[0].lineage
    return list({each.id: each for place in places for each in place.lineage}.values())
