"""The journal's one row, which says how far events have been given positions, and pruned."""

from typing import Any, NamedTuple

from sqlalchemy import Select, func, select

from budgetstore.storage.queries.fetching import cached_query
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, number
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING


class Journal(NamedTuple):
    last_position: int  # the highest position that an event has been given for `follow`
    numbered_through: int  # on SQLite, every event up to this commit index has a position
    prunes: int  # how many batches `prune` has committed
    pruned_position: int  # the highest position of any pruned event
    pruned_through: int  # the highest commit index of any pruned event
    pruned_until: int | None = None  # just after the time of the latest pruned event


def journal(tx: Transaction, *, lock: bool = False) -> Journal:
    if lock:  # on a cluster, only an UPDATE locks every node's copy of the row
        table = tx.repository.tables.journal
        tx.connection.execute(table.clause.update().values(prunes=table.c.prunes))
    return Journal(*_journal(tx)[0])


@cached_query
def _journal(repository: Repository) -> Select[Any]:
    c = repository.tables.journal.c
    return select(*(c[name] for name in Journal._fields)).where(c.id == number(1))


def save_journal(tx: Transaction, state: Journal) -> None:
    tx.connection.execute(tx.repository.tables.journal.clause.update(), state._asdict())


def unnumbered(tx: Transaction, state: Journal, most: int) -> list[int]:
    """List the commit indexes of the first `most` events that have no position yet."""
    return [index for (index,) in _unnumbered(tx, after=state.numbered_through, most=most)]


@cached_query
def _unnumbered(repository: Repository) -> Select[Any]:
    c = repository.tables.events.c
    query = select(c.commit_index).where(c.position.is_(None), c.commit_index > int_value("after"))
    return query.order_by(c.commit_index).limit(int_value("most"))


def number_events(tx: Transaction, most: int) -> None:
    """Give the next positions to committed events that have none, in order of commit index."""
    state = journal(tx, lock=True)
    indexes = unnumbered(tx, state, max(most, 1_000))
    if not indexes:
        return
    tx.repository.number(tx, indexes, state.last_position + 1)
    through = indexes[-1] if tx.repository.single_writer else 0
    last = state.last_position + len(indexes)
    save_journal(tx, state._replace(last_position=last, numbered_through=through))


def pruned_until(tx: Transaction, journal: Journal) -> int:
    """Find the instant from which history is complete: nothing at or after it has been pruned."""
    if not journal.prunes:
        return BEGINNING
    if journal.pruned_until is not None:
        return journal.pruned_until
    # Release 0.1 did not record this instant, so use the time of the next event that it kept.
    t = tx.repository.tables
    c = t.events.c
    kept = select(c.recorded_at).where(c.commit_index > journal.pruned_through)
    next_kept = tx.connection.scalar(kept.order_by(c.commit_index).limit(1))
    last_gone = tx.connection.scalar(select(func.max(t.checkpoints.c.last_admitted_at)))
    return max(next_kept or BEGINNING, (last_gone or BEGINNING) + 1)
