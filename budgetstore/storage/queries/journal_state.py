"""Statements on the fence, on events' positions, and on whole tables."""

from collections.abc import Iterator, Sequence
from secrets import randbits
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import Select, select

from budgetstore.rules.core.state import Fence
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, number
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.transaction import Transaction


class Journal(NamedTuple):
    last_position: int
    numbered_through: int
    prunes: int
    pruned_position: int
    pruned_through: int
    pruned_until: int | None = None


def change_fence(tx: Transaction, fence: Fence, **changes: Any) -> Fence:
    """The caller has locked the fence. A new generation fails every write decided before this."""
    # By a random step: one store may see several schemas, or a backup, with other plans in each.
    changes["generation"] = fence.generation + 1 + randbits(32)
    tx.connection.execute(tx.repository.tables.fence.clause.update().values(changes))
    return replace(fence, **changes)


def journal(tx: Transaction, *, lock: bool = False) -> Journal:
    if lock:
        tx.repository.await_journal(tx)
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


def key_of(tx: Transaction, table: Table) -> list[str]:
    repeats = tx.repository.ids_are_per_account and table is tx.repository.tables.pruned_ids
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
