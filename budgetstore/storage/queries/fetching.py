"""Running queries, and turning their rows into the objects that the rules use."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import Executable, select

from budgetstore.rules.budgets.sealing import UNFINISHED
from budgetstore.rules.core.state import StoredEvent
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.text.jsontext import to_json
from budgetstore.vocabulary import EventKind


def cached_query(build: Callable[..., Executable]) -> Callable[..., Sequence[Any]]:
    """Turn `build(repository, *variant)` into `run(tx, *variant, **parameters)`, which gives rows.

    The query is built once for each variant. A list or a set is sent as one JSON array.
    """

    def run(tx: Transaction, *variant: Hashable, **parameters: object) -> Sequence[Any]:
        values = {k: to_json(v) if isinstance(v, list | set) else v for k, v in parameters.items()}
        return tx.connection.execute(tx.repository.query(build, *variant), values).all()

    return run


def events(tx: Transaction, *conditions: Any, **values: str) -> list[StoredEvent]:
    """Fetch the events that meet these conditions, in order of commit index."""
    query = tx.repository.tables.events.select().where(*conditions)
    found = conversions.EVENT.states(tx.connection.execute(query, values))
    return sorted(found, key=lambda event: event.commit_index)


def events_of(
    tx: Transaction, hold_ids: Iterable[str], accounts: Sequence[str] | None = None
) -> list[StoredEvent]:
    return events(tx, tx.repository.of_holds(accounts), hold_ids=to_json([*hold_ids]))


def unfinished_seals(tx: Transaction) -> list[StoredEvent]:
    """The first event of each erasure that is still under way."""
    last = f"{UNFINISHED}g"  # "g" sorts after the hex digits that follow the prefix
    found = events(tx, tx.repository.tables.events.c.event_id.between(UNFINISHED, last))
    return [event for event in found if event.kind is EventKind.BUDGET_ERASED]


def key_of(tx: Transaction, table: Table) -> list[str]:
    """Name the columns that identify a row. On a cluster, two accounts can share a digest."""
    repeats = tx.repository.ids_are_per_account and table is tx.repository.tables.pruned_ids
    return [*table.key, "account"] if repeats else table.key


def every_row(tx: Transaction, table: Table) -> Iterator[Sequence[Any]]:
    return tx.stream(table.select().order_by(*(table.c[name] for name in key_of(tx, table))))


def fingerprints(tx: Transaction, indexes: Sequence[int]) -> frozenset[tuple[str, int, int]]:
    """Fetch the id, commit index and random token of events, which no other write would repeat."""
    events = tx.repository.tables.events
    query = select(events.readable["event_id"], events.c.commit_index, events.c.token)
    found = tx.connection.execute(query.where(events.c.commit_index.in_(indexes)))
    return frozenset((event_id, index, token) for event_id, index, token in found)


def has_digests(tx: Transaction, digests: Sequence[str]) -> bool:
    digest = tx.repository.tables.pruned_ids.c.digest
    found = tx.connection.scalars(select(digest).where(tx.repository.among(digest, digests)))
    return {*found} == {*digests}
