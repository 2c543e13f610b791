"""PostgreSQL's statements. Round trips are the cost here, so a whole write is one statement.

Rows travel as JSON, which gives every driver the same few text parameters for any number of rows.
A lone call's one or two rows go as parameters instead, which spares the server a fifth of its work.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import (
    CTE,
    BigInteger,
    BindParameter,
    ColumnElement,
    Dialect,
    FromClause,
    Integer,
    Select,
    TableClause,
    Text,
    Update,
    Values,
    any_,
    cast,
    column,
    exists,
    false,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, REGCLASS, Insert, array, insert
from sqlalchemy.sql.selectable import TableValuedAlias
from sqlalchemy.types import TypeEngine

from budgetstore.ids import Provisional
from budgetstore.jsontext import to_json
from budgetstore.rules.ledger import Ledger
from budgetstore.rules.state import Entry
from budgetstore.storage import guards, rows
from budgetstore.storage.guards import Guard
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows import Row
from budgetstore.storage.statements import CELLS, cells, int_value, number, text_value
from budgetstore.storage.transaction import Transaction

_FEW_ROWS = 2
# A table, and how many rows go to it as parameters. With None, they go as JSON.
_Batch = tuple[TableClause, int | None]


class PostgresRepository(Repository):
    single_writer = False

    def __init__(self, dialect: Dialect, schema: str | None) -> None:
        super().__init__(dialect, schema)
        namespace = '"{}".'.format(schema.replace('"', '""')) if schema else ""
        self._sequence = f"{namespace}{self.tables.events.name}_commit_index_seq"
        self._fence_name = dialect.identifier_preparer.format_table(self.tables.fence)

    def lock(self, tx: Transaction, accounts: Sequence[str]) -> None:
        tx.ensure_begun()
        unwritten = [rows.account_row(account, 0, None) for account in accounts]
        tx.fetch(
            self.statement(self._lock_statement), {self.tables.accounts.name: to_json(unwritten)}
        )

    def _lock_statement(self) -> Insert:
        """A missing account is inserted at version 0, so first uses queue like any others."""
        t = self.tables
        # Reading the fence here takes its table lock before any row lock, as `claim` expects.
        wanted = self._from_json(t.accounts).where(exists().where(t.fence.c.id == number(1)))
        adding = insert(t.accounts).from_select(t.accounts.c.keys(), wanted)
        # This locks an existing row without writing a new version of it.
        return adding.on_conflict_do_update(
            index_elements=["account"], set_={"version": number(0)}, where=false()
        )

    def lock_fence(self, tx: Transaction) -> None:
        tx.run(f"LOCK TABLE {self._fence_name} IN ACCESS EXCLUSIVE MODE")

    def share_fence(self, tx: Transaction) -> None:
        """Above READ COMMITTED a plain read could miss a claim. A locking read fails instead."""
        tx.run(f"SELECT 1 FROM {self._fence_name} FOR SHARE")

    def write(self, tx: Transaction, ledger: Ledger, token: int, *, guarded: bool) -> bool:
        values: dict[str, Any] = {"sequence": self._sequence, "event_count": len(ledger.entries)}
        # The unique index would catch a plain retry too, but would put an error in the server log.
        guard = guards.pass_assumptions(ledger, values, ledger.assumed_events) if guarded else None
        lone = guards.pass_accounts(ledger, values, token)
        changes = self._changes(ledger, token, lone=lone)
        events = [_unnumbered_row(entry, token) for entry in ledger.entries.values()]
        changes.append((self.tables.events, events))
        if tx.direct and tx.direct.takes_cells and len(events) <= _FEW_ROWS:
            values[CELLS] = []
        batches = [_pass_rows(values, table, changed) for table, changed in changes]
        statement = self.statement(self._write_statement, guard, lone, *batches)
        passed = tx.fetch(statement, values, commits_if_alone=True)
        if passed:
            ledger.assign([*map(int, passed[0][0].split())])
        return bool(passed)

    def _write_statement(self, guard: Guard | None, lone: bool, *batches: _Batch) -> Select[Any]:
        """Every insert selects from `gate`, which has a row only if the guard holds.

        Its commit indexes are drawn once the accounts are locked, so they follow each
        account's order.
        """
        _, events = batches[-1]
        indexes = self._next_values(events).label("indexes")
        if lone:
            gate = guards.lone_update(self, guard).returning(indexes).cte("gate")
        else:
            gate = select(indexes).where(*guards.conditions(self, guard)).cte("gate")
        unused, inserts = cells(), list[CTE]()
        for table, count in batches:
            more = [Integer()] if table is self.tables.events else []
            given = (
                _from_cells(table, more, count, unused) if count else self._from_json(table, *more)
            )
            adding = self._insert(table, _numbered(table, given, gate))
            inserts.append(adding.cte(f"write_{len(inserts)}"))
        # As text: to decode an array, asyncpg would change the session's `jit` and name statements.
        return select(func.array_to_string(gate.c.indexes, literal_column("' '"))).add_cte(*inserts)

    def _next_values(self, count: int | None) -> ColumnElement[Any]:
        if count is not None:
            return array([self._next_value() for _ in range(count)], type_=BigInteger)
        series = func.generate_series(number(1), int_value("event_count"))
        drawn = select(self._next_value()).select_from(series).scalar_subquery()
        return func.array(drawn, type_=ARRAY(BigInteger))

    def _next_value(self) -> ColumnElement[int]:
        return func.nextval(cast(text_value("sequence"), REGCLASS))

    def put(self, tx: Transaction, table: TableClause, new_rows: Sequence[Row]) -> None:
        tx.fetch(self.statement(self._put_statement, table), {table.name: to_json(new_rows)})

    def _put_statement(self, table: TableClause) -> Insert:
        return self._insert(table, self._from_json(table))

    def _insert(self, table: TableClause, source: Select[Any]) -> Insert:
        return self._replacing(insert(table).from_select(table.c.keys(), source), table)

    def _from_json(self, table: TableClause, *more: TypeEngine[Any]) -> Select[Any]:
        """The table's rows, each with some more items, from the parameter of its name."""
        each = self.elements(text_value(table.name)).c.value
        kinds = enumerate([*(each.type for each in table.c), *more])
        return select(*(self.field(each, at, kind) for at, kind in kinds))

    def number(self, tx: Transaction, indexes: Sequence[int], first: int) -> None:
        places = {str(index): place for place, index in enumerate(indexes, first)}
        tx.fetch(self.statement(self._number_statement), {"places": to_json(places)})

    def _number_statement(self) -> Update:
        events, places = self.tables.events, select(cast(text_value("places"), JSONB))
        keys = func.jsonb_object_keys(cast(text_value("places"), JSONB))
        indexes = func.array(select(cast(keys, BigInteger)).scalar_subquery())
        place = places.scalar_subquery().op("->>")(cast(events.c.commit_index, Text))
        chosen = events.update().where(events.c.commit_index == any_(indexes))
        return chosen.values(position=cast(place, BigInteger))

    def continue_above(self, tx: Transaction, index: int) -> None:
        # A sequence ignores rollbacks, so it is only ever moved up.
        highest = func.greatest(self._next_value(), int_value("index"))
        moving = select(func.setval(cast(text_value("sequence"), REGCLASS), highest))
        tx.connection.execute(moving, {"sequence": self._sequence, "index": index})

    def in_array(
        self, column: ColumnElement[Any], array: ColumnElement[str]
    ) -> ColumnElement[bool]:
        # Unlike a join, ANY is planned as index probes whatever the statistics say.
        texts = select(func.jsonb_array_elements_text(cast(array, JSONB)))
        return column == any_(func.array(texts.scalar_subquery()))

    def elements(self, array: ColumnElement[str]) -> TableValuedAlias:
        elements = func.jsonb_array_elements(cast(array, JSONB))
        return elements.table_valued("value", name="r")

    def field(
        self, array: ColumnElement[Any], at: int, kind: TypeEngine[Any]
    ) -> ColumnElement[Any]:
        item = array.op("->>", return_type=Text)(number(at))
        return item if isinstance(kind, Text) else cast(item, kind)

    def packed(self, table: TableClause, *, every_row: bool = False) -> ColumnElement[Any]:
        row = func.json_build_array(*table.columns)
        return cast(func.json_agg(row) if every_row else row, Text)


