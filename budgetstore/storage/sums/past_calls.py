"""Reading a budget's past calls, stored or pruned, as one transaction sees them.

Every write that counts under a budget locks its tree, so the budget's events commit in the order of
their indexes. A statement that sees an event has therefore seen all the earlier ones too.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Executable

from budgetstore.rules.core.lifecycle import apply_event, new_hold
from budgetstore.rules.core.state import Hold, StoredEvent
from budgetstore.storage.dialect_sql import join_sums
from budgetstore.storage.queries import fetching, time_ranges
from budgetstore.storage.queries.subtrees import PathKind
from budgetstore.storage.retention import pruned_calls
from budgetstore.storage.rows.tables import Record
from budgetstore.storage.sums import queries
from budgetstore.storage.sums.figures import SHARE, Figures, Subject, Subtotal, payer_of
from budgetstore.storage.sums.queries import Edges
from budgetstore.storage.transaction import CHUNK, Transaction
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.groupings import Selection
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.paths import Place, lineage_of, place_of
from budgetstore.values.text.jsontext import from_json


class Sums(NamedTuple):
    subtotals: list[Subtotal]
    first_index: int | None  # the lowest commit index of the holds that were summed
    through: int  # the sums include every event up to this commit index


class Unrecorded(NamedTuple):
    """What is known of calls that release 0.1 or 0.2.0 pruned, as those kept only totals."""

    last_admitted_at: int = BEGINNING
    by_window: Mapping[tuple[int, int], Figures] = {}  # by each counter's start and end


def home_of(tx: Transaction, place: Place) -> str | None:
    # On a cluster, a snapshot of our own has already waited for the commits that were under way.
    complete = tx.joined or not tx.is_snapshot
    return tx.repository.home_of(tx, place.account, complete=complete)


class PastCalls:
    """The calls that count under one budget and were admitted at `since` or later."""

    def __init__(self, tx: Transaction, subject: Subject, since: int) -> None:
        self._tx, self._since, (self._place, resource) = tx, since, subject
        place = self._place
        self._variant = queries.Variant(PathKind.of(place), resource, home_of(tx, place))
        self._values = {
            "budget": place.path,
            "account": place.account,
            "scope": place.id,
            "resource": resource,
            "since": since,
            "after": 0,
        }

    def _run(self, query: Executable, **values: object) -> Sequence[Any]:
        return self._tx.connection.execute(query, self._values | values).all()

    def _stream(self, query: Executable, **values: object) -> Iterator[Any]:
        self._tx.ensure_begun()  # a server-side cursor needs a transaction
        for chunk in self._tx.stream(query, self._values | values):
            yield from chunk

    def _query(self, build: Callable[..., Any], *options: Hashable) -> Any:
        return self._tx.repository.query(build, self._variant, *options)

    def _binned_query(self, build: Callable[..., Any], *options: Hashable, edges: Edges) -> Any:
        """Build a query. One with edges in its text is rarely reused, so it is not cached."""
        if edges is None:
            return self._query(build, *options, None)
        return build(self._tx.repository, self._variant, *options, edges)

    def count_rows(self, most: int) -> tuple[int, bool]:
        """Count, up to just over `most`, the rows to sum, and say if the time index is best."""
        [counts] = self._run(self._query(queries.lengths), until=MAX_AMOUNT, enough=most + 1)
        in_range, in_scope, checkpoints = counts
        return min(in_range, in_scope) + checkpoints, in_range < in_scope

    def time_index_is_best(self) -> bool:
        chosen = Selection(None, self._place, {}, self._since, FOREVER)
        return time_ranges.is_best_index(self._tx, self._tx.repository.tables.holds, chosen)

    def shares(self, by_time: bool, edges: Edges) -> Sums:
        """Sum the stored holds in one statement, which sees one instant in any transaction."""
        subtotals, indexes, through = [], [], 0 if edges else MAX_AMOUNT
        query = self._binned_query(queries.shares, by_time, edges=edges)
        for index, first, last, *pieces in self._run(query):
            if first is None:
                through = max(through, index or 0)
            else:
                figures = dict(zip(SHARE, join_sums(pieces, len(SHARE)), strict=True))
                subtotals.append(Subtotal(first, last, figures))
                indexes.append(index)
        return Sums(subtotals, min(indexes, default=None), through)

    def payments(self, sums: Sums, edges: Edges) -> Iterator[Subtotal]:
        """Sum what each lot paid for the holds in `sums`, as of the same event as `sums`."""
        if sums.first_index is None:
            return
        query = self._binned_query(queries.draws, edges=edges)
        found = self._stream(query, after=sums.first_index - 1, through=sums.through)
        for first, last, lot_id, level, path, also, *pieces in found:
            places = [*map(place_of, [path or self._place.path, *from_json(also or "[]")])]
            if (payer := payer_of(lot_id)) and level == lineage_of(places).index(self._place):
                yield Subtotal(first, last, {payer: join_sums(pieces, 1)[0]})

    def pruned(self, edges: Sequence[int], *, payers: bool) -> Iterator[Subtotal]:
        """Yield subtotals of pruned calls. A row with an edge among its calls is split up."""
        for row in self._checkpoints(with_calls=True):
            first, last = row["starts_at"], row["last_admitted_at"]
            if not payers and bisect_right(edges, first) == bisect_right(edges, last):
                calls = [Subtotal(first, last, _totals(row))]
            else:
                calls = [Subtotal(at, at, figures) for at, figures in pruned_calls.each_call(row)]
            yield from (each for each in calls if each.first >= self._since)

    def unrecorded(self) -> Unrecorded:
        found = {(r["starts_at"], r["ends_at"]): r for r in self._checkpoints(with_calls=False)}
        lifetime = found.pop((BEGINNING, FOREVER), {"last_admitted_at": BEGINNING})
        by_window = {span: _totals(row) for span, row in found.items()}
        return Unrecorded(lifetime["last_admitted_at"], by_window)

    def _checkpoints(self, *, with_calls: bool) -> Iterator[Record]:
        repository = self._tx.repository
        found = self._stream(repository.query(queries.checkpoints, with_calls))
        return map(repository.tables.checkpoints.record, found)

    def changes(self, after: int, limit: int) -> Sequence[Any]:
        """List the budget's events above a commit index. One statement leaves no gaps."""
        return self._run(self._query(queries.changes), after=after, most=limit)


def replay_holds(
    tx: Transaction, changes: Iterable[Any], through: int
) -> Iterator[tuple[StoredEvent, Hold | None, Hold]]:
    """Replay these events' holds up to `through`. Yield (event, hold before, hold after)."""
    changed = [*{each.hold_id: each.account for each in changes if each.hold_id}.items()]
    for start in range(0, len(changed), CHUNK):
        hold_ids, accounts = zip(*changed[start : start + CHUNK], strict=True)
        holds: dict[str | None, Hold] = {}
        for event in fetching.events_of(tx, hold_ids, sorted({*accounts})):
            if event.has_a_hold and event.commit_index <= through:
                before = holds.get(event.hold_id)
                after = apply_event(before, event) if before else new_hold(event, "")
                holds[event.hold_id] = after
                yield event, before, after


def _totals(checkpoint: Record) -> Figures:
    return {name: checkpoint[name] for name in pruned_calls.TOTALLED}
