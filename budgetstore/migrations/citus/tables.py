"""Distributing the tables: those with an `account` by it, and a copy of the rest on every node."""

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Connection, inspect, text

from budgetstore.errors import SchemaError
from budgetstore.migrations.functions import newest_scripts
from budgetstore.migrations.versions.toolkit import rights
from budgetstore.migrations.versions.toolkit.ddl import execute, lock_fence
from budgetstore.migrations.versions.toolkit.functions import (
    distribute_entry_points,
    install_functions,
    refresh_shard_copies,
)
from budgetstore.migrations.versions.toolkit.sql import identifier, literal, qualified
from budgetstore.models import DISTRIBUTED, EARLY_PRUNED_IDS, Base

_MODELS = Base.metadata.sorted_tables
_BY_ACCOUNT = [table.name for table in _MODELS if "account" in table.columns]
_EVERYWHERE = [table.name for table in _MODELS if "account" not in table.columns]
_ACCOUNTS, _FENCE = "budgetstore_accounts", "budgetstore_fence"


def is_distributed(connection: Connection, schema: str | None) -> bool:
    if connection.dialect.name != "postgresql":
        return False
    query = text("SELECT to_regclass(:marker) IS NOT NULL")
    return bool(connection.scalar(query, {"marker": qualified(DISTRIBUTED, schema)}))


def distribute(connection: Connection, schema: str | None) -> None:
    """For a schema at the head, under the migration lock. Calls wait until the caller commits."""
    op = Operations(MigrationContext.configure(connection))
    # Citus allows DDL on both kinds of table in one transaction only over one connection a node.
    execute(op, "SET LOCAL citus.multi_shard_modify_mode = 'sequential'")
    lock_fence(op, schema)
    execute(op, "SET LOCAL lock_timeout = '1min'")  # calls no longer queue behind it
    home = home_of(connection, schema)
    foreign_keys = reshape(op, home)
    _spread(op, home)
    for each in foreign_keys:
        execute(op, each)
    distribute_entry_points(op, home)
    refresh_shard_copies(op, home)


def adopt_new_shards(connection: Connection, schema: str | None) -> None:
    """Splitting a shard makes new ones, whose writes are slower until this has run."""
    refresh_shard_copies(Operations(MigrationContext.configure(connection)), schema)


def require_citus(connection: Connection) -> None:
    installed = "SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')"
    if connection.dialect.name != "postgresql" or not connection.scalar(text(installed)):
        raise SchemaError(
            "only a PostgreSQL database with the Citus extension can be distributed; "
            "run CREATE EXTENSION citus in it, add its workers, and connect to its coordinator"
        )


def home_of(connection: Connection, schema: str | None) -> str:
    query = text(
        "SELECT nspname FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace "
        "WHERE pg_class.oid = CAST(CAST(:fence AS text) AS regclass)"
    )
    return str(connection.scalar(query, {"fence": qualified(_FENCE, schema)}))


def reshape(op: Operations, schema: str) -> list[str]:
    """All that needs no Citus. Gives the statements that put the foreign keys back."""
    foreign_keys = _widen_keys(op, schema)
    fence, events = qualified(_FENCE, schema), qualified("budgetstore_events", schema)
    sequence = f"{events}_commit_index_seq"
    early = qualified(EARLY_PRUNED_IDS, schema)
    for sql in (
        f"ALTER TABLE {qualified(_ACCOUNTS, schema)} ADD last_index bigint, ADD shared boolean",
        f"ALTER TABLE {fence} ADD index_floor bigint",
        f"CREATE INDEX {DISTRIBUTED} ON {fence} (index_floor)",
        f"""UPDATE {fence} SET generation = generation + 1, index_floor = greatest(
            (SELECT max(commit_index) FROM {events}),
            (SELECT pruned_through FROM {qualified("budgetstore_journal", schema)}))""",
        f"ALTER SEQUENCE {sequence} RESTART",
        f"DROP TABLE IF EXISTS {early}",
        f'CREATE TABLE {early} (digest text COLLATE "C" PRIMARY KEY)',
        f"""INSERT INTO {early}
            SELECT digest FROM {qualified("budgetstore_pruned_ids", schema)} WHERE account = ''""",
    ):
        execute(op, sql)
    rights.grant_like(op, schema, EARLY_PRUNED_IDS, "budgetstore_pruned_ids")
    rights.let_writers_set(op, schema, sequence)
    install_functions(op, schema, newest_scripts())
    execute(op, f"SELECT {qualified('budgetstore_mark_shared', schema)}()")
    return foreign_keys


