"""How each journal event changes a budget, so that replaying the journal rebuilds it."""

from msgspec.structs import replace

from budgetstore.rules.core import wallets
from budgetstore.rules.core.effective_limits import parsed_limits
from budgetstore.rules.core.state import NO_DETAILS, Details, Node
from budgetstore.rules.core.terms import restored_terms
from budgetstore.values.limits import merged
from budgetstore.values.paths import Place
from budgetstore.vocabulary import ERASED, EventKind


def creation_id(place: Place) -> str:
    return f"budget:{place.id}:create"


def calendar_event_id(place: Place, number: int) -> str:
    """The id of a budget's nth calendar change, by which an idle child finds those it missed."""
    return f"budget:{place.id}:calendar:{number}"


def apply_event(node: Node | None, kind: EventKind, place: Place, details: Details) -> Node:
    """Apply an event to a budget. `node` is None for the event that creates the budget."""
    if node is None:
        node = Node(place, details["made_with"], details["deadline"], {}, {}, False)
        node, details = replace(node, terms=restored_terms(details.get("terms"))), node.made_with
    if kind is EventKind.BALANCE:
        resource = details["resource"]
        wallet = wallets.apply_event(node.wallets.get(resource, wallets.EMPTY), details)
        return replace(node, wallets={**node.wallets, resource: wallet})
    if kind is EventKind.BUDGET_CANCELLED:
        return replace(node, cancelled=True)
    if kind is EventKind.BUDGET_ERASED:
        return replace(node, cancelled=True, suspension={ERASED: True})
    if kind in (EventKind.BUDGET_SUSPENDED, EventKind.BUDGET_RESUMED):
        suspended = kind is EventKind.BUDGET_SUSPENDED
        return replace(node, suspension={"reason": details["reason"]} if suspended else NO_DETAILS)
    if kind in (EventKind.PLAN_SET, EventKind.PLAN_SCHEDULED):
        terms = restored_terms(details["terms"])
        return replace(node, terms=terms, limits=parsed_limits(node.stored_limits, terms))
    # In events from releases up to 0.2, an option that a new limit left out took its default. Now
    # it is left to the plan. A creation event lists all its options, so needs no defaults.
    inheriting = kind is EventKind.BUDGET_CREATED or "inheriting" in details
    stored = merged(node.stored_limits, details["limits"], inheriting=inheriting)
    terms = restored_terms(details["terms"]) if "terms" in details else node.terms
    return replace(node, stored_limits=stored, terms=terms, limits=parsed_limits(stored, terms))
