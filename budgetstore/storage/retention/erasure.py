"""Statements for `erase`. A renamed row is deleted and inserted, since its account may change."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from sqlalchemy import ColumnElement, Select, select, text, true, tuple_

from budgetstore.models import BELOW_THE_ROOT, IN_A_TREE, INDEXED_PATH, UNRECONCILED
from budgetstore.rules.budgets.renaming import Erasure
from budgetstore.rules.budgets.sealing import AnOpenHold
from budgetstore.rules.core.state import Hold, Node, StoredEvent
from budgetstore.storage.queries import fetching, subtrees
from budgetstore.storage.retention import pruning
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values import ids
from budgetstore.values.paths import Place, place_of
from budgetstore.values.text.jsontext import to_json
from budgetstore.vocabulary import Disposition


def an_open_hold(question: AnOpenHold, tx: Transaction) -> str | None:
    holds, place = tx.repository.tables.holds, question.place
    c = holds.c
    query = select(c.hold_id).where(c.disposition == Disposition.OPEN.value, text(UNRECONCILED))
    home = tx.repository.home_of(tx, place.account, complete=True)
    its = subtrees.counts_under(tx.repository, holds, place), *subtrees.at_home(holds, home)
    return tx.connection.execute(query.where(*its).limit(1)).scalar()


def unfinished(tx: Transaction) -> list[Erasure]:
    return [*map(Erasure, fetching.unfinished_seals(tx))]


def events_at(tx: Transaction, indexes: Collection[int]) -> list[StoredEvent]:
    listed = tx.repository.in_indexes(tx.repository.tables.events.c.commit_index)
    return fetching.events(tx, listed, indexes=to_json([*indexes]))


def events_to_rename(tx: Transaction, erasure: Erasure, limit: int) -> list[StoredEvent]:
    """Fetch up to `limit` events that still name the subtree, except the erasure's own event."""
    for query in _searches(tx, erasure.top):
        others = query.where(query.selected_columns[0] != erasure.seal.commit_index)
        if indexes := tx.connection.scalars(others.limit(limit)).all():
            return events_at(tx, indexes)
    return []


def _searches(tx: Transaction, top: Place) -> Iterator[Select[Any]]:
    """Yield queries for the subtree's events. Each is ordered so that it must use its index."""
    e, m = tx.repository.tables.events.c, tx.repository.tables.mentions.c
    own = (e.budget, text(BELOW_THE_ROOT)) if top.ancestors else (e.root, text(IN_A_TREE))
    mentioned, as_a_cause = (m.prefix, true()), replace(top, path=subtrees.CAUSE + top.path)
    for c, path, (key, indexed), place in (
        (e, e.budget, own, top),
        (m, m.path, mentioned, top),
        (m, m.path, mentioned, as_a_cause),
    ):
        start = place.path[:INDEXED_PATH]
        query = select(c.commit_index).where(indexed, subtrees.within(path, place))
        # With `=` in place of BETWEEN, the planner would drop the column from the ORDER BY.
        for stretch in (key.between(start, start), *subtrees.ranges(key, place)[1:]):
            yield query.where(stretch).order_by(key, c.commit_index)


def replace_history(tx: Transaction, holds: Sequence[Hold], entries: Sequence[StoredEvent]) -> None:
    """Store renamed holds and events in place of the rows that have the same commit indexes."""
    t, by_id = tx.repository.tables, {hold.hold_id: hold for hold in holds}
    events, mentions = [], []
    for event in entries:
        its_hold = by_id.get(event.hold_id or "")
        events.append(conversions.shortened(conversions.EVENT.record(event), its_hold))
        mentions += subtrees.mentions(event, its_hold)
    version = {"version": ids.new_token()}
    # These also find the holds, since a hold has the commit index of the event that admitted it.
    indexes = [event.commit_index for event in entries]
    for table, records in (
        (t.holds, [conversions.HOLD.record(hold) | version for hold in holds]),
        (t.events, events),
        (t.mentions, mentions),
    ):
        pruning.delete(tx, table, indexes)
        tx.repository.put(tx, table, records)


