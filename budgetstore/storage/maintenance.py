"""Statements on the fence, on events' positions, and for pruning."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, TableClause, and_, false, select, text

from budgetstore.models import REFUSED
from budgetstore.rules.core.state import Fence, Hold
from budgetstore.storage import rows
from budgetstore.storage.statements import number
from budgetstore.storage.tables import key_of
from budgetstore.storage.transaction import Transaction
from budgetstore.values.jsontext import to_json
from budgetstore.values.vocabulary import EventKind


class Journal(NamedTuple):
    last_position: int
    numbered_through: int
    prunes: int
    pruned_position: int
    pruned_through: int


def change_fence(tx: Transaction, fence: Fence, **changes: Any) -> Fence:
    """The caller has locked the fence. A new generation fails every write decided before this."""
    changes["generation"] = fence.generation + 1
    tx.connection.execute(tx.repository.tables.fence.update().values(changes))
    return fence._replace(**changes)


def journal(tx: Transaction, *, lock: bool = False) -> Journal:
    table = tx.repository.tables.journal
    query = select(table).where(table.c.id == number(1))
    return Journal(*tx.connection.execute(query.with_for_update() if lock else query).one()[1:])


def save_journal(tx: Transaction, state: Journal) -> None:
    tx.connection.execute(tx.repository.tables.journal.update().values(state._asdict()))


def events_from(tx: Transaction, position: int, limit: int) -> list[Any]:
    events = tx.repository.tables.events
    query = select(events).where(events.c.position >= position).order_by(events.c.position)
    return list(tx.connection.execute(query.limit(limit)))


def _unnumbered(tx: Transaction, state: Journal) -> Select[Any]:
    events = tx.repository.tables.events.c
    query = select(events.commit_index).order_by(events.commit_index)
    return query.where(events.position.is_(None), events.commit_index > state.numbered_through)


def has_unnumbered(tx: Transaction, state: Journal) -> bool:
    return tx.connection.scalar(_unnumbered(tx, state).limit(1)) is not None


def number_events(tx: Transaction, most: int) -> None:
    """Give positions to committed events. An account's events commit in index order."""
    state = journal(tx, lock=True)
    indexes = tx.connection.scalars(_unnumbered(tx, state).limit(max(most, 1_000))).all()
    if not indexes:
        return
    tx.repository.number(tx, indexes, state.last_position + 1)
    through = indexes[-1] if tx.repository.single_writer else 0
    last = state.last_position + len(indexes)
    save_journal(tx, state._replace(last_position=last, numbered_through=through))


def prunable_holds(tx: Transaction, before: int, after: int, limit: int) -> list[Hold]:
    table = tx.repository.tables.holds
    query = select(table).where(table.c.commit_index > after, table.c.closed_at < before)
    found = tx.connection.execute(query.order_by(table.c.commit_index).limit(limit))
    return [*map(rows.hold_from, found)]


def holds_by_id(tx: Transaction, hold_ids: Iterable[str]) -> list[Hold]:
    table = tx.repository.tables.holds
    query = select(table).where(tx.repository.among(table.c.hold_id, hold_ids))
    return [*map(rows.hold_from, tx.connection.execute(query))]


def _refused_admission(events: TableClause) -> ColumnElement[bool]:
    return and_(text(REFUSED), events.c.kind != EventKind.GROW.value)


def prunable_refusals(tx: Transaction, before: int, after: int, limit: int) -> Sequence[Any]:
    events = tx.repository.tables.events
    c = events.c
    query = select(c.commit_index, c.event_id, c.hold_id)
    query = query.where(c.commit_index > after, c.recorded_at < before, _refused_admission(events))
    query = query.where(c.allowed == false())  # so that the index is entered at `after`
    return tx.connection.execute(query.order_by(c.commit_index).limit(limit)).all()


def holds_with_events_since(tx: Transaction, hold_ids: Sequence[str], since: int) -> set[str]:
    events = tx.repository.tables.events
    c = events.c
    query = select(c.hold_id).where(tx.repository.of_holds, c.recorded_at >= since)
    query = query.where(~_refused_admission(events))
    return set(tx.connection.scalars(query, {"hold_ids": to_json(hold_ids)}))


def _delete_events(tx: Transaction, which: ColumnElement[bool], **values: str) -> Sequence[Any]:
    events = tx.repository.tables.events
    c = events.c
    deleting = events.delete().where(which)
    return tx.connection.execute(
        deleting.returning(c.commit_index, c.event_id, c.hold_id, c.position), values
    ).all()


def delete_holds(tx: Transaction, hold_ids: Sequence[str]) -> Sequence[Any]:
    """Delete holds and their events, and return the events."""
    t = tx.repository.tables
    tx.connection.execute(t.holds.delete().where(tx.repository.among(t.holds.c.hold_id, hold_ids)))
    theirs = tx.repository.of_holds & ~_refused_admission(t.events)
    return _delete_events(tx, theirs, hold_ids=to_json(hold_ids))


def delete_events(tx: Transaction, event_ids: Iterable[str]) -> Sequence[Any]:
    return _delete_events(
        tx, tx.repository.among(tx.repository.tables.events.c.event_id, event_ids)
    )


def spans_touching(
    tx: Transaction, table: TableClause, scopes: Iterable[str], first: int, last: int
) -> Sequence[Any]:
    """The counters or checkpoints of these scopes whose spans reach into first..last."""
    scope = table.columns[0]
    query = select(table).where(
        tx.repository.among(scope, scopes), table.c.ends_at > first, table.c.starts_at <= last
    )
    return tx.connection.execute(query).all()


def every_row(tx: Transaction, table: TableClause) -> Iterator[Sequence[Any]]:
    return tx.stream(select(table).order_by(*(table.c[name] for name in key_of(table))))


def stored_tokens(tx: Transaction, event_ids: Iterable[str]) -> dict[str, tuple[int, int]]:
    c = tx.repository.tables.events.c
    query = select(c.event_id, c.commit_index, c.token).where(
        tx.repository.among(c.event_id, event_ids)
    )
    return {event_id: (index, token) for event_id, index, token in tx.connection.execute(query)}


def has_digests(tx: Transaction, digests: Sequence[str]) -> bool:
    digest = tx.repository.tables.pruned_ids.c.digest
    found = tx.connection.scalars(select(digest).where(tx.repository.among(digest, digests)))
    return len(found.all()) == len(digests)
