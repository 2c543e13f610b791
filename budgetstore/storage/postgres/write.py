"""A whole write as one PostgreSQL statement, since round trips are the cost there.

Rows travel as JSON, which gives every driver the same few text parameters for any number of rows.
A lone call's one or two rows go as parameters instead, which spares the server a fifth of its work.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sqlalchemy import (
    CTE,
    BigInteger,
    BindParameter,
    ColumnElement,
    Integer,
    Select,
    TableClause,
    Values,
    cast,
    column,
    func,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY, array
from sqlalchemy.sql.elements import CompilerElement
from sqlalchemy.types import TypeEngine

from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import Entry
from budgetstore.storage import guards, rows
from budgetstore.storage.guards import Guard
from budgetstore.storage.rows import Row
from budgetstore.storage.statements import CELLS, Call, cells, int_value, number
from budgetstore.values.ids import Provisional
from budgetstore.values.jsontext import to_json

if TYPE_CHECKING:
    from budgetstore.storage.postgres.repository import PostgresRepository

_FEW_ROWS = 2
# A table, and how many rows go to it as parameters. With None, they go as JSON.
_Batch = tuple[TableClause, int | None]


def call_for(
    repository: "PostgresRepository", ledger: Ledger, token: int, *, guarded: bool, by_cell: bool
) -> Call:
    """It returns the events' commit indexes, or no row if the guard fails."""
    events = [_unnumbered_row(entry, token) for entry in ledger.entries.values()]
    values: dict[str, Any] = {"sequence": repository.sequence, "event_count": len(events)}
    # The unique index would catch a plain retry too, but would put an error in the server log.
    guard = guards.pass_assumptions(ledger, values, ledger.assumed_events) if guarded else None
    lone = guards.pass_accounts(ledger, values, token)
    changes = repository.changes(ledger, token, lone=lone)
    changes.append((repository.tables.events, events))
    most = _FEW_ROWS if by_cell and len(events) <= _FEW_ROWS else 0
    passed = values[CELLS] = list[Any]()
    batches: list[_Batch] = []
    for table, changed in changes:
        if len(changed) > most:
            values[table.name] = to_json(changed)
            batches.append((table, None))
        else:
            for row in changed:
                passed += row
            batches.append((table, len(changed)))
    return repository.statement(_write_statement, repository, guard, lone, *batches), values


def _unnumbered_row(entry: Entry, token: int) -> Row:
    """An event's row, with a last item that says which drawn index completes its id, if any."""
    row = [*rows.event_row(entry, token), None]
    if type(entry.event_id) is Provisional:
        row[1], row[-1] = entry.event_id.stem, entry.event_id.place
    return row


def _write_statement(
    repository: "PostgresRepository", guard: Guard | None, lone: bool, *batches: _Batch
) -> CompilerElement:
    """Every insert selects from `gate`, which has a row only if the guard holds.

    Its commit indexes are drawn once the accounts are locked, so they follow each account's order.
    """
    events, event_count = batches[-1]
    indexes = _drawn(repository.next_value(), event_count).label("indexes")
    if lone:
        gate = guards.lone_update(repository, guard).returning(indexes).cte("gate")
    else:
        gate = select(indexes).where(*guards.conditions(repository, guard)).cte("gate")
    unused, inserts = cells(), []
    for table, count in batches:
        kinds = [each.type for each in table.c] + [Integer()] * (table is events)
        given = _from_cells(kinds, count, unused) if count else repository.from_json(table, kinds)
        inserts.append(repository.insert(table, _numbered(table, given, gate)))
    *others, journaling = inserts
    others_too = (each.cte(f"write_{at}") for at, each in enumerate(others))
    return journaling.add_cte(gate, *others_too).returning(events.c.commit_index)


def _drawn(next_value: ColumnElement[int], count: int | None) -> ColumnElement[Any]:
    if count is not None:
        return array([next_value] * count, type_=BigInteger)
    series = func.generate_series(number(1), int_value("event_count"))
    drawn = select(next_value).select_from(series).scalar_subquery()
    return func.array(drawn, type_=ARRAY(BigInteger))


def _from_cells(
    kinds: Sequence[TypeEngine[Any]], count: int, unused: Iterator[BindParameter[Any]]
) -> list[ColumnElement[Any]]:
    listed = Values(*(column(f"c{at}", kind) for at, kind in enumerate(kinds)), name="r")
    data = [tuple(cast(next(unused), kind) for kind in kinds) for _ in range(count)]
    return [*listed.data(data).c]


def _numbered(table: TableClause, given: list[ColumnElement[Any]], gate: CTE) -> Select[Any]:
    """The given rows if the gate is open, with drawn indexes in place of provisional ones."""
    fields, indexes = dict(zip(table.c.keys(), given, strict=False)), gate.c.indexes
    if "commit_index" in fields:
        # A provisional index of -n stands for the nth drawn. Others fall off the array.
        index = fields["commit_index"]
        place = cast(func.greatest(-index, number(0)), Integer)
        fields["commit_index"] = func.coalesce(indexes[place], index)
    if "event_id" in fields:
        fields["event_id"] = func.concat(fields["event_id"], indexes[given[-1]])
    return select(*fields.values()).select_from(gate)
