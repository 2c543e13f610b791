"""Distributes the tables over a Citus cluster. This is a step of its own, and not a revision.

A table with an `account` column is sharded by that column. Every node has a copy of the others.
"""

from alembic.operations import Operations
from sqlalchemy import Connection, inspect, text

from budgetstore.errors import SchemaError
from budgetstore.migrations.functions import all_scripts
from budgetstore.migrations.steps import operations_on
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
_ON_EVERY_NODE = [
    *(table.name for table in _MODELS if "account" not in table.columns),
    EARLY_PRUNED_IDS,
]
_ACCOUNTS, _FENCE = "budgetstore_accounts", "budgetstore_fence"


def distribute(connection: Connection, schema: str) -> None:
    """The caller holds the migration lock, and the schema is current. Calls wait for the commit.

    The schema must be named, since workers lack the caller's search path.
    """
    op = operations_on(connection)
    # Citus needs this to change both sharded and copied tables in one transaction.
    execute(op, "SET LOCAL citus.multi_shard_modify_mode = 'sequential'")
    lock_fence(op, schema)
    # Every call already waits for the fence, so a long wait for other locks blocks no one new.
    execute(op, "SET LOCAL lock_timeout = '1min'")
    foreign_keys = prepare_tables(op, schema)
    _distribute_tables(op, schema)
    for each in foreign_keys:
        execute(op, each)
    distribute_entry_points(op, schema)
    refresh_shard_copies(op, schema)


def require_citus(connection: Connection) -> None:
    installed = "SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')"
    if connection.dialect.name != "postgresql" or not connection.scalar(text(installed)):
        raise SchemaError(
            "only a PostgreSQL database with the Citus extension can be distributed; "
            "run CREATE EXTENSION citus in it, add its workers, and connect to its coordinator"
        )


def prepare_tables(op: Operations, schema: str) -> list[str]:
    """Give the tables a cluster's keys, columns and functions. None of this needs Citus.

    Returns the statements that put back the foreign keys, which are dropped meanwhile.
    """
    foreign_keys = _add_account_to_keys(op, schema)
    fence, events = qualified(_FENCE, schema), qualified("budgetstore_events", schema)
    sequence = f"{events}_commit_index_seq"
    early = qualified(EARLY_PRUNED_IDS, schema)
    for sql in (
        f"ALTER TABLE {qualified(_ACCOUNTS, schema)} ADD last_index bigint, ADD shared boolean",
        f"ALTER TABLE {fence} ADD index_floor bigint",
        f"CREATE INDEX {DISTRIBUTED} ON {fence} (index_floor)",
        # A new generation makes running stores read the fence again, and so notice the cluster.
        f"""UPDATE {fence} SET generation = generation + 1, index_floor = greatest(
            (SELECT max(commit_index) FROM {events}),
            (SELECT pruned_through FROM {qualified("budgetstore_journal", schema)}))""",
        # From now on the sequence holds a time, as `budgetstore_draw_indexes` describes.
        f"ALTER SEQUENCE {sequence} RESTART",
        f"DROP TABLE IF EXISTS {early}",
        f'CREATE TABLE {early} (digest text COLLATE "C" PRIMARY KEY)',
        f"""INSERT INTO {early}
            SELECT digest FROM {qualified("budgetstore_pruned_ids", schema)} WHERE account = ''""",
    ):
        execute(op, sql)
    rights.grant_like(op, schema, EARLY_PRUNED_IDS, "budgetstore_pruned_ids")
    rights.let_writers_set(op, schema, sequence)
    # Older revisions' functions are dropped, because their plain form cannot run on a cluster.
    install_functions(op, schema, *all_scripts())
    execute(op, f"SELECT {qualified('budgetstore_mark_shared', schema)}()")
    return foreign_keys


def _add_account_to_keys(op: Operations, schema: str) -> list[str]:
    """Citus needs `account` in every unique key. It goes last, so each index serves as before."""
    inspector, add_foreign_keys = inspect(op.get_bind()), []

    def with_account(columns: list[str]) -> str:
        return ", ".join(map(identifier, dict.fromkeys([*columns, "account"])))

    for name in reversed(_BY_ACCOUNT):
        alter = f"ALTER TABLE {qualified(name, schema)}"
        for foreign_key in inspector.get_foreign_keys(name, schema):
            constraint = identifier(str(foreign_key["name"]))
            if foreign_key["referred_table"] in _BY_ACCOUNT:
                execute(op, f"{alter} DROP CONSTRAINT {constraint}")
                add_foreign_keys.append(
                    f"{alter} ADD CONSTRAINT {constraint} "
                    f"FOREIGN KEY ({with_account(foreign_key['constrained_columns'])}) "
                    f"REFERENCES {qualified(foreign_key['referred_table'], schema)} "
                    f"({with_account(foreign_key['referred_columns'])})"
                )
        primary = inspector.get_pk_constraint(name, schema)
        keys = [(primary["name"], "PRIMARY KEY", primary["constrained_columns"])]
        for unique in inspector.get_unique_constraints(name, schema):
            keys.append((unique["name"], "UNIQUE", unique["column_names"]))
        for key, kind, columns in keys:
            constraint = identifier(str(key))
            if columns == ["hold_id"]:
                execute(op, f"{alter} DROP CONSTRAINT {constraint}")
                _make_id_unique(op, schema, name, "hold_id")
            elif "account" not in columns:
                adding = f"ADD CONSTRAINT {constraint} {kind} ({with_account(columns)})"
                execute(op, f"{alter} DROP CONSTRAINT {constraint}, {adding}")
    execute(op, f"DROP INDEX {qualified('ix_budgetstore_events_id', schema)}")
    _make_id_unique(op, schema, "budgetstore_events", "event_id")
    return add_foreign_keys


def _make_id_unique(op: Operations, schema: str, table: str, key: str) -> None:
    """An id and its account could be too long for one index entry, so index the id's digest."""
    on, digest, only = qualified(table, schema), f"decode(md5({key}), 'hex')", f"{key} IS NOT NULL"
    execute(op, f"CREATE INDEX ix_{table}_{key} ON {on} ({key}) WHERE {only}")
    execute(op, f"CREATE UNIQUE INDEX uq_{table}_{key} ON {on} ({digest}, account) WHERE {only}")


def _distribute_tables(op: Operations, schema: str) -> None:
    def as_literal(table: str) -> str:
        return literal(qualified(table, schema))

    for table in _ON_EVERY_NODE:
        execute(op, f"SELECT create_reference_table({as_literal(table)})")
    for table in sorted(_BY_ACCOUNT, key=lambda name: name != _ACCOUNTS):
        # The tables get their own colocation group, so the application's shards move separately.
        group = "'none'" if table == _ACCOUNTS else as_literal(_ACCOUNTS)
        arguments = f"{as_literal(table)}, 'account', colocate_with => {group}"
        execute(op, f"SELECT create_distributed_table({arguments})")
    for table in (*_BY_ACCOUNT, *_ON_EVERY_NODE):
        execute(op, f"SELECT truncate_local_data_after_distributing_table({as_literal(table)})")
