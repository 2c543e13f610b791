"""Finding the expired holds that count against a budget which is about to refuse."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Select, Text, cast, exists, select, text, union_all

from budgetstore.models import OPEN_ON_A_BUDGET
from budgetstore.rules.holds.reaping import Expired
from budgetstore.storage.queries import subtrees
from budgetstore.storage.queries.subtrees import AnyPlace, Condition
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, number, text_value
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.paths import place_of


def holds_under(question: Expired, tx: Transaction) -> list[str]:
    """With no reaper, other budgets' expired holds pile up, so it does not read through those."""
    place = place_of(question.path)
    home = tx.repository.home_of(tx, place.account, complete=False)
    values = {"budget": place.path, "now": question.now, "most": question.most, "home": home}

    def fetch(build: Callable[..., Select[Any]]) -> list[Any]:
        query = tx.repository.query(build, AnyPlace.like(place), home is not None)
        return [*tx.connection.execute(query, values)]

    if not fetch(_any_expired):
        return []
    found = fetch(_its_own)
    if len(found) < question.most and fetch(_any_mention):
        found += fetch(_naming_it)
    return [hold_id for _, _, hold_id in sorted(set(map(tuple, found)))[: question.most]]


def _at_home(table: Table, at_home: bool) -> list[Condition]:
    return [table.c.account == text_value("home")] if at_home else []


def _open_holds(repository: Repository, at_home: bool) -> Select[Any]:
    holds = repository.tables.holds
    in_order = holds.c.reserved_until, holds.c.commit_index
    query = select(*in_order, holds.c.hold_id).order_by(*in_order).limit(int_value("most"))
    return query.where(holds.c.closed_at.is_(None), *_at_home(holds, at_home))


def _all_expired(repository: Repository, at_home: bool) -> Select[Any]:
    due = repository.tables.holds.c.reserved_until <= int_value("now")
    return _open_holds(repository, at_home).where(due)


def _any_expired(repository: Repository, _: AnyPlace, at_home: bool) -> Select[Any]:
    return _all_expired(repository, at_home).limit(number(1))


def _its_own(repository: Repository, place: AnyPlace, at_home: bool) -> Select[Any]:
    c, path = repository.tables.holds.c, text_value("budget")
    due = c.reserved_until + number(0) <= int_value("now")  # hidden from the index of deadlines
    # One range, so it takes in siblings such as "user-1" of "user". "0" follows "/".
    nearby = c.budget >= path, c.budget < path + "0", text(OPEN_ON_A_BUDGET)
    query = _open_holds(repository, at_home).where(*nearby, subtrees.within(c.budget, place), due)
    return query.order_by(None).order_by(c.budget)  # as the index has them, so that it stops early


def _any_mention(repository: Repository, place: AnyPlace, at_home: bool) -> Select[Any]:
    there = _at_home(repository.tables.mentions, at_home)
    stretches = (each.where(*there) for each in subtrees.mentioning(repository, place))
    return select(union_all(*stretches).subquery()).limit(number(1))


def _naming_it(repository: Repository, place: AnyPlace, at_home: bool) -> Select[Any]:
    c = repository.tables.holds.c
    also = repository.texts(cast(c.also_under, Text))
    named = select(also).where(subtrees.within(also, place)).correlate(c.also_under.table)
    return _all_expired(repository, at_home).where(subtrees.within(c.budget, place) | exists(named))
