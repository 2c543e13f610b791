"""Finding the expired holds that count against a budget which is about to refuse a call."""

from typing import Any

from sqlalchemy import Select, Text, cast, exists, select, text, union_all

from budgetstore.models import OPEN_ON_A_BUDGET
from budgetstore.rules.holds.reaping import Expired
from budgetstore.storage.queries import subtrees
from budgetstore.storage.queries.fetching import cached_query
from budgetstore.storage.queries.subtrees import PathKind
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, number, text_value
from budgetstore.storage.transaction import Transaction
from budgetstore.values.paths import place_of


def holds_under(question: Expired, tx: Transaction) -> list[str]:
    """List the holds' ids. Other budgets' expired holds can pile up, so avoid reading those."""
    place = place_of(question.path)
    home = tx.repository.home_of(tx, place.account, complete=False)
    kind, at_home = PathKind.of(place), home is not None
    values = {"budget": place.path, "now": question.now, "most": question.most, "home": home}
    if not _any_expired(tx, at_home, **values):
        return []
    found = [*_by_budget(tx, kind, at_home, **values)]
    if len(found) < question.most and _any_mention(tx, kind, at_home, **values):
        found += _by_budget_or_also(tx, kind, at_home, **values)
    return [hold_id for _, _, hold_id in sorted(set(map(tuple, found)))[: question.most]]


def _open_holds(repository: Repository, at_home: bool) -> Select[Any]:
    holds = repository.tables.holds
    in_order = holds.c.reserved_until, holds.c.commit_index
    query = select(*in_order, holds.c.hold_id).order_by(*in_order).limit(int_value("most"))
    home = subtrees.at_home(holds, text_value("home") if at_home else None)
    return query.where(holds.c.closed_at.is_(None), *home)


@cached_query
def _any_expired(repository: Repository, at_home: bool) -> Select[Any]:
    due = repository.tables.holds.c.reserved_until <= int_value("now")
    return _open_holds(repository, at_home).where(due).limit(number(1))


@cached_query
def _by_budget(repository: Repository, place: PathKind, at_home: bool) -> Select[Any]:
    c, path = repository.tables.holds.c, text_value("budget")
    # Adding 0 keeps the planner from using the index on deadlines, which has everyone's holds.
    due = c.reserved_until + number(0) <= int_value("now")
    # One index range, read in order, stops at the LIMIT. `within` drops siblings such as "user-1".
    nearby = c.budget >= path, c.budget < path + "0", text(OPEN_ON_A_BUDGET)
    query = _open_holds(repository, at_home).where(*nearby, subtrees.within(c.budget, place), due)
    return query.order_by(None).order_by(c.budget)


@cached_query
def _any_mention(repository: Repository, place: PathKind, at_home: bool) -> Select[Any]:
    mentions = subtrees.mentioning(repository, place, text_value("home") if at_home else None)
    return select(union_all(*mentions).subquery()).limit(number(1))


@cached_query
def _by_budget_or_also(repository: Repository, place: PathKind, at_home: bool) -> Select[Any]:
    c = repository.tables.holds.c
    also = repository.texts(cast(c.also_under, Text))
    named = select(also).where(subtrees.within(also, place)).correlate(c.also_under.table)
    due = _open_holds(repository, at_home).where(c.reserved_until <= int_value("now"))
    return due.where(subtrees.within(c.budget, place) | exists(named))
