"""Finding budgets by their names and places, and reading many of them with their counters."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from sqlalchemy import (
    JSON,
    ColumnElement,
    Select,
    Text,
    bindparam,
    exists,
    func,
    literal,
    select,
    type_coerce,
)

from budgetstore.rules.core.state import Counter, Node
from budgetstore.storage.queries import subtrees
from budgetstore.storage.queries.fetching import cached_query
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.conversions import BUDGET, COUNTER
from budgetstore.storage.rows.statements import int_value, text_value
from budgetstore.storage.rows.tables import Row
from budgetstore.storage.transaction import Transaction
from budgetstore.values.paths import Place, place_of
from budgetstore.values.searches import Search
from budgetstore.vocabulary import ERASED


def _not_erased(suspension: ColumnElement[Any]) -> ColumnElement[bool]:
    flag: ColumnElement[str] = type_coerce(suspension, JSON)[ERASED].as_string()
    return flag.is_(None)


def children(tx: Transaction, parent: Place | None, after: str, limit: int) -> list[Place]:
    found = _children(tx, parent is None, parent=parent and parent.id, after=after, most=limit)
    return [place_of(path) for (path,) in found]


@cached_query
def _children(repository: Repository, roots: bool) -> Select[Any]:
    c = repository.tables.budgets.c
    query = select(c.path).where(c.parent_id == (None if roots else text_value("parent")))
    query = query.where(c.name > text_value("after"), _not_erased(c.suspension))
    return query.order_by(c.name).limit(int_value("most"))


def depth_first(tx: Transaction, top: Place | None, limit: int) -> list[Place]:
    """List `top` and its descendants, or every tree. Parents come first, and siblings by name."""
    budgets = tx.repository.tables.budgets.clause
    c, below = budgets.c, budgets.alias().c
    has_children = exists().where(below.account == c.account, below.parent_id == c.budget_id)
    listed = select(c.path, has_children).order_by(c.name).limit(bindparam("most"))
    listed = listed.where(_not_erased(c.suspension))
    of_parent = listed.where(c.account == bindparam("tree"), c.parent_id == bindparam("parent"))
    if top is None:
        roots = tx.connection.execute(listed.where(c.parent_id.is_(None)), {"most": limit})
        to_visit: list[Sequence[Any]] = [*reversed(roots.all())]
    else:
        to_visit = [(top.path, True)]
    found: list[Place] = []
    while to_visit and len(found) < limit:
        path, is_parent = to_visit.pop()
        found.append(place := place_of(path))
        if is_parent:
            asked = {"tree": place.account, "parent": place.id, "most": limit - len(found)}
            to_visit += reversed(tx.connection.execute(of_parent, asked).all())
    return found


def matching(tx: Transaction, search: Search, after: Place | None, limit: int) -> list[Place]:
    """List the budgets that a search finds, in the order of `depth_first`."""
    top, depth = search.top, search.depth
    if not (depth or search.letters or after):
        return depth_first(tx, top, limit)
    c, sql = tx.repository.tables.budgets.c, tx.repository.sql
    named = [sql.has_letters(c.name, search)] if search.letters else []
    query = select(c.path).where(*named, _not_erased(c.suspension))
    above = top.lineage if top else ()
    if depth == len(above) + 1 and (after is None or after.ancestors == above):
        # These are one budget's children, or the roots, which an index has in order.
        query = query.where(c.parent_id == (top and top.id), c.name > (after.name if after else ""))
        order: ColumnElement[str] = c.name
    else:
        sql.allow_scans(tx)
        order = _in_tree_order(c.path)
        if top:
            query = query.where(subtrees.within(c.path, top))
        if depth:
            slashes = func.length(c.path) - func.length(func.replace(c.path, "/", ""))
            query = query.where(slashes == depth - 1)
        if after:
            query = query.where(order > _in_tree_order(literal(after.path, Text())))
    if top:
        query = query.where(c.account == top.account)
    return [*map(place_of, tx.connection.scalars(query.order_by(order).limit(limit)))]


def _in_tree_order(path: ColumnElement[str]) -> ColumnElement[str]:
    """A key in which "/" sorts before every character of a name, so "a/b" precedes "a-b"."""
    return func.replace(func.replace(path, "\x01", "\x01\x02"), "/", "\x01\x01", type_=Text)


def ids_by_path(tx: Transaction, top: Place | None) -> dict[str, str]:
    """The ids of `top` and of the budgets above and below it, or of every budget."""
    c = tx.repository.tables.budgets.c
    query = select(c.path, c.budget_id)
    if top:
        query = query.where(c.account == top.account, subtrees.within(c.path, top))
    tx.repository.sql.allow_scans(tx)
    found: dict[str, str] = dict(map(tuple, tx.connection.execute(query).all()))
    return found | {place.path: place.id for place in (top.ancestors if top else ())}


def with_counters(tx: Transaction, ids: list[str], now: int) -> tuple[Sequence[Row], Sequence[Row]]:
    """The rows of these budgets, and of their counters that have not ended, for `states`."""
    in_order = sorted(_with_ids(tx, ids=ids), key=attrgetter("path"))
    return in_order, _running_counters(tx, ids=ids, now=now)


def states(budgets: Sequence[Row], counters: Sequence[Row]) -> Iterator[tuple[Node, list[Counter]]]:
    """In order of path. Each is made when asked for, so the garbage collector has few to scan."""
    by_budget: dict[str, list[Counter]] = {}
    for counter in COUNTER.states(counters):
        by_budget.setdefault(counter.budget_id, []).append(counter)
    for row in budgets:
        [node] = BUDGET.states([row])
        yield node, by_budget.get(node.place.id, [])


@cached_query
def _with_ids(repository: Repository) -> Select[Any]:
    table = repository.tables.budgets
    return table.select().where(repository.in_array(table.c.budget_id, text_value("ids")))


@cached_query
def _running_counters(repository: Repository) -> Select[Any]:
    table = repository.tables.counters
    theirs = repository.in_array(table.c.budget_id, text_value("ids"))
    return table.select().where(theirs, table.c.ends_at > int_value("now"))