def _widen_keys(op: Operations, schema: str) -> list[str]:
    """Citus needs `account` in every key. At the end, it leaves each index as useful as it was."""
    inspector, restoring = inspect(op.get_bind()), []

    def widened(columns: list[str]) -> str:
        return ", ".join(map(identifier, dict.fromkeys([*columns, "account"])))

    for name in reversed(_BY_ACCOUNT):
        alter = f"ALTER TABLE {qualified(name, schema)}"
        for link in inspector.get_foreign_keys(name, schema):
            called = identifier(str(link["name"]))
            if link["referred_table"] in _BY_ACCOUNT:
                execute(op, f"{alter} DROP CONSTRAINT {called}")
                restoring.append(
                    f"{alter} ADD CONSTRAINT {called} "
                    f"FOREIGN KEY ({widened(link['constrained_columns'])}) "
                    f"REFERENCES {qualified(link['referred_table'], schema)} "
                    f"({widened(link['referred_columns'])})"
                )
        primary = inspector.get_pk_constraint(name, schema)
        keys = [(primary["name"], "PRIMARY KEY", primary["constrained_columns"])]
        for unique in inspector.get_unique_constraints(name, schema):
            keys.append((unique["name"], "UNIQUE", unique["column_names"]))
        for key, kind, columns in keys:
            called = identifier(str(key))
            if columns == ["hold_id"]:
                execute(op, f"{alter} DROP CONSTRAINT {called}")
                _index_long_key(op, schema, name, "hold_id")
            elif "account" not in columns:
                adding = f"ADD CONSTRAINT {called} {kind} ({widened(columns)})"
                execute(op, f"{alter} DROP CONSTRAINT {called}, {adding}")
    execute(op, f"DROP INDEX {qualified('ix_budgetstore_events_id', schema)}")
    _index_long_key(op, schema, "budgetstore_events", "event_id")
    return restoring


def _index_long_key(op: Operations, schema: str, table: str, key: str) -> None:
    """With an account, an id could be too long for an index entry. So its digest is unique."""
    on, digest, only = qualified(table, schema), f"decode(md5({key}), 'hex')", f"{key} IS NOT NULL"
    execute(op, f"CREATE INDEX ix_{table}_{key} ON {on} ({key}) WHERE {only}")
    execute(op, f"CREATE UNIQUE INDEX uq_{table}_{key} ON {on} ({digest}, account) WHERE {only}")


def _spread(op: Operations, schema: str) -> None:
    def named(table: str) -> str:
        return literal(qualified(table, schema))

    everywhere = [*_EVERYWHERE, EARLY_PRUNED_IDS]
    for table in everywhere:
        execute(op, f"SELECT create_reference_table({named(table)})")
    for table in sorted(_BY_ACCOUNT, key=lambda name: name != _ACCOUNTS):
        # A group of their own, so that moving our shards does not move the application's.
        group = "'none'" if table == _ACCOUNTS else named(_ACCOUNTS)
        execute(
            op,
            f"SELECT create_distributed_table({named(table)}, 'account', colocate_with => {group})",
        )
    for table in (*_BY_ACCOUNT, *everywhere):
        execute(op, f"SELECT truncate_local_data_after_distributing_table({named(table)})")
