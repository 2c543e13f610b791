"""How an erasure rewrites budgets, holds and events: the same figures, with no user's text.

The subtree is copied under opaque names beneath the same parent, so every total stays the same.
"""

from typing import Any

from msgspec.structs import replace

from budgetstore.rules.core.state import CAUSED_BY, NO_TAGS, Details, Hold, Node, StoredEvent
from budgetstore.rules.core.wallets import Lot
from budgetstore.values import ids
from budgetstore.values.paths import Place, lineage_of, place_of
from budgetstore.vocabulary import EventKind

# The store builds these events' ids from the path, and must reuse them if the name is reused.
_NAMED_BY_THE_STORE = (
    EventKind.BUDGET_CREATED,
    EventKind.BUDGET_CANCELLED,
    EventKind.THRESHOLD,
    EventKind.THRESHOLD_ARMED,
    EventKind.FREE_UNDONE,
    EventKind.DEBT_PAID,
    EventKind.BALANCE,
)
_UNASKED_CAUSES = ("calendar", "restart", "updated")  # `plan_set` causes whose ids the store makes


class Erasure:
    """Renames one subtree. A salt makes all processes agree on names, and is deleted at the end."""

    def __init__(self, seal: StoredEvent) -> None:
        assert seal.place is not None
        self.seal, self.top, self._salt = seal, seal.place, seal.details["salt"]
        self.twin = self.place(self.top)

    def concerns(self, hold: Hold) -> bool:
        """Whether the hold counts under the erased subtree, by its old name or its new one."""
        return not {self.top, self.twin}.isdisjoint(lineage_of(hold.places))

    def _opaque(self, text: str) -> str:
        return f"erased-{ids.digest(f'{self._salt}{text}')}"

    def path(self, path: str) -> str:
        if not f"{path}/".startswith(f"{self.top.path}/"):
            return path
        lineage, depth = place_of(path).lineage, len(self.top.ancestors)
        kept = [each.name for each in lineage[:depth]]
        return "/".join([*kept, *(self._opaque(each.id) for each in lineage[depth:])])

    def place(self, place: Place) -> Place:
        return place_of(self.path(place.path))

    def node(self, node: Node) -> Node:
        wallets = {
            resource: replace(wallet, lots=tuple(map(self._lot, wallet.lots)))
            for resource, wallet in node.wallets.items()
        }
        suspension = self._details(node.suspension)
        return replace(node, place=self.place(node.place), suspension=suspension, wallets=wallets)

    def _lot(self, lot: Lot) -> Lot:
        return replace(lot, request_id=lot.request_id and self._opaque(lot.request_id))

    def hold(self, hold: Hold) -> Hold:
        places = tuple(map(self.place, hold.places))
        return replace(
            hold,
            hold_id=self._hold_id(hold.hold_id, places[0] if places else None),
            request_id=self._opaque(hold.request_id),
            places=places,
            tags=NO_TAGS,
        )

    def _hold_id(self, hold_id: str, place: Place | None) -> str:
        account, request_id, first = ids.parse_hold(hold_id) or ("", "", "")
        opaque, attempt = self._opaque(request_id), hold_id.removeprefix(first)
        if place is None or ids.is_grant(account):
            return ids.grant_hold(opaque, account) + attempt
        return ids.tree_hold(opaque, place.account, place.id) + attempt

    def event(self, event: StoredEvent) -> StoredEvent:
        """Rename an event. It keeps its commit index, token and position, so cursors still work."""
        place = event.place and self.place(event.place)
        if CAUSED_BY in event.details and place == event.place:  # another budget's event
            return replace(event, details=_unattributed(event.details))
        hold_id = event.hold_id and self._hold_id(event.hold_id, place)
        if hold_id and not event.has_a_hold:
            event_id = ids.refusal_event(hold_id, event.commit_index)
        else:
            event_id = f"{hold_id or f'budget:{place and place.id}'}:{event.kind}:{ids.fresh()}"
        details = self._details(event.details)
        if event.commit_index == self.seal.commit_index and (actor := event.actor):
            # Who erased a customer is worth keeping, unless it looks like the customer.
            details = details if self.top.name.casefold() in actor.casefold() else {"actor": actor}
        return replace(
            event, event_id=event_id, hold_id=hold_id, place=place, details=details, tags=NO_TAGS
        )

    def _details(self, details: Details) -> Details:
        changed = {name: self._value(name, value) for name, value in details.items()}
        changed.pop("salt", None)
        return _unattributed(changed)

    def _value(self, name: str, value: Any) -> Any:
        """Scrub one detail. Other details are left alone, since their keys are resource names."""
        match name:
            case "scope":
                return self.path(value)
            case "also":
                return [*map(self.path, value)]
            case "request_id":
                return value and self._opaque(value)
            case "denial" | "wallet":
                return self._fields(value)
            case "others" | "warnings" | "lots" | "closed" | "entries":
                return [*map(self._fields, value)]
        return value

    def _fields(self, fields: Details) -> Details:
        return {name: self._value(name, value) for name, value in fields.items()}


def _unattributed(details: Details) -> Details:
    kept = {name: value for name, value in details.items() if name not in ("actor", CAUSED_BY)}
    return kept | {"reason": None} if "reason" in kept else kept  # a suspension needs the key


def may_come_again(event: StoredEvent) -> bool:
    """Whether a retry could resend this event's id, and no digest of its hold's id stops it."""
    if event.hold_id is None:
        by_the_store = "carried" in event.details or event.details.get("cause") in _UNASKED_CAUSES
        return event.kind not in _NAMED_BY_THE_STORE and not by_the_store
    if event.has_a_hold:
        return not ids.is_derived(event.event_id, event.hold_id)
    return event.event_id != ids.refusal_event(event.hold_id, event.commit_index)
