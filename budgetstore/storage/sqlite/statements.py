"""The two statements by which a call on SQLite reads rows, and checks its guard.

Each has a part for every list that it is given, as a JSON array in the parameter of that name.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    CompoundSelect,
    Select,
    Subquery,
    and_,
    exists,
    func,
    literal_column,
    null,
    select,
    true,
    union_all,
)
from sqlalchemy.sql.selectable import TableValuedAlias

from budgetstore.storage.calls.guards import GAUGE_FIELDS
from budgetstore.storage.rows.statements import int_value, number, text_value
from budgetstore.storage.rows.tables import Table, Tables

LOOKUPS = ("holds", "events", "usual_events", "pruned_ids", "budgets", "counters", "inventories")
GUARDS = ("budget_versions", "gauges", "hold_versions", "unused_ids", "unused_digests")


def elements(name: str) -> TableValuedAlias:
    return func.json_each(text_value(name)).table_valued("value")


def _word(text: str) -> ColumnElement[str]:
    return literal_column(f"'{text}'")


def _field(each: TableValuedAlias, name: str) -> ColumnElement[Any]:
    return func.json_extract(each.c.value, _word(f"$.{name}"))


def _object(table: Table) -> ColumnElement[str]:
    values = (func.json(c) if c.name in table.documents else c for c in table.c)
    pairs = zip(map(_word, table.columns), values, strict=True)
    return func.json_object(*(item for pair in pairs for item in pair))


def _by_id(table: Table, key: str, name: str, *columns: Any) -> Select[Any]:
    """Not `IN`, for which SQLite would first build a temporary index of the list."""
    each = elements(name)
    # An outer join is the one whose order the planner may not change. To stay one, it must not
    # plainly require a match.
    found = each.outerjoin(table.clause, table.c[key] == each.c.value)
    return select(*columns).select_from(found).where(func.typeof(table.c[key]) == _word("text"))


def reading(t: Tables, given: Collection[str]) -> CompoundSelect[Any]:
    """One statement, so that it sees one instant. It gives a table's short name, and a row."""
    parts = [select(_word("fence"), _object(t.fence)).where(t.fence.c.id == number(1))]
    keys = {
        "accounts": "account",
        "holds": "hold_id",
        "events": "event_id",
        "pruned_ids": "digest",
        "budgets": "budget_id",
    }
    for name, key in keys.items():
        if name in given:
            table = getattr(t, name)
            parts.append(_by_id(table, key, name, _word(name), _object(table)))
    if "usual_events" in given:
        parts.append(_usual_events(t))
    # An outer join keeps the fence first, so that the plans are not scanned for nothing.
    plans = t.fence.clause.outerjoin(t.plans.clause, true())
    changed = t.fence.c.id == number(1), t.fence.c.generation != int_value("plans_of")
    row = func.iif(t.plans.c.name.is_(None), null(), _object(t.plans))
    parts.append(select(_word("plans"), row).select_from(plans).where(*changed))
    c = t.counters.c
    for name in ("counters", "inventories"):
        if name in given:
            each = elements(name)
            wanted = [c.budget_id == _field(each, "budget_id"), c.ends_at > _field(each, "since")]
            if name == "counters":
                wanted.append(c.resource == _field(each, "resource"))
                reach, gap_to = c.starts_at + c.starts_at - c.ends_at, _field(each, "gap_to")
                in_gap = and_(reach > _field(each, "gap_from"), c.ends_at <= gap_to)
                wanted.append(func.iif(in_gap, number(0), number(1)) == number(1))
            found = each.outerjoin(t.counters.clause, and_(*wanted))
            row = func.iif(c.budget_id.is_(None), null(), _object(t.counters))
            parts.append(select(_word("counters"), row).select_from(found))
    return union_all(*parts)


def _usual_events(t: Tables) -> Select[Any, Any]:
    each, e, h = elements("usual_events"), t.events.c, t.holds.c
    of_that_kind = e.kind.in_([_field(each, "kind"), _word("consume")])
    found = each.outerjoin(t.holds.clause, h.hold_id == _field(each, "hold_id")).outerjoin(
        t.events.clause, and_(e.hold_index == h.commit_index, of_that_kind)
    )
    row = func.iif(e.kind.is_(None), null(), _object(t.events))
    return select(_word("events"), row).select_from(found)


def guarding(t: Tables, last_index: Select[Any], given: Collection[str]) -> Select[Any]:
    """The last commit index and the accounts' rows, or no row if any other guard fails."""
    a, fence = t.accounts.c, t.fence.c
    account = func.json_array(
        a.account, a.version, a.invocation_count, a.exposed, a.realized, a.owed
    )
    accounts = _by_id(t.accounts, "account", "accounts", func.json_group_array(account))
    query = select(last_index.scalar_subquery(), accounts.scalar_subquery()).where(
        fence.id == number(1),
        int_value("revision").between(fence.oldest_writer, fence.revision),
        fence.generation == int_value("generation"),
        fence.lease_id.is_not_distinct_from(text_value("lease_id")),
        fence.pruned == int_value("pruned"),
    )
    return query.where(*(~exists(_failures(t, name)) for name in GUARDS if name in given))


def _failures(t: Tables, name: str) -> Select[Any]:
    if name == "unused_ids":
        return _by_id(t.events, "event_id", name, number(1))
    if name == "unused_digests":
        return _by_id(t.pruned_ids, "digest", name, number(1))
    each = elements(name)
    if name == "gauges":
        # OFFSET keeps it a subquery, or each field would be parsed again for each counter summed.
        fields = select(*(_field(each, field).label(field) for field in GAUGE_FIELDS))
        gauge = fields.suffix_with("LIMIT -1 OFFSET 0").subquery()
        outside = _out_of_range(t.counters, gauge).correlate(gauge).scalar_subquery()
        return select(number(1)).select_from(gauge).where(outside)
    failing = select(number(1)).select_from(each)
    table, key = (t.holds, "hold_id") if name == "hold_versions" else (t.budgets, "budget_id")
    version = select(table.c.version).where(table.c[key] == _field(each, "id")).correlate(each)
    return failing.where(version.scalar_subquery().is_distinct_from(_field(each, "version")))


def _out_of_range(counters: Table, gauge: Subquery) -> Select[Any]:
    c, figures = counters.c, gauge.c.figures
    terms = (
        figure * figures.op(">>")(number(bit)).op("&", return_type=BigInteger)(number(1))
        for bit, figure in enumerate((c.consumed, c.reserved, c.unaccounted, c.owed))
    )
    total = func.coalesce(func.sum(sum(terms, number(0))), number(0))
    return select(~total.between(gauge.c.low, gauge.c.high)).where(
        c.budget_id == gauge.c.budget_id,
        c.resource == gauge.c.resource,
        c.ends_at.between(gauge.c.ends_from, gauge.c.ends_to),
        c.starts_at.between(gauge.c.starts_from, gauge.c.starts_to),
        c.per == gauge.c.per,
    )
