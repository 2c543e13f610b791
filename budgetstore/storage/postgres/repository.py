"""PostgreSQL's statements. A call goes through the functions in `functions/`."""

from collections.abc import Mapping, Sequence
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
from budgetstore.storage.calls import guards, numbering
from budgetstore.storage.calls.lookups import Lookups
from budgetstore.storage.connections import faults
from budgetstore.storage.connections.faults import Fault
from budgetstore.storage.dialect_sql import PostgresSql
from budgetstore.storage.postgres.composites import array_of
from budgetstore.storage.postgres.functions.plain import READ_ARGUMENTS, WRITE_ARGUMENTS
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.statements import int_value, text_value
from budgetstore.storage.rows.tables import Record, Row, Table
from budgetstore.storage.sql_runner import SqlRunner
from budgetstore.values import ids
from budgetstore.values.text.jsontext import from_json, to_json

_NO_FENCE = (None, None, None, None)
# `migrate` distributed the tables, or replaced our function's types, while that function was
# running. A second attempt will work.
_OVERTAKEN = (
    ("0A000", "could not create distributed plan"),
    ("XX000", "cache lookup failed for type"),
)


class PostgresRepository(Repository):
    sql, _greatest = PostgresSql(), func.greatest
    single_writer = False
    # A large statement's timeout allows for its parameters at this rate, which is a very slow one.
    bytes_a_second = 500_000

    def __init__(self, dialect: Dialect, schema: str | None) -> None:
        super().__init__(dialect, schema)
        self._namespace = '"{}".'.format(schema.replace('"', '""')) if schema else ""
        self.sequence = f"{self._namespace}{self.tables.events.name}_commit_index_seq"
        self._read_name, marker = (
            dialect.identifier_preparer.format_table(table(name, schema=schema))
            for name in ("budgetstore_read", DISTRIBUTED)
        )
        self.is_distributed = "to_regclass('{}') IS NOT NULL".format(marker.replace("'", "''"))
        self._read, self._write = (
            [self.statement(self._call, function, parameters, many) for many in (False, True)]
            for function, parameters in (
                ("budgetstore_read", READ_ARGUMENTS),
                ("budgetstore_write", WRITE_ARGUMENTS),
            )
        )

    def _call(self, function: str, parameters: Sequence[str], many: bool) -> Select[Any]:
        # The arguments have no casts, which the server would parse again for each call.
        arguments: list[ColumnElement[Any]] = [*map(bindparam, parameters)]
        if many:  # a subquery keeps Citus from sending the call to its first account's worker
            arguments[0] = select(cast(arguments[0], Text)).scalar_subquery()
        # SQLAlchemy's `func` would lose the escape of a "%" in the schema's name.
        name = literal_column(f"{self._namespace}{function}", Text)
        return select(name.op("")(tuple_(*arguments)))

    def _header(
        self, wait: float, own: bool, accounts: int, events: int, token: int | None, fence: Row
    ) -> str:
        """The `budgetstore_call` that both functions take."""
        fields = self._namespace, milliseconds(wait), own, accounts, events, token, *fence
        return array_of([fields])

    def fence_call(self, wait: float) -> str:
        """SQL that reads the fence through the function, which first sets the lock timeout."""
        header = self._header(wait, True, 0, 0, None, _NO_FENCE)
        # An E'' string means the same whatever the server's `standard_conforming_strings` is.
        escaped = header.replace("\\", "\\\\").replace("'", "''")
        quoted = literal_column(f"E'{escaped}'").compile(dialect=self._dialect)
        return f"{self._read_name}('', {quoted}{', NULL' * (len(READ_ARGUMENTS) - 2)})"

    def fence(self, tx: SqlRunner) -> Fence:
        if tx.opening_fence is None:
            return super().fence(tx)
        if (found := from_json(tx.opening_fence)[0]) is None:
            raise faults.no_schema()
        return conversions.FENCE.state(self.tables.fence.record_from_object(found))

    def read(self, tx: SqlRunner, wanted: Wanted, fence: Fence | None, *, lock: bool) -> Facts:
        lookups, accounts = Lookups(wanted, fence), wanted.accounts
        if lock:
            tx.ensure_begun()
        locks = [(key, *ids.grant_of(key)) for key in accounts if lock]
        seen = None, lookups.known_generation, None, None
        header = self._header(tx.wait, not tx.joined, len(accounts), 0, ids.new_token(), seen)
        arguments = _arguments(accounts, header, {"locks": locks, **lookups.items})
        [(answer,)] = tx.fetch(self._read[len(accounts) > 1], arguments)
        fence_row, rows = from_json(answer)
        if fence_row:  # only a cluster's fence has this column
            tx.choose_repository(distributed="index_floor" in fence_row)
        facts = lookups.facts(self.tables, fence_row, rows or ())
        facts.final = lock
        return facts

    def write(self, tx: SqlRunner, ledger: Ledger, token: int) -> str | None:
        accounts, events = ledger.wanted.accounts, ledger.events.values()
        items = guards.guarded_items(ledger, token) | numbering.numbered_items(ledger)
        nth_grant = {item[0]: n for n, item in enumerate(items["grants"])}
        # The function fills in each event's indexes and usage, and needs two more fields for that.
        for event, row in zip(events, items["events"], strict=True):
            event_id, ends_with = row[numbering.EVENT_ID], None
            if type(event_id) is ids.Provisional:
                row[numbering.EVENT_ID], ends_with = event_id.stem, event_id.place
            row += ends_with, event.grant and nth_grant[event.grant.account]
        seen = guards.fence_item(ledger)
        header = self._header(tx.wait, not tx.joined, len(accounts), len(events), token, seen)
        arguments = _arguments(accounts, header, items)
        answer = from_json(tx.fetch_write(self._write[len(accounts) > 1], arguments)[0][0])
        if isinstance(answer, str):  # why it wrote nothing
            tx.in_doubt = False
            return answer
        if events:
            indexes, figures = answer[: len(events)], answer[len(events) :]
            shifts = {key: tuple(figures[4 * n : 4 * n + 4]) for key, n in nth_grant.items()}
            numbering.fill_in(ledger, indexes, shifts)
        return None

    def begin_on_workers(self, tx: SqlRunner, settings: dict[str, str]) -> None:
        """Extend a transaction that has just begun, with these settings, to any other servers."""

    def set_local(self, tx: SqlRunner, settings: dict[str, str]) -> None:
        """Change settings until the transaction ends. The values must need no escaping."""
        tx.run(f"SELECT {set_configs(settings)}")

    def special_fault(self, tx: SqlRunner, sqlstate: str, message: str) -> Fault | None:
        """What an error means, if its SQLSTATE alone does not tell."""
        is_overtaken = any(sqlstate == state and words in message for state, words in _OVERTAKEN)
        return Fault.COLLISION if is_overtaken else None

    def lock_fence(self, tx: SqlRunner) -> None:
        tx.run(f"LOCK TABLE {self.names['fence']} IN ACCESS EXCLUSIVE MODE")

    def share_fence(self, tx: SqlRunner) -> None:
        """Lock the fence's row, which fails if `claim` has changed it since our snapshot began."""
        tx.run(f"SELECT 1 FROM {self.names['fence']} FOR SHARE")

    def put(self, tx: SqlRunner, table: Table, records: Sequence[Record], *only: str) -> None:
        if records:
            given = {"records": to_json([*map(table.as_object, records)])}
            tx.fetch(self.statement(self._put_statement, table, only), given)

    def _put_statement(self, table: Table, only: Sequence[str]) -> Insert:
        columns = (column(c.name, JSONB if c.name in table.documents else c.type) for c in table.c)
        recordset = func.json_to_recordset(cast(text_value("records"), JSON))
        given = recordset.table_valued(*columns).render_derived("r", with_types=True)
        adding = insert(table.clause).from_select(table.columns, select(given))
        return self._replacing(adding, table, only, constraint=f"pk_{table.name}")

    def number(self, tx: SqlRunner, indexes: Sequence[int], first: int) -> None:
        places = {str(index): place for place, index in enumerate(indexes, first)}
        tx.fetch(self.statement(self._number_statement), {"places": to_json(places)})

    def _number_statement(self) -> Update:
        events, places = self.tables.events, select(cast(text_value("places"), JSONB))
        keys = func.jsonb_object_keys(cast(text_value("places"), JSONB))
        indexes = func.array(select(cast(keys, BigInteger)).scalar_subquery())
        place = places.scalar_subquery().op("->>")(cast(events.c.commit_index, Text))
        chosen = events.clause.update().where(events.c.commit_index == any_(indexes))
        return chosen.values(position=cast(place, BigInteger))

    def continue_above(self, tx: SqlRunner, index: int) -> None:
        # A rollback does not undo `setval`, so never lower the sequence.
        sequence = cast(text_value("sequence"), REGCLASS)
        highest = func.greatest(func.nextval(sequence), int_value("index"))
        moving = select(func.setval(sequence, highest))
        tx.connection.execute(moving, {"sequence": self.sequence, "index": index})

    def in_query(self, column: ColumnElement[Any], query: SelectBase) -> ColumnElement[bool]:
        # Unlike a join, ANY is planned as index probes whatever the statistics say.
        return column == any_(func.array(query.scalar_subquery()))

    def texts(self, array: ColumnElement[str]) -> ColumnElement[str]:
        return func.jsonb_array_elements_text(cast(array, JSONB), type_=Text).column_valued()


def _arguments(
    accounts: Sequence[str], header: str, lists: Mapping[str, Sequence[Row]]
) -> dict[str, str | None]:
    arguments: dict[str, str | None] = {"first_account": accounts[0], "header_text": header}
    for name, items in lists.items():
        arguments[name] = array_of(items) if items else None
    return arguments


def set_configs(settings: dict[str, str]) -> str:
    """SQL that applies the settings. Their values are numbers with units, or on or off."""
    return ", ".join(f"set_config('{name}', '{value}', true)" for name, value in settings.items())


def milliseconds(seconds: float) -> str:
    # At least 1, because PostgreSQL takes a timeout of 0 to mean no limit.
    return str(min(max(1, ceil(seconds * 1000)), 2**31 - 1))
