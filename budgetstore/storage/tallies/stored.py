"""The statements that add up a budget's stored holds, and find those that have changed since.

Every write that counts under a budget locks its tree, so the budget's events commit in the order
of their indexes. The last one that a statement sees therefore names the state that it saw.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Select,
    Text,
    case,
    cast,
    func,
    literal_column,
    null,
    select,
    true,
    union_all,
)

from budgetstore.rules.core import shares
from budgetstore.rules.core.state import INVOCATIONS, Entry
from budgetstore.storage import rows, subtrees
from budgetstore.storage.dialects import PIECE, Value, spelling
from budgetstore.storage.statements import number
from budgetstore.storage.tables import Table
from budgetstore.storage.tallies import pruned
from budgetstore.storage.tallies.figures import SHARE, Subject, Subtotal, payer_of
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values.jsontext import from_json, to_json
from budgetstore.values.paths import lineage_of, place_of


class Sums(NamedTuple):
    subtotals: list[Subtotal]
    first_index: int | None  # of the first hold among them
    through: int  # they have the effect of every event up to this commit index


class Change(NamedTuple):
    commit_index: int
    account: str
    hold_id: str | None


def are_few(tx: Transaction, subject: Subject, since: int, most: int) -> bool:
    """Whether adding them up reads at most so many rows. Finding that out reads no more."""
    t, place = tx.repository.tables, subject.place
    home = tx.repository.home_of(tx, place.account, complete=False)
    at_home = subtrees.at_home(t.holds, home)
    searches = [
        *(
            select(t.holds.c.commit_index).where(own, *at_home)
            for own in subtrees.own(t.holds, place)
        ),
        *subtrees.mentioning(tx.repository, place, home),
        select(t.checkpoints.c.ends_at).where(*pruned.rows_since(tx, subject, since)),
    ]
    counts = (
        select(func.count()).select_from(each.limit(most + 1).subquery()) for each in searches
    )
    return bool(sum(tx.connection.scalars(union_all(*counts))) <= most)


class History:
    """The stored holds and events of one subject, as one transaction sees them."""

    def __init__(self, tx: Transaction, subject: Subject) -> None:
        self._tx, (self._place, self._resource) = tx, subject
        self._tables, self._sql = tx.repository.tables, spelling(tx.repository)
        # A snapshot of a cluster has already waited for the commits that were on their way.
        complete = tx.joined or tx.intent is not Intent.SNAPSHOT
        self._home = tx.repository.home_of(tx, self._place.account, complete=complete)

    def _parts(self, table: Table, after: int = 0) -> list[list[ColumnElement[bool]]]:
        """Conditions that an index serves, for the rows above a commit index. No row meets two."""
        place, repository = self._place, self._tx.repository
        later = self._tables.mentions.c.commit_index > after
        mentions = [
            each.where(later) for each in subtrees.mentioning(repository, place, self._home)
        ]
        mentioned = repository.in_query(table.c.commit_index, union_all(*mentions))
        at_home = subtrees.at_home(table, self._home)
        return [
            *(
                [self._sql.leading(own), table.c.commit_index > after, *at_home]
                for own in subtrees.own(table, place)
            ),
            [mentioned, ~subtrees.is_own(table, place), *at_home],
        ]

    def shares(self, since: int, edges: Sequence[int] | None) -> Sums:
        """A subtotal between each two edges, or with none, for each instant.

        It is one statement, so that all of it is of one moment even in a caller's transaction.
        """
        holds, queries = self._tables.holds, []
        amounts = [each.label(name) for name, each in zip(SHARE, self._share(), strict=True)]
        for part in self._parts(holds):
            calls = select(holds.c.commit_index, holds.c.admitted_at, *amounts)
            c = calls.where(*part, holds.c.admitted_at >= since).subquery().c
            sums = (piece for name in SHARE for piece in self._sql.sums(c[name]))
            query = select(func.min(c.commit_index), *_extent(c.admitted_at), *sums)
            queries.append(query.group_by(_stretch(edges)))
        padding = [null()] * (len(queries[0].selected_columns) - 1)
        queries += [each.add_columns(*padding) for each in self._last_indexes()]
        subtotals, indexes, through = [], [], 0
        for index, first, last, *pieces in self._tx.connection.execute(union_all(*queries)):
            if first is None:
                through = max(through, index or 0)
            else:
                figures = dict(zip(SHARE, wholes(pieces, len(SHARE)), strict=True))
                subtotals.append(Subtotal(first, last, figures))
                indexes.append(index)
        return Sums(subtotals, min(indexes, default=None), through)

    def _share(self) -> list[Value]:
        """`shares.tree_shares` of one resource, in SQL."""
        c = self._tables.holds.c
        columns = c.realized, c.held, c.unaccounted, c.owed
        consumed, held, *others = (self._sql.number_at(each, self._resource) for each in columns)
        is_open = c.closed_at.is_(None)
        figures = [consumed, case((is_open, held)), *others]  # an open hold has only `held`
        if self._resource != INVOCATIONS:
            return figures
        by_slot = shares.SLOT_SHARES.items()
        return [
            case({slot.value: number(its[n]) for slot, its in by_slot}, value=c.slot, else_=figure)
            for n, figure in enumerate(figures)
        ]

    def _last_indexes(self) -> Iterator[Select[Any]]:
        events, place = self._tables.events, self._place
        for own in subtrees.own(events, place):
            where = self._sql.leading(own), *subtrees.at_home(events, self._home)
            yield select(func.max(events.c.commit_index)).where(*where)
        for mentions in subtrees.mentioning(self._tx.repository, place, self._home):
            yield mentions.with_only_columns(func.max(self._tables.mentions.c.commit_index))

    def payments(self, sums: Sums, since: int, edges: Sequence[int] | None) -> Iterator[Subtotal]:
        """What the lots had paid, as of the same event, for the holds that `sums` has."""
        if sums.first_index is None:
            return
        sql, events, holds = self._sql, self._tables.events, self._tables.holds
        e, h, draws = events.c, holds.c, sql.items_at(events.c.details, "draws")
        source = events.clause.join(draws, true())
        source = source.join(holds.clause, (h.account == e.account) & (h.hold_id == e.hold_id))
        draw, at_level = draws.c.value, len(self._place.ancestors)
        *own, mentioned = self._parts(events, sums.first_index - 1)
        for part in (*own, mentioned):
            # The budget's level differs between holds only where they name it in `also`.
            paths = (h.budget, cast(h.also_under, Text)) if part is mentioned else ()
            keys = sql.text_at(draw, "lot"), sql.number_at(draw, "level"), *paths
            each_draw = select(
                h.admitted_at,
                sql.number_at(draw, "amount").label("amount"),
                *(key.label(f"key{n}") for n, key in enumerate(keys)),
            ).where(
                *part,
                e.commit_index <= sums.through,
                h.admitted_at >= since,
                sql.text_at(draw, "resource") == self._resource,
            )
            at, amount, *group = each_draw.select_from(source).subquery().c
            query = select(*_extent(at), *group, *sql.sums(amount))
            for chunk in self._tx.stream(query.group_by(_stretch(edges), *group)):
                for first, last, lot_id, level, *rest in chunk:
                    ours = self._level_in(*rest[:2]) if paths else at_level
                    if level == ours and (payer := payer_of(lot_id)):
                        yield Subtotal(first, last, {payer: wholes(rest[len(paths) :], 1)[0]})

    def _level_in(self, path: str, also: str | None) -> int:
        places = [*map(place_of, [path, *from_json(also or "[]")])]
        return lineage_of(places).index(self._place)

    def changes(self, after: int, limit: int) -> list[Change]:
        """The budget's events above a commit index. One statement, so none is left between."""
        events = self._tables.events
        columns = (events.c[name] for name in Change._fields)
        every = select(*columns)
        query = union_all(*(every.where(*part) for part in self._parts(events, after)))
        return [*map(Change._make, self._tx.connection.execute(query.limit(limit)))]

    def steps(self, changes: Sequence[Change], through: int) -> list[Entry]:
        """Every event of these changes' holds, from their admission on, in order."""
        events = self._tables.events
        theirs = self._tx.repository.of_holds_in(sorted({each.account for each in changes}))
        asked = {"hold_ids": to_json([each.hold_id for each in changes])}
        found = self._tx.connection.execute(events.select().where(theirs), asked)
        entries = map(rows.EVENT.state, map(events.record, found))
        steps = (each for each in entries if each.has_a_hold and each.commit_index <= through)
        return sorted(steps, key=lambda entry: entry.commit_index)


def _extent(time: Value) -> tuple[Value, Value]:
    return func.min(time), func.max(time)


def _stretch(edges: Sequence[int] | None) -> Value:
    """A value that two holds share if no edge lies between them, found by a binary search.

    It is written as text, since SQLAlchemy would take longer over many edges than the database.
    """

    def search(within: Sequence[int]) -> str:
        if len(within) == 1:
            return str(within[0])
        middle = len(within) // 2
        before, after = search(within[:middle]), search(within[middle:])
        return f"CASE WHEN admitted_at < {within[middle]} THEN {before} ELSE {after} END"

    return literal_column(search(edges) if edges else "admitted_at", BigInteger)


def wholes(pieces: Sequence[Any], count: int) -> list[int]:
    """Puts together the pieces that `Spelling.sums` selected for so many amounts."""
    width = len(pieces) // count
    return [
        sum(int(piece or 0) << PIECE * n for n, piece in enumerate(pieces[start : start + width]))
        for start in range(0, len(pieces), width)
    ]
