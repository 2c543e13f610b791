"""Statements on the fence, on events' positions, and for pruning."""

from collections.abc import Iterable, Iterator, Sequence
from secrets import randbits
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Select, and_, false, select, text

from budgetstore.models import REFUSED
from budgetstore.rules.core.state import Fence, Hold
from budgetstore.storage import rows
from budgetstore.storage.repository import Repository
from budgetstore.storage.statements import int_value, number, text_value
from budgetstore.storage.tables import Record, Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.jsontext import to_json
from budgetstore.values.vocabulary import EventKind


class Journal(NamedTuple):
    last_position: int
    numbered_through: int
    prunes: int
    pruned_position: int
    pruned_through: int
    pruned_until: int | None = None


def _records(tx: Transaction, table: Table, query: Select[Any], **values: object) -> list[Record]:
    return [*map(table.record, tx.connection.execute(query, values).all())]


def change_fence(tx: Transaction, fence: Fence, **changes: Any) -> Fence:
    """The caller has locked the fence. A new generation fails every write decided before this."""
    # By a random step: one store may see several schemas, or a backup, with other plans in each.
    changes["generation"] = fence.generation + 1 + randbits(32)
    tx.connection.execute(tx.repository.tables.fence.clause.update().values(changes))
    return replace(fence, **changes)


def journal(tx: Transaction, *, lock: bool = False) -> Journal:
    table = tx.repository.tables.journal
    if lock and tx.distributed:
        # Every node has a copy. Only a write waits until the last writer has committed on all.
        tx.connection.execute(table.clause.update().values(prunes=table.c.prunes))
    query = tx.repository.query(_journal)
    row: Sequence[Any] = tx.connection.execute(query.with_for_update() if lock else query).one()
    return Journal(*row)


def _journal(repository: Repository) -> Select[Any]:
    c = repository.tables.journal.c
    return select(*(c[name] for name in Journal._fields)).where(c.id == number(1))


def save_journal(tx: Transaction, state: Journal) -> None:
    tx.connection.execute(tx.repository.tables.journal.clause.update(), state._asdict())


def unnumbered(tx: Transaction, state: Journal, most: int) -> Sequence[int]:
    """The commit indexes of the first events that have no position."""
    asked = {"after": state.numbered_through, "most": most}
    return tx.connection.scalars(tx.repository.query(_unnumbered), asked).all()


def _unnumbered(repository: Repository) -> Select[Any]:
    c = repository.tables.events.c
    query = select(c.commit_index).where(c.position.is_(None), c.commit_index > int_value("after"))
    return query.order_by(c.commit_index).limit(int_value("most"))


def number_events(tx: Transaction, most: int) -> None:
    """Give positions to committed events. An account's events commit in index order."""
    state = journal(tx, lock=True)
    indexes = unnumbered(tx, state, max(most, 1_000))
    if not indexes:
        return
    tx.repository.number(tx, indexes, state.last_position + 1)
    through = indexes[-1] if tx.repository.single_writer else 0
    last = state.last_position + len(indexes)
    save_journal(tx, state._replace(last_position=last, numbered_through=through))


def prunable_holds(tx: Transaction, before: int, after: int, limit: int) -> list[Hold]:
    table = tx.repository.tables.holds
    query = table.select().where(table.c.commit_index > after, table.c.closed_at < before)
    found = _records(tx, table, query.order_by(table.c.commit_index).limit(limit))
    return [*map(rows.HOLD.state, found)]


def holds_by_id(tx: Transaction, hold_ids: Iterable[str]) -> list[Hold]:
    table, query = tx.repository.tables.holds, tx.repository.query(_holds_by_id)
    return [*map(rows.HOLD.state, _records(tx, table, query, hold_ids=to_json([*hold_ids])))]


def _holds_by_id(repository: Repository) -> Select[Any]:
    table = repository.tables.holds
    return table.select().where(repository.in_array(table.c.hold_id, text_value("hold_ids")))


def hold_versions(tx: Transaction, hold_ids: Iterable[str]) -> dict[str, int]:
    c = tx.repository.tables.holds.c
    query = select(c.hold_id, c.version).where(tx.repository.among(c.hold_id, hold_ids))
    return dict(map(tuple, tx.connection.execute(query).all()))


def _refused_admission(events: Table) -> ColumnElement[bool]:
    return and_(text(REFUSED), events.c.kind != EventKind.GROW.value)


def prunable_refusals(tx: Transaction, before: int, after: int, limit: int) -> Sequence[Any]:
    events = tx.repository.tables.events
    c = events.c
    query = select(c.commit_index, c.account, c.event_id)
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
    events, mentions = tx.repository.tables.events, tx.repository.tables.mentions
    c = events.c
    theirs = tx.repository.in_query(mentions.c.commit_index, select(c.commit_index).where(which))
    tx.connection.execute(mentions.clause.delete().where(theirs), values)
    deleting = events.clause.delete().where(which)
    return tx.connection.execute(
        deleting.returning(
            c.commit_index, c.account, c.event_id, c.hold_id, c.position, c.recorded_at
        ),
        values,
    ).all()


def delete_holds(tx: Transaction, hold_ids: Sequence[str]) -> Sequence[Any]:
    """Delete holds and their events, and return the events."""
    t = tx.repository.tables
    listed = tx.repository.among(t.holds.c.hold_id, hold_ids)
    theirs = tx.repository.of_holds & ~_refused_admission(t.events)
    deleted = _delete_events(tx, theirs, hold_ids=to_json(hold_ids))  # found through their holds
    tx.connection.execute(t.holds.clause.delete().where(listed))
    return deleted


def delete_events(tx: Transaction, indexes: Sequence[int]) -> Sequence[Any]:
    return _delete_events(tx, tx.repository.tables.events.c.commit_index.in_(indexes))


def spans_touching(
    tx: Transaction, table: Table, scopes: Iterable[str], first: int, last: int
) -> list[Record]:
    """The counters or checkpoints of these scopes whose spans reach into first..last."""
    scope = table.c[table.key[0]]
    query = table.select().where(
        tx.repository.among(scope, scopes), table.c.ends_at > first, table.c.starts_at <= last
    )
    return _records(tx, table, query)


def key_of(tx: Transaction, table: Table) -> list[str]:
    """On a cluster two accounts may have used the same event id, and so have the same digest."""
    repeats = tx.distributed and table is tx.repository.tables.pruned_ids
    return [*table.key, "account"] if repeats else table.key


def every_row(tx: Transaction, table: Table) -> Iterator[Sequence[Any]]:
    return tx.stream(table.select().order_by(*(table.c[name] for name in key_of(tx, table))))


def stored_tokens(tx: Transaction, indexes: Sequence[int]) -> set[tuple[str, int, int]]:
    events = tx.repository.tables.events
    c = events.c
    query = select(events.readable["event_id"], c.commit_index, c.token)
    query = query.where(c.commit_index.in_(indexes))
    return {(event_id, index, token) for event_id, index, token in tx.connection.execute(query)}


def has_digests(tx: Transaction, digests: Sequence[str]) -> bool:
    digest = tx.repository.tables.pruned_ids.c.digest
    found = tx.connection.scalars(select(digest).where(tx.repository.among(digest, digests)))
    return {*found} == {*digests}
