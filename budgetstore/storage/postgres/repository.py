"""PostgreSQL's statements, apart from the write itself."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Dialect,
    Select,
    TableClause,
    Text,
    Update,
    any_,
    cast,
    false,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects.postgresql import JSONB, REGCLASS, Insert, insert
from sqlalchemy.sql.selectable import SelectBase, TableValuedAlias
from sqlalchemy.types import TypeEngine

from budgetstore.rules.core.ledger import Ledger
from budgetstore.storage import rows
from budgetstore.storage.postgres import write as postgres_write
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows import Row
from budgetstore.storage.statements import Call, int_value, number, text_value
from budgetstore.storage.transaction import Transaction
from budgetstore.values.jsontext import to_json


class PostgresRepository(Repository):
    single_writer = False

    def __init__(self, dialect: Dialect, schema: str | None) -> None:
        super().__init__(dialect, schema)
        namespace = '"{}".'.format(schema.replace('"', '""')) if schema else ""
        self.sequence = f"{namespace}{self.tables.events.name}_commit_index_seq"
        self._fence_name = dialect.identifier_preparer.format_table(self.tables.fence)

    def locking(self, tx: Transaction, accounts: Sequence[str]) -> Call:
        tx.ensure_begun()
        unwritten = [rows.account_row(account, 0, None) for account in accounts]
        values = {self.tables.accounts.name: to_json(unwritten), "account": accounts[0]}
        # Only a caller that holds no other lock, and will take none, is safe in a queue.
        queued = len(accounts) == 1 and not tx.joined
        return self.statement(self._lock_statement, queued), values

    def _lock_statement(self, queued: bool) -> Insert:
        """A missing account is inserted at version 0, so first uses wait like any others."""
        t = self.tables
        # Reading the fence here takes its table lock before any row lock, as `claim` expects.
        turn = select(self._turn() if queued else t.fence.c.id).where(t.fence.c.id == number(1))
        given = self.from_json(t.accounts, [each.type for each in t.accounts.c])
        wanted = select(*given).where(turn.scalar_subquery().is_not(None))
        adding = insert(t.accounts).from_select(t.accounts.c.keys(), wanted)
        # This locks an existing row without writing a new version of it.
        return adding.on_conflict_do_update(
            index_elements=["account"], set_={"version": number(0)}, where=false()
        )

    def _turn(self) -> ColumnElement[Any]:
        """A fair queue for the row lock, whose own waiters all wake and race after each commit."""
        this_store = cast(literal_column("tableoid"), BigInteger)
        return func.pg_advisory_xact_lock(func.hashtextextended(text_value("account"), this_store))

    def lock_fence(self, tx: Transaction) -> None:
        tx.run(f"LOCK TABLE {self._fence_name} IN ACCESS EXCLUSIVE MODE")

    def share_fence(self, tx: Transaction) -> None:
        """Above READ COMMITTED a plain read could miss a claim. A locking read fails instead."""
        tx.run(f"SELECT 1 FROM {self._fence_name} FOR SHARE")

    def write(self, tx: Transaction, ledger: Ledger, token: int, *, guarded: bool) -> bool:
        call = postgres_write.call_for(self, ledger, token, guarded=guarded, by_cell=False)
        passed = tx.fetch_write(*call)
        if not passed:
            tx.wrote_nothing()
        if passed:
            ledger.assign(sorted([index for (index,) in passed]))
        return bool(passed)

    def next_value(self) -> ColumnElement[int]:
        return func.nextval(cast(text_value("sequence"), REGCLASS))

    def put(self, tx: Transaction, table: TableClause, new_rows: Sequence[Row]) -> None:
        tx.fetch(self.statement(self._put_statement, table), {table.name: to_json(new_rows)})

    def _put_statement(self, table: TableClause) -> Insert:
        return self.insert(table, select(*self.from_json(table, [each.type for each in table.c])))

    def insert(self, table: TableClause, source: Select[Any]) -> Insert:
        return self._replacing(insert(table).from_select(table.c.keys(), source), table)

    def from_json(
        self, table: TableClause, kinds: Sequence[TypeEngine[Any]]
    ) -> list[ColumnElement[Any]]:
        """The items of each row in the parameter that is named after the table."""
        each = self.elements(text_value(table.name)).c.value
        return [self.field(each, at, kind) for at, kind in enumerate(kinds)]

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
        highest = func.greatest(self.next_value(), int_value("index"))
        moving = select(func.setval(cast(text_value("sequence"), REGCLASS), highest))
        tx.connection.execute(moving, {"sequence": self.sequence, "index": index})

    def in_query(self, column: ColumnElement[Any], query: SelectBase) -> ColumnElement[bool]:
        # Unlike a join, ANY is planned as index probes whatever the statistics say.
        return column == any_(func.array(query.scalar_subquery()))

    def texts(self, array: ColumnElement[str]) -> ColumnElement[str]:
        return func.jsonb_array_elements_text(cast(array, JSONB), type_=Text).column_valued()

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
