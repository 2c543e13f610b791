"""Finding the holds and events that count under a budget, in time that follows their number.

A row is found by its `root`, by its `budget`, or through a mention. Only a call that uses `also`,
or whose path is too long for an index entry, pays for mentions.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Select, and_, false, func, select

from budgetstore.models import INDEXED_PATH, MentionRow
from budgetstore.rules.core.lifecycle import HOLD_STEPS
from budgetstore.rules.core.state import Entry, Hold
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows import RowKind
from budgetstore.storage.statements import number, text_value
from budgetstore.storage.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.paths import Place

Condition = ColumnElement[bool]


class Mention(Struct, frozen=True):
    commit_index: int
    ordinal: int
    account: str
    path: str
    prefix: str


MENTION = RowKind(MentionRow, Mention)


def mentions(entry: Entry, hold: Hold | None) -> Iterator[Mention]:
    """`hold` is the one that the event's hold id names, which a refusal may share or lack."""
    assert entry.place is not None
    if hold and entry.kind in HOLD_STEPS:
        also = [place.path for place in hold.places[1:]]
    else:
        also = entry.details.get("also", ())
    for ordinal, path in enumerate((entry.place.path, *also)):
        if ordinal or len(path) > INDEXED_PATH:
            yield Mention(entry.commit_index, ordinal, entry.account, path, path[:INDEXED_PATH])


def within(path: ColumnElement[str], place: Place) -> Condition:
    """Whether a path is the place's, or below it. No index serves this."""
    # Not LIKE: it would treat a name as a pattern, and on SQLite ignore its case.
    return func.substr(path + "/", 1, len(place.path) + 1) == f"{place.path}/"


def ranges(column: ColumnElement[str], place: Place) -> list[Condition]:
    """The stretches of an index on paths that hold the place itself, and then all below it."""
    path = place.path
    if len(path) >= INDEXED_PATH:
        return [column == path[:INDEXED_PATH]]
    # One range would take in siblings such as "user-1" of "user". "0" follows "/".
    return [column == path, and_(column >= f"{path}/", column < f"{path}0")]


def own(table: Table, place: Place) -> list[Condition]:
    """Conditions that an index serves, for rows of the subtree. No row meets two."""
    if not place.ancestors:
        return [table.c.root == place.root]
    if len(place.path) > INDEXED_PATH:
        return []
    c = table.c
    indexed = c.budget != c.root, func.length(c.budget) <= number(INDEXED_PATH)  # BELOW_THE_ROOT
    return [and_(each, *indexed) for each in ranges(c.budget, place)]


def is_own(table: Table, place: Place) -> Condition:
    """Whether a row meets one of `own`. No index serves this."""
    c = table.c
    short = [func.length(c.budget) <= INDEXED_PATH] if place.ancestors else []
    return func.coalesce(and_(within(c.budget, place), *short), false())


def at_home(table: Table, home: str | None) -> list[Condition]:
    """`home` is what `Repository.home_of` gave."""
    return [] if home is None else [table.c.account == home]


def mentioning(tx: Transaction, place: Place, home: str | None = None) -> list[Select[Any]]:
    """Queries for the commit indexes of the events that mention the subtree, perhaps twice."""
    c = tx.repository.tables.mentions.c
    exact = [within(c.path, place)] if len(place.path) >= INDEXED_PATH else []
    exact += at_home(tx.repository.tables.mentions, home)
    return [select(c.commit_index).where(each, *exact) for each in ranges(c.prefix, place)]


def may_be_mentioned(tx: Transaction, place: Place) -> bool:
    """Most budgets never are, and this costs far less to ask than `mentioning` does to build."""
    prefix = place.path[:INDEXED_PATH]
    asked = {"first": prefix, "beyond": f"{prefix}0"}
    return tx.connection.scalar(tx.repository.query(_any_mention), asked) is not None


def _any_mention(repository: Repository) -> Select[Any]:
    prefix = repository.tables.mentions.c.prefix
    between = prefix >= text_value("first"), prefix < text_value("beyond")
    return select(prefix).where(*between).limit(1)


def mentioned(tx: Transaction, table: Table, place: Place, home: str | None = None) -> Condition:
    """A hold has the commit index of the event that admitted it, so this finds holds as well."""
    first, *others = mentioning(tx, place, home)
    return tx.repository.in_query(table.c.commit_index, first.union_all(*others))


def parts(tx: Transaction, table: Table, place: Place, home: str | None = None) -> list[Condition]:
    """Conditions that an index serves. Each hold or event that counts under the place meets one."""
    return [*own(table, place), mentioned(tx, table, place, home) & ~is_own(table, place)]


def first_mention(tx: Transaction, table: Table, place: Place) -> Select[Any]:
    """A subquery for the first path within the subtree that a row of the table mentions."""
    c = tx.repository.tables.mentions.c
    its = select(c.path).where(c.account == table.c.account, c.commit_index == table.c.commit_index)
    return its.where(within(c.path, place)).order_by(c.ordinal).limit(1).correlate(table.clause)
