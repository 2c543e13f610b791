"""The queries for statements: who has a wallet, and the wallets' `balance` events."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Select, Text, cast, func, select, text

from budgetstore.models import RARE_KIND
from budgetstore.rules.core.state import Hold, StoredEvent
from budgetstore.rules.statements.past import EventRow
from budgetstore.storage.queries import fetching, listing
from budgetstore.storage.queries.fetching import cached_query
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, text_value
from budgetstore.storage.transaction import Transaction
from budgetstore.values.paths import Place, place_of
from budgetstore.values.text.jsontext import to_json
from budgetstore.vocabulary import EventKind

_NEARBY = 16  # between a correction and a `balance` event come those of the call's other balances


def budgets_with_wallets(
    tx: Transaction, resource: str, after: str, most: int
) -> tuple[list[Place], str | None]:
    """Of the `most` budgets after an id, those that may have the wallet; and where to go on."""
    found = _budgets(tx, resource, after=after, most=most)
    places = [place_of(path) for _, path, may_have in found if may_have]
    return places, found[-1][0] if len(found) == most else None


@cached_query
def _budgets(repository: Repository, resource: str) -> Select[Any]:
    c = repository.tables.budgets.c
    # A plan may have gained an allowance since the budget was last written.
    may_have = repository.sql.text_at(c.wallets, resource).is_not(None) | c.terms.is_not(None)
    columns: list[Any] = [c.budget_id, c.path, may_have]
    query = select(*columns).where(c.budget_id > text_value("after"))
    return query.order_by(c.budget_id).limit(int_value("most"))


def events_by_id(tx: Transaction, event_ids: Sequence[str]) -> dict[str, EventRow]:
    return {row[0]: row[1:] for row in _events_by_id(tx, event_ids=[*event_ids])}


def _events(repository: Repository) -> Select[Any]:
    c = repository.tables.events.c
    columns: list[Any] = [c.event_id, c.commit_index, c.recorded_at, cast(c.details, Text)]
    return select(*columns)


@cached_query
def _events_by_id(repository: Repository) -> Select[Any]:
    event_id = repository.tables.events.c.event_id
    return _events(repository).where(repository.in_array(event_id, text_value("event_ids")))


def events_of_erased(tx: Transaction, place: Place) -> list[EventRow]:
    """All of an erased budget's `balance` events, newest first. Their ids keep only a prefix."""
    prefix = f"budget:{place.id}:{EventKind.BALANCE}"
    found = _events_between(tx, account=place.account, first=f"{prefix}:", last=f"{prefix};")
    return sorted((row[1:] for row in found), reverse=True)


@cached_query
def _events_between(repository: Repository) -> Select[Any]:
    c = repository.tables.events.c
    named = c.event_id.between(text_value("first"), text_value("last"))
    return _events(repository).where(c.account == text_value("account"), named)


def corrections_before(tx: Transaction, indexes: Collection[int]) -> list[tuple[StoredEvent, Hold]]:
    """The corrections that may have caused the events at these indexes, with their holds."""
    c, nearby = tx.repository.tables.events.c, {n - k for n in indexes for k in range(1, _NEARBY)}
    which = tx.repository.in_indexes(c.commit_index), c.kind == EventKind.CORRECTION.value
    events = fetching.events(tx, *which, indexes=to_json([*nearby]))
    holds = listing.holds_by_id(tx, {event.hold_id or "" for event in events})
    by_id: dict[str | None, Hold] = {hold.hold_id: hold for hold in holds}
    return [(event, by_id[event.hold_id]) for event in events if event.hold_id in by_id]


def last_erasure(tx: Transaction) -> int | None:
    """The commit index of the event that began the latest erasure."""
    c = tx.repository.tables.events.c
    erasures = c.kind == EventKind.BUDGET_ERASED.value, text(RARE_KIND)
    index: int | None = tx.connection.scalar(select(func.max(c.commit_index)).where(*erasures))
    return index


def request_ids(tx: Transaction, hold_indexes: Collection[int]) -> dict[int, str]:
    """The request ids of these holds, but for any that were pruned."""
    return dict(_request_ids(tx, indexes=[*hold_indexes])) if hold_indexes else {}


@cached_query
def _request_ids(repository: Repository) -> Select[Any]:
    c = repository.tables.holds.c
    return select(c.commit_index, c.request_id).where(repository.in_indexes(c.commit_index))
