"""PostgreSQL's statements. Round trips are the cost here, so a whole write is one statement.

Rows travel as JSON, which gives every driver the same few text parameters for any number of rows.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Dialect,
    FromClause,
    Integer,
    Select,
    TableClause,
    Text,
    Update,
    any_,
    cast,
    exists,
    false,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, REGCLASS, Insert, insert
from sqlalchemy.sql.selectable import TableValuedAlias
from sqlalchemy.types import TypeEngine

from budgetstore.ids import Provisional
from budgetstore.rules.ledger import Ledger
from budgetstore.rules.state import Entry
from budgetstore.storage import guards, rows
from budgetstore.storage.guards import Guard
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows import Row, to_json
from budgetstore.storage.statements import int_value, number, text_value
from budgetstore.storage.transaction import Transaction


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
        tx.fetch(self.statement(self._lock_statement), {"accounts": to_json(unwritten)})

    def _lock_statement(self) -> Insert:
        """A missing account is inserted at version 0, so first uses queue like any others."""
        t = self.tables
        given = self.elements(text_value("accounts"))
        fields = self._fields(t.accounts, given)
        # Reading the fence here takes its table lock before any row lock, as `claim` expects.
        wanted = select(*fields.values()).where(exists().where(t.fence.c.id == number(1)))
        adding = insert(t.accounts).from_select(list(fields), wanted)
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
        tables = []
        for table, changed in self._changes(ledger, token, lone=lone):
            tables.append(table)
            values[table.name] = to_json(changed)
        events = [_unnumbered_row(entry, token) for entry in ledger.entries.values()]
        values[self.tables.events.name] = to_json(events)
        statement = self.statement(self._write_statement, guard, lone, *tables)
        passed = tx.fetch(statement, values, commits_if_alone=True)
        if passed:
            ledger.assign([*map(int, passed[0][0].split())])
        return bool(passed)

    def _write_statement(
        self, guard: Guard | None, lone: bool, *tables: TableClause
    ) -> Select[Any]:
        """Every insert selects from `gate`, which has a row only if the guard holds.

        Its commit indexes are drawn once the accounts are locked, so they follow each
        account's order.
        """
        series = func.generate_series(number(1), int_value("event_count"))
        drawn = select(self._next_value()).select_from(series).scalar_subquery()
        indexes = func.array(drawn, type_=ARRAY(BigInteger)).label("indexes")
        if lone:
            gate = guards.lone_update(self, guard).returning(indexes).cte("gate")
        else:
            gate = select(indexes).where(*guards.conditions(self, guard)).cte("gate")
        inserts = (
            self._insert(table, gate).cte(f"write_{place}")
            for place, table in enumerate((*tables, self.tables.events))
        )
        # As text: to decode an array, asyncpg would change the session's `jit` and name statements.
        return select(func.array_to_string(gate.c.indexes, literal_column("' '"))).add_cte(*inserts)

    def _next_value(self) -> ColumnElement[int]:
        return func.nextval(cast(text_value("sequence"), REGCLASS))

    def put(self, tx: Transaction, table: TableClause, new_rows: Sequence[Row]) -> None:
        tx.fetch(self.statement(self._insert, table), {table.name: to_json(new_rows)})

    def _insert(self, table: TableClause, gate: FromClause | None = None) -> Insert:
        given = self.elements(text_value(table.name))
        fields = self._fields(table, given)
        sources: list[FromClause] = [given]
        if gate is not None:
            sources.append(gate)
            indexes = gate.c.indexes
            if "commit_index" in fields:
                # A provisional index of -n stands for the nth drawn. Others fall off the array.
                index = fields["commit_index"]
                place = cast(func.greatest(-index, number(0)), Integer)
                fields["commit_index"] = func.coalesce(indexes[place], index)
            if "event_id" in fields:
                suffix = indexes[self.field(given.c.value, len(fields), Integer())]
                fields["event_id"] = func.concat(fields["event_id"], suffix)
        adding = insert(table).from_select(
            list(fields), select(*fields.values()).select_from(*sources)
        )
        return self._replacing(adding, table)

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

    def _fields(self, table: TableClause, given: FromClause) -> dict[str, ColumnElement[Any]]:
        return {c.name: self.field(given.c.value, at, c.type) for at, c in enumerate(table.c)}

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


def _unnumbered_row(entry: Entry, token: int) -> Row:
    """An event's row, with a last item that says which drawn index completes its id."""
    row = rows.event_row(entry, token)
    if isinstance(entry.event_id, Provisional):
        return row[0], entry.event_id.stem, *row[2:], entry.event_id.place
    return row
