"""What the checkpoints say of a budget's pruned calls."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement

from budgetstore.storage import pruned_calls
from budgetstore.storage.tables import Record
from budgetstore.storage.tallies.figures import Figures, Subject, Subtotal
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING, FOREVER


class Unrecorded(NamedTuple):
    """All that is known of the calls that release 0.1 or 0.2.0 pruned."""

    last_admitted_at: int  # BEGINNING if there are none
    by_window: Mapping[tuple[int, int], Figures]  # by the start and end of a counter of that time


def rows_since(tx: Transaction, subject: Subject, since: int) -> list[ColumnElement[bool]]:
    c, (place, resource) = tx.repository.tables.checkpoints.c, subject
    whose = c.account == place.account, c.scope == place.id, c.resource == resource
    return [*whose, c.ends_at > since]


def subtotals(
    tx: Transaction, subject: Subject, since: int, edges: Sequence[int] | None, *, payers: bool
) -> Iterator[Subtotal]:
    """None reaches across an edge. With no `edges`, each is of a single call."""
    table = tx.repository.tables.checkpoints
    query = table.select().where(*rows_since(tx, subject, since), table.c.calls.is_not(None))
    for chunk in tx.stream(query):
        for row in map(table.record, chunk):
            first, last = row["starts_at"], row["last_admitted_at"]
            if edges and not payers and bisect_right(edges, first) == bisect_right(edges, last):
                calls = [Subtotal(first, last, _totals(row))]
            else:
                calls = [Subtotal(at, at, figures) for at, figures in pruned_calls.each_call(row)]
            yield from (each for each in calls if each.first >= since)


def unrecorded(tx: Transaction, subject: Subject, since: int) -> Unrecorded:
    table = tx.repository.tables.checkpoints
    query = table.select().where(*rows_since(tx, subject, since), table.c.calls.is_(None))
    found = map(table.record, tx.connection.execute(query))
    rows = {(row["starts_at"], row["ends_at"]): row for row in found}
    lifetime = rows.pop((BEGINNING, FOREVER), {"last_admitted_at": BEGINNING})
    return Unrecorded(lifetime["last_admitted_at"], {span: _totals(rows[span]) for span in rows})


def _totals(row: Record) -> Figures:
    return {name: row[name] for name in pruned_calls.TOTALLED}