def keep_digests(tx: Transaction, erasure: Erasure, accounts: dict[str, str]) -> None:
    """Store each digest with its account, but blank an erased root's, which contains its name."""
    gone = None if erasure.top.ancestors else erasure.top.account
    records = [
        {"digest": digest, "account": "" if account == gone else account}
        for digest, account in sorted(accounts.items())
    ]
    tx.repository.put(tx, tx.repository.tables.pruned_ids, records)


def digests_of(tx: Transaction, account: str, after: str, limit: int) -> Sequence[str]:
    c = tx.repository.tables.pruned_ids.c
    query = select(c.digest).where(c.account == account, c.digest > after).order_by(c.digest)
    return tx.connection.scalars(query.limit(limit)).all()


def delete_digests(tx: Transaction, account: str, digests: Iterable[str]) -> None:
    table = tx.repository.tables.pruned_ids
    listed = tx.repository.among(table.c.digest, digests)
    tx.connection.execute(table.clause.delete().where(table.c.account == account, listed))


def some_leaves(tx: Transaction, top: Place, limit: int) -> list[Node]:
    """Fetch up to `limit` childless budgets of the subtree. In the end, that is `top` itself."""
    table = tx.repository.tables.budgets
    c = table.c
    query = table.select().where(c.account == top.account).limit(limit)
    level = tx.connection.execute(query.where(c.budget_id == top.id)).all()
    while True:
        parents = tx.repository.among(c.parent_id, (row.budget_id for row in level))
        below = tx.connection.execute(query.where(parents).order_by(c.parent_id, c.name)).all()
        if not below:
            return conversions.BUDGET.states(level)
        level = below


def move_budgets(tx: Transaction, erasure: Erasure, nodes: Sequence[Node], limit: int) -> bool:
    """Copy budgets under their anonymous names, and move about `limit` of their counters there.

    Once the old names have no counter or checkpoint left, delete those budgets and return True.
    """
    t, account = tx.repository.tables, erasure.top.account
    copies = {node.place.id: erasure.node(node) for node in nodes}
    version = {"version": ids.new_token()}
    tx.repository.put(
        tx, t.budgets, [conversions.BUDGET.record(copy) | version for copy in copies.values()]
    )

    def theirs(table: Table) -> list[ColumnElement[bool]]:
        return [table.c.account == account, tx.repository.among(table.c[table.key[0]], copies)]

    def span(table: Table) -> list[ColumnElement[Any]]:
        return [table.c[name] for name in table.key[:4]]

    def beyond_the_limit(table: Table) -> tuple[Any, ...]:
        in_order = select(*span(table)).where(*theirs(table)).order_by(*span(table))
        return tuple(tx.connection.execute(in_order.offset(limit).limit(1)).first() or ())

    last = min(filter(None, map(beyond_the_limit, (t.counters, t.checkpoints))), default=None)
    # Both tables stop at the same key, since `prune` removes a counter with its checkpoint.
    for table in (t.counters, t.checkpoints):
        which = theirs(table) + ([tuple_(*span(table)) <= last] if last else [])
        records = [*map(table.record, tx.connection.execute(table.select().where(*which)))]
        tx.connection.execute(table.clause.delete().where(*which))
        for record in records:
            place = copies[record[table.key[0]]].place
            record.update({table.key[0]: place.id, "account": place.account})
        tx.repository.put(tx, table, records)
    if last is None:
        tx.connection.execute(t.budgets.clause.delete().where(*theirs(t.budgets)))
    return last is None


def renew_unless_erased(tx: Transaction, accounts: Collection[str]) -> None:
    """Lock accounts and give them new versions, but do not recreate one that was just erased."""
    tx.repository.renew(tx, accounts)
    drop_accounts_without_trees(tx, accounts)


def drop_accounts_without_trees(tx: Transaction, accounts: Iterable[str]) -> None:
    """Delete the accounts of erased roots. Locking an account recreates its row, with the name."""
    t = tx.repository.tables
    trees = {each for each in accounts if not ids.is_grant(each)}
    if not trees:
        return
    roots = (place_of(unquote(each.removeprefix("tree:"))).id for each in trees)
    stored = select(t.budgets.c.account).where(tx.repository.among(t.budgets.c.budget_id, roots))
    for account in sorted(trees.difference(tx.connection.scalars(stored))):
        tx.connection.execute(t.accounts.clause.delete().where(t.accounts.c.account == account))
