"""PostgreSQL's statements. A call goes through the functions in `functions/`."""

from collections.abc import Sequence
from math import ceil
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Dialect,
    Select,
    Text,
    Update,
    any_,
    bindparam,
    cast,
    column,
    func,
    literal_column,
    select,
    table,
    tuple_,
)
from sqlalchemy.dialects.postgresql import JSON, JSONB, REGCLASS, Insert, insert
from sqlalchemy.sql.selectable import SelectBase

from budgetstore.models import DISTRIBUTED
from budgetstore.rules.core.state import Fence
from budgetstore.rules.ledger.facts import Facts, Wanted
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.calls import changes, guards
from budgetstore.storage.calls.lookups import Lookups
from budgetstore.storage.connections import faults
from budgetstore.storage.connections.faults import Fault
from budgetstore.storage.repository import Repository, Stale
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.statements import int_value, text_value
from budgetstore.storage.rows.tables import Record, Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values import ids
from budgetstore.values.text.jsontext import from_json, to_json

_READ = ("account", "wanted", "wait", "own", "lock_token")
_WRITE = ("account", "change", "wanted", "wait", "own")


class PostgresRepository(Repository):
    single_writer = False
    bytes_a_second = 500_000  # of a statement's parameters: a tenth of a small server's speed

    def __init__(self, dialect: Dialect, schema: str | None) -> None:
        super().__init__(dialect, schema)
        self._namespace = '"{}".'.format(schema.replace('"', '""')) if schema else ""
        self.sequence = f"{self._namespace}{self.tables.events.name}_commit_index_seq"
        self._fence_name = dialect.identifier_preparer.format_table(self.tables.fence.clause)
        reader = table("budgetstore_read", schema=schema)
        self._read_name = dialect.identifier_preparer.format_table(reader)
        marker = dialect.identifier_preparer.format_table(table(DISTRIBUTED, schema=schema))
        self.is_distributed = "to_regclass('{}') IS NOT NULL".format(marker.replace("'", "''"))
        self._read, self._write = (
            [self.statement(self._call, function, parameters, many) for many in (False, True)]
            for function, parameters in (("budgetstore_read", _READ), ("budgetstore_write", _WRITE))
        )

    def _call(self, function: str, parameters: Sequence[str], many: bool) -> Select[Any]:
        # Untyped, since casts would be parsed anew in each call.
        arguments: list[ColumnElement[Any]] = [*map(bindparam, parameters)]
        if many:  # a subquery keeps Citus from sending the call to its first account's worker
            arguments[0] = select(cast(arguments[0], Text)).scalar_subquery()
        # Not `func`, which loses the escape of a "%" in the schema's name.
        name = literal_column(f"{self._namespace}{function}", Text)
        return select(name.op("")(tuple_(*arguments)))

    def fence_call(self, wait: float) -> str:
        """A plain read would wait for its lock before a `lock_timeout` beside it took effect."""
        return f"{self._read_name}('', '[]', '{milliseconds(wait)}', 'true', NULL)"

    def fence(self, tx: Transaction) -> Fence:
        if tx.opening_fence is None:
            return super().fence(tx)
        if (found := from_json(tx.opening_fence)[0]) is None:
            raise faults.no_schema()
        return conversions.FENCE.state(self.tables.fence.unpacked(found))

    def read(self, tx: Transaction, wanted: Wanted, fence: Fence | None, *, lock: bool) -> Facts:
        lookups = Lookups(wanted, fence)
        if lock:
            tx.ensure_begun()
            for part in lookups.parts:  # for the row of an account that is new
                part["capability_id"], part["grant_index"] = ids.grant_of(part["account"])
        values = _values(tx, lookups) | {"lock_token": str(ids.new_token()) if lock else None}
        [(state,)] = tx.fetch(self._read[len(lookups.parts) > 1], values)
        facts = self._facts(tx, lookups, from_json(state))
        facts.final = lock
        return facts

    def _facts(self, tx: Transaction, lookups: Lookups, state: Any) -> Facts:
        fence, by_account = state
        if fence:  # distributing adds the column
            tx.choose_repository(distributed="index_floor" in fence)
        return lookups.facts(self.tables, fence, (row for found in by_account for row in found))

    def write(self, tx: Transaction, ledger: Ledger, token: int) -> Stale | None:
        parts = guards.account_guards(ledger, token, stores_check=True)
        for name, record in changes.records(ledger):
            packed = self.tables.budgets.packed(record) if name == "budgets" else record
            guards.append(parts[packed.pop("account")], name, packed)
        change = guards.fence_guard(ledger)
        change.update(token=token, events=len(ledger.entries), parts=[*parts.values()])
        lookups = Lookups(ledger.wanted, ledger.fence)
        values = _values(tx, lookups)
        values["change"] = to_json(change)
        answer = from_json(tx.fetch_write(self._write[len(parts) > 1], values)[0][0])
        if "failure" in answer:
            tx.wrote_nothing()
            return Stale(self._facts(tx, lookups, answer["state"]), answer["failure"])
        shifts = answer["shifts"]
        by_grant = {
            key: tuple(shifts[4 * at : 4 * at + 4])
            for at, (key, part) in enumerate(parts.items())
            if "added" in part
        }
        changes.complete(ledger, answer["indexes"], by_grant)
        return None

    def begin_on_workers(self, tx: Transaction, settings: dict[str, str]) -> None:
        """Extend a transaction that has just begun, with these settings, to any other servers."""

    def set_local(self, tx: Transaction, settings: dict[str, str]) -> None:
        """Change settings until the transaction ends. The values must need no escaping."""
        tx.run(f"SELECT {set_configs(settings)}")

    def special_fault(self, tx: Transaction, sqlstate: str, message: str) -> Fault | None:
        """What an error means, if its SQLSTATE alone does not tell."""
        # The tables were distributed while our function was running. A second attempt will work.
        overtaken = sqlstate == "0A000" and "could not create distributed plan" in message
        return Fault.COLLISION if overtaken else None

    def _last_index(self) -> Select[Any]:
        # With no correlated subquery, which Citus would refuse.
        index = self.tables.events.c.commit_index
        newest = select(index).order_by(index.desc()).limit(literal_column("1")).scalar_subquery()
        return select(func.greatest(newest, self.tables.journal.c.pruned_through))

    def lock_fence(self, tx: Transaction) -> None:
        tx.run(f"LOCK TABLE {self._fence_name} IN ACCESS EXCLUSIVE MODE")

    def share_fence(self, tx: Transaction) -> None:
        """Above READ COMMITTED a plain read could miss a claim. A locking read fails instead."""
        tx.run(f"SELECT 1 FROM {self._fence_name} FOR SHARE")

    def put(
        self,
        tx: Transaction,
        table: Table,
        records: Sequence[Record],
        replacing: tuple[str, ...] | None = None,
    ) -> None:
        given = {"records": to_json([*map(table.packed, records)])}
        tx.fetch(self.statement(self._put_statement, table, replacing), given)

    def _put_statement(self, table: Table, replacing: tuple[str, ...] | None) -> Insert:
        columns = (column(c.name, JSONB if c.name in table.documents else c.type) for c in table.c)
        recordset = func.json_to_recordset(cast(text_value("records"), JSON))
        given = recordset.table_valued(*columns).render_derived("r", with_types=True)
        adding = insert(table.clause).from_select(table.columns, select(given))
        return self._replacing(adding, table, replacing, constraint=f"pk_{table.name}")

    def number(self, tx: Transaction, indexes: Sequence[int], first: int) -> None:
        places = {str(index): place for place, index in enumerate(indexes, first)}
        tx.fetch(self.statement(self._number_statement), {"places": to_json(places)})

    def _number_statement(self) -> Update:
        events, places = self.tables.events, select(cast(text_value("places"), JSONB))
        keys = func.jsonb_object_keys(cast(text_value("places"), JSONB))
        indexes = func.array(select(cast(keys, BigInteger)).scalar_subquery())
        place = places.scalar_subquery().op("->>")(cast(events.c.commit_index, Text))
        chosen = events.clause.update().where(events.c.commit_index == any_(indexes))
        return chosen.values(position=cast(place, BigInteger))

    def continue_above(self, tx: Transaction, index: int) -> None:
        # A sequence ignores rollbacks, so it is only ever moved up.
        sequence = cast(text_value("sequence"), REGCLASS)
        highest = func.greatest(func.nextval(sequence), int_value("index"))
        moving = select(func.setval(sequence, highest))
        tx.connection.execute(moving, {"sequence": self.sequence, "index": index})

    def in_query(self, column: ColumnElement[Any], query: SelectBase) -> ColumnElement[bool]:
        # Unlike a join, ANY is planned as index probes whatever the statistics say.
        return column == any_(func.array(query.scalar_subquery()))

    def texts(self, array: ColumnElement[str]) -> ColumnElement[str]:
        return func.jsonb_array_elements_text(cast(array, JSONB), type_=Text).column_valued()


def _values(tx: Transaction, lookups: Lookups) -> dict[str, str | None]:
    """The arguments that both functions take."""
    return {
        "account": lookups.parts[0]["account"],
        "wanted": to_json(lookups.parts),
        "wait": milliseconds(tx.wait),
        "own": "false" if tx.joined else "true",
    }


def set_configs(settings: dict[str, str]) -> str:
    """SQL that applies the settings. Their values are numbers with units, or on or off."""
    return ", ".join(f"set_config('{name}', '{value}', true)" for name, value in settings.items())


def milliseconds(seconds: float) -> str:
    # To the server, 0 would mean no limit.
    return str(min(max(1, ceil(seconds * 1000)), 2**31 - 1))
