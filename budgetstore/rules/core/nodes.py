"""How each journal event changes a budget. Like a hold, it can be rebuilt from the journal."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec import json
from msgspec.structs import replace

from budgetstore.rules.core import wallets
from budgetstore.rules.core.state import Details, Node
from budgetstore.values.limits import Declared, StoredLimits, merged, restored_limit
from budgetstore.values.paths import Place
from budgetstore.values.vocabulary import EventKind

ParsedLimits = Mapping[str, Mapping[str, Declared]]  # resource -> name -> limit


def parsed_limits(stored: StoredLimits) -> ParsedLimits:
    return _parsed(json.encode(stored, order="sorted"))


@lru_cache(maxsize=1024)
def _parsed(text: bytes) -> ParsedLimits:
    """Tenants tend to have the same few limits, so the same text comes up again and again."""
    return {
        resource: {per: restored_limit(per, fields) for per, fields in periods.items()}
        for resource, periods in json.decode(text).items()
    }


def evolved(node: Node | None, kind: EventKind, place: Place, details: Details) -> Node:
    """The budget after one of its events."""
    if node is None:
        node = Node(place, details["made_with"], details["deadline"], {}, {}, False)
        details = details["made_with"]
    if kind is EventKind.BALANCE:
        return replace(node, wallets=wallets.with_event(node.wallets, details))
    if kind is EventKind.BUDGET_CANCELLED:
        return replace(node, cancelled=True)
    stored = merged(node.stored_limits, details["limits"])
    return replace(node, stored_limits=stored, limits=parsed_limits(stored))
