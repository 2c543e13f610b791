"""Finding the holds and events of a request id, with no index that a call would have to update.

A hold's id starts with its request id, so the indexes on hold ids find every attempt and refusal,
whatever its budget or grant. An event that has no hold, such as a credit, is found by a mention.
"""

from typing import Any

from sqlalchemy import ColumnElement, Select, false, func, or_, select, text

from budgetstore.models import NAMED
from budgetstore.storage.queries import subtrees, time_ranges
from budgetstore.storage.queries.subtrees import Condition, PathKind
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import number, text_value
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.groupings import Selection
from budgetstore.values.ids import HOLD_PREFIXES

_REQUEST_ID = text_value("request_id")
_MENTION = subtrees.REQUEST + _REQUEST_ID
_FEW = 4_096  # rows; counting further would cost more than a wrong choice of index


def _is_exact(hold_id: ColumnElement[str], start: ColumnElement[str]) -> Condition:
    """Tell request "a" from "a:b". After its request id, a hold's id has two fields of its own."""
    rest = func.substr(hold_id, func.length(start) + 1)
    return func.length(rest) - func.length(func.replace(rest, ":", "")) == number(1)


def _by_hold_id(table: Table, *conditions: Any) -> list[Select[Any]]:
    hold_id, found = table.c.hold_id, []
    for prefix in HOLD_PREFIXES:
        stem = prefix + _REQUEST_ID
        in_range = hold_id > stem + ":", hold_id < stem + ";"  # ";" is the character after ":"
        query = select(table.c.commit_index).where(*in_range, _is_exact(hold_id, stem + ":"))
        found.append(query.where(*conditions).correlate(None))
    return found


def searches(repository: Repository, table: Table) -> list[Select[Any]]:
    """Indexed queries that together give the commit indexes of the request's rows in the table."""
    t = repository.tables
    holds = _by_hold_id(t.holds)
    if table is t.holds:
        return holds
    e, m = t.events.c, t.mentions.c
    usual = (select(e.commit_index).where(repository.in_query(e.hold_index, of)) for of in holds)
    return [
        *(each.correlate(None) for each in usual),
        *_by_hold_id(t.events, text(NAMED)),
        select(m.commit_index).where(m.prefix == _MENTION).correlate(None),
    ]


def is_of_the_request(repository: Repository, table: Table) -> Condition:
    """A filter for rows that another index has found."""
    c, m = table.c, repository.tables.mentions.c
    if table is repository.tables.holds:
        return c.request_id == _REQUEST_ID
    starts = (prefix + _REQUEST_ID + ":" for prefix in HOLD_PREFIXES)
    by_hold = (
        (func.substr(c.hold_id, 1, func.length(start)) == start) & _is_exact(c.hold_id, start)
        for start in starts
    )
    its = select(m.prefix).where(m.account == c.account, m.commit_index == c.commit_index)
    mention = its.where(m.ordinal == subtrees.OF_A_REQUEST).correlate(table.clause)
    by_mention = c.hold_id.is_(None) & (mention.scalar_subquery() == _MENTION)
    return func.coalesce(or_(*by_hold, by_mention), false())


def is_best_index(tx: Transaction, table: Table, request_id: str, selection: Selection) -> bool:
    """Whether to search by the request, rather than by the chosen budget or grants.

    That is nearly always best. But an id such as "signup" may have been used once by every
    customer, and then one customer's few rows are quicker to read.
    """
    place, of_a_capability = selection.place, selection.capability_id is not None
    if place is None and not of_a_capability:
        return True
    counts = tx.repository.query(_counts, table, place and PathKind.of(place), of_a_capability)
    return not time_ranges.is_shortest(tx, counts, selection, _FEW, request_id=request_id)


def _counts(
    repository: Repository, table: Table, place: PathKind | None, of_a_capability: bool
) -> Select[Any]:
    t = repository.tables
    # Holds stand in for their events. Each ORDER BY prevents a bitmap scan, which reads them all.
    own = [each.order_by(t.holds.c.hold_id) for each in _by_hold_id(t.holds)]
    if table is t.events:
        own += [each.order_by(table.c.hold_id) for each in _by_hold_id(table, text(NAMED))]
        own.append(searches(repository, table)[-1].order_by(t.mentions.c.commit_index))
    # Given both a budget and a capability, a page would follow the capability's index.
    otherwise = time_ranges.scopes(repository, table, place, of_a_capability)[-1]
    return time_ranges.counts([otherwise, own])
