"""How far pruning has reached in time."""

from sqlalchemy import func, select

from budgetstore.storage.queries import subtrees
from budgetstore.storage.queries.journal_state import Journal
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING
from budgetstore.values.paths import Place


def pruned_until(tx: Transaction, journal: Journal) -> int:
    """Nothing that happened at this instant, or after it, has been pruned."""
    if not journal.prunes:
        return BEGINNING
    if journal.pruned_until is not None:
        return journal.pruned_until
    # Before revision 0005 it was not noted, so the next event that was kept has to stand for it.
    t = tx.repository.tables
    c = t.events.c
    kept = select(c.recorded_at).where(c.commit_index > journal.pruned_through)
    next_kept = tx.connection.scalar(kept.order_by(c.commit_index).limit(1))
    last_gone = tx.connection.scalar(select(func.max(t.checkpoints.c.last_admitted_at)))
    return max(next_kept or BEGINNING, (last_gone or BEGINNING) + 1)


def made_at(tx: Transaction, place: Place) -> int | None:
    """When a budget's first event was, which `prune` keeps. None if it has had none."""
    table = tx.repository.tables.events
    c = table.c
    firsts = (
        select(c.commit_index, c.recorded_at).where(part, subtrees.within(c.budget, place))
        for part in subtrees.parts(tx, table, place)
    )
    found = (tx.connection.execute(q.order_by(c.commit_index + 0).limit(1)) for q in firsts)
    return min((at for rows in found for _, at in rows), default=None)