def _from_cells(
    table: TableClause,
    more: Sequence[TypeEngine[Any]],
    count: int,
    unused: Iterator[BindParameter[Any]],
) -> Select[Any]:
    kinds = [*(each.type for each in table.c), *more]
    listed = Values(*(column(f"c{at}", kind) for at, kind in enumerate(kinds)), name="r")
    return select(listed.data([tuple(cast(next(unused), k) for k in kinds) for _ in range(count)]))


def _numbered(table: TableClause, given: Select[Any], gate: FromClause) -> Select[Any]:
    """The given rows if the gate is open, with drawn indexes in place of provisional ones."""
    items, indexes = [*given.selected_columns], gate.c.indexes
    fields = dict(zip(table.c.keys(), items, strict=False))
    if "commit_index" in fields:
        # A provisional index of -n stands for the nth drawn. Others fall off the array.
        index = fields["commit_index"]
        place = cast(func.greatest(-index, number(0)), Integer)
        fields["commit_index"] = func.coalesce(indexes[place], index)
    if "event_id" in fields:
        fields["event_id"] = func.concat(fields["event_id"], indexes[items[-1]])
    return select(*fields.values()).select_from(gate)


def _pass_rows(values: dict[str, Any], table: TableClause, sent: list[Row]) -> _Batch:
    if CELLS not in values or len(sent) > _FEW_ROWS:
        values[table.name] = to_json(sent)
        return table, None
    for row in sent:
        values[CELLS] += row
    return table, len(sent)


def _unnumbered_row(entry: Entry, token: int) -> Row:
    """An event's row, with a last item that says which drawn index completes its id, if any."""
    row = [*rows.event_row(entry, token), None]
    if type(entry.event_id) is Provisional:
        row[1], row[-1] = entry.event_id.stem, entry.event_id.place
    return row
