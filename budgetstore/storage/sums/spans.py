"""Adding up the calls in many spans of time at once, each under its own budget, for statements."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import eq
from typing import Any

from sqlalchemy import CompoundSelect, Select, Subquery, func, select, true, union_all

from budgetstore.rules.statements.usage import BIN, Span
from budgetstore.storage.dialect_sql import join_sums
from budgetstore.storage.queries import subtrees
from budgetstore.storage.queries.fetching import cached_query
from budgetstore.storage.queries.subtrees import PathColumn, PathKind
from budgetstore.storage.repository import Repository
from budgetstore.storage.retention import pruned_calls
from budgetstore.storage.rows.statements import int_value, number, text_value
from budgetstore.storage.sums.queries import share_columns
from budgetstore.storage.transaction import Transaction
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import TOLERANCE
from budgetstore.values.text.jsontext import to_json

Calls = list[tuple[int, int]]  # the time of admission and the amount of calls, or of bins of them
_NUMBERS = ("n", "first", "last", "after", "before")


def calls_in(
    tx: Transaction, spans: Sequence[Span], resource: str, until: int, *, pruned: bool
) -> list[Calls]:
    """For each span, what its calls consumed and owe. No bin straddles `until` or a span's end."""
    found: list[Calls] = [[] for _ in spans]
    by_kind: dict[PathKind, list[dict[str, object]]] = defaultdict(list)
    for n, (place, *bounds) in enumerate(spans):
        item = dict(zip(_NUMBERS, (n, *bounds), strict=True))
        by_kind[PathKind.of(place)].append({"text": place.path, **item})
    in_bulk = len({span.place for span in spans}) > 1
    for kind, items in by_kind.items():
        for n, at, *pieces in _stored(tx, kind, resource, in_bulk, spans=items, until=until):
            found[n].append((at, sum(join_sums(pieces, 2))))
    if pruned and spans:
        for n, at, amount in _pruned(tx, spans, resource):
            bins = found[n]
            is_same_bin = bins and _bin(bins[-1][0], spans[n], until) == _bin(at, spans[n], until)
            bins.append((at, amount + (bins.pop()[1] if is_same_bin else 0)))
    return found


def _bin(at: int, span: Span, until: int) -> object:
    return at // BIN, at >= until, at == span.last


def _span_table(repository: Repository) -> Subquery:
    """The parameter `spans` as a table. Its limit keeps each item from being parsed once a call."""
    sql = repository.sql
    item = sql.items_of(text_value("spans")).c.value
    numbers = (sql.number_at(item, name).label(name) for name in _NUMBERS)
    query = select(sql.text_at(item, "text").label("text"), *numbers)
    return query.limit(number(MAX_AMOUNT)).offset(number(0)).subquery("spans")


@cached_query
def _stored(
    repository: Repository, kind: PathKind, resource: str, in_bulk: bool
) -> CompoundSelect[Any]:
    holds, mentions, spans = (
        repository.tables.holds,
        repository.tables.mentions,
        _span_table(repository),
    )
    h, m, s = holds.c, mentions.c, spans.c
    place, (consumed, _, _, owed) = PathColumn(kind, s.text), share_columns(repository, resource)
    calls = select(
        s.n, s.last, h.commit_index, h.admitted_at, consumed.label("consumed"), owed.label("owed")
    ).where(h.admitted_at.between(s.first, s.last))

    def bounded(index: Any, is_below: int) -> Any:
        # For a range of paths, "+ 0" stops a planner from reading everyone's rows by commit index.
        return (index + number(0) if is_below else index).between(s.after + 1, s.before - 1)

    parts = [
        calls.select_from(spans.join(holds.clause, own & bounded(h.commit_index, n)))
        for n, own in enumerate(subtrees.own(holds, place, repository.sql.probe))
    ]
    its_hold = (h.account == m.account) & repository.sql.probe(h.commit_index, m.commit_index)
    # Given both bounds, PostgreSQL would prefer the primary key, which has everyone's mentions.
    later = m.commit_index > s.after
    # If many mentions share a prefix, a probe looks costly, and one pass suits many budgets better.
    names = eq if in_bulk else repository.sql.probe
    mentioned = [
        calls.select_from(
            spans.join(
                mentions.clause, named & bounded(m.commit_index, True) & (true() if n else later)
            ).join(holds.clause, its_hold)
        ).where(subtrees.within(m.path, place), ~subtrees.is_own(holds, place))
        for n, named in enumerate(subtrees.ranges(m.prefix, place, names))
    ]
    # A call can name several budgets of one subtree, and a UNION keeps it once.
    once = mentioned[0].union(*mentioned[1:]) if mentioned[1:] else mentioned[0].distinct()
    return union_all(*(_binned(repository, each.subquery()) for each in (*parts, once)))


def _binned(repository: Repository, calls: Subquery) -> Select[Any]:
    c, sums = calls.c, repository.sql.sums
    at = c.admitted_at
    query = select(c.n, func.min(at), *sums(c.consumed), *sums(c.owed))
    return query.group_by(c.n, at // number(BIN), at >= int_value("until"), at == c.last)


def _pruned(
    tx: Transaction, spans: Sequence[Span], resource: str
) -> Iterator[tuple[int, int, int]]:
    items = [
        {"text": span.place.id, "n": n, "first": span.first, "last": span.last}
        for n, span in enumerate(spans)
    ]
    query, table = tx.repository.query(_checkpoints), tx.repository.tables.checkpoints
    for chunk in tx.stream(query, {"spans": to_json(items), "resource": resource}):
        for *row, n in chunk:
            for at, figures in pruned_calls.each_call(table.record(row)):
                if spans[n].first <= at <= spans[n].last:
                    yield n, at, figures.get("consumed", 0) + figures.get("owed", 0)


def _checkpoints(repository: Repository) -> Select[Any]:
    table, spans = repository.tables.checkpoints, _span_table(repository)
    c, s = table.c, spans.c
    its = (
        repository.sql.probe(c.scope, s.text)
        & (c.resource == text_value("resource"))
        & (c.ends_at > s.first)
    )
    query = table.select().add_columns(s.n).select_from(spans.join(table.clause, its))
    return query.where(c.starts_at <= s.last, c.calls.is_not(None))


def narrowed(tx: Transaction, span: Span) -> Span:
    """Raise a span's lower index to that of the budget's last call that had closed before it."""
    kind = PathKind.of(span.place)
    if not (kind.is_root or kind.is_indexed):
        return span
    before, closed_by = span.before_index, span.first - TOLERANCE
    found = _last_closed(tx, kind, budget=span.place.path, before=before, closed_by=closed_by)
    return span._replace(after_index=max(span.after_index, found[0][0])) if found else span


@cached_query
def _last_closed(repository: Repository, kind: PathKind) -> Select[Any]:
    holds = repository.tables.holds
    # With `=`, PostgreSQL would drop the path from ORDER BY, and might pass over others' calls.
    c, own = holds.c, subtrees.own(holds, kind, lambda path, its: path.between(its, its))[0]
    path = c.root if kind.is_root else c.budget
    query = select(c.commit_index).where(
        repository.sql.leading(own),
        # Given a lower bound too, SQLite with STAT4 would read everyone's calls between the two.
        c.commit_index < int_value("before"),
        c.closed_at < int_value("closed_by"),
    )
    return query.order_by(path.desc(), c.commit_index.desc()).limit(number(1))
