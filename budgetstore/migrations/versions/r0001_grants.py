"""Grants: the fence, accounts, holds and the journal of events."""

from functools import partial

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import (
    ROWID,
    TEXT,
    create_partial_index,
    execute,
    lock_fence,
    refuse_to_lose,
)
from budgetstore.migrations.versions.toolkit.sql import qualified

revision = "0001"
down_revision = None


def upgrade(op: Operations, schema: str | None) -> None:
    _create_fence(op, schema)
    _create_accounts(op, schema)
    _create_holds(op, schema)
    _create_events(op, schema)


def downgrade(op: Operations, schema: str | None) -> None:
    lock_fence(op, schema)
    refuse_to_lose(op, schema, "the usage of grants", "budgetstore_accounts")
    refuse_to_lose(op, schema, "holds", "budgetstore_holds")
    refuse_to_lose(op, schema, "the journal", "budgetstore_events")
    refuse_to_lose(op, schema, "an owner's claim", "budgetstore_fence", "owner_id IS NOT NULL")
    for table in ("events", "holds", "accounts", "fence"):
        op.drop_table(f"budgetstore_{table}", schema=schema)


def _create_fence(op: Operations, schema: str | None) -> None:
    op.create_table(
        "budgetstore_fence",
        sa.Column("id", ROWID, nullable=False, autoincrement=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("oldest_writer", sa.BigInteger, nullable=False),
        sa.Column("generation", sa.BigInteger, nullable=False),
        sa.Column("owner_id", TEXT),
        sa.Column("lease_id", TEXT),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("adoptable_through", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_budgetstore_fence")),
        sa.CheckConstraint("id = 1", name=op.f("ck_budgetstore_fence_one_row")),
        schema=schema,
    )
    execute(
        op,
        f"INSERT INTO {qualified('budgetstore_fence', schema)} "
        "(id, revision, oldest_writer, generation, epoch, adoptable_through) "
        "VALUES (1, 1, 1, 0, 1, 0)",
    )


def _create_accounts(op: Operations, schema: str | None) -> None:
    op.create_table(
        "budgetstore_accounts",
        sa.Column("account", TEXT, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("capability_id", TEXT),
        sa.Column("grant_index", sa.BigInteger),
        sa.Column("invocation_count", sa.BigInteger),
        sa.Column("exposed", sa.BigInteger),
        sa.Column("realized", sa.BigInteger),
        sa.PrimaryKeyConstraint("account", name=op.f("pk_budgetstore_accounts")),
        sa.CheckConstraint(
            "invocation_count >= 0 AND exposed >= 0 AND realized >= 0",
            name=op.f("ck_budgetstore_accounts_amounts"),
        ),
        schema=schema,
        sqlite_with_rowid=False,
    )
    op.create_index(
        "ix_budgetstore_accounts_grant",
        "budgetstore_accounts",
        ["capability_id", "grant_index"],
        schema=schema,
    )


def _create_holds(op: Operations, schema: str | None) -> None:
    op.create_table(
        "budgetstore_holds",
        sa.Column("commit_index", ROWID, nullable=False, autoincrement=False),
        sa.Column("hold_id", TEXT, nullable=False),
        sa.Column("request_id", TEXT, nullable=False),
        sa.Column("capability_id", TEXT),
        sa.Column("grant_index", sa.BigInteger),
        sa.Column("max_invocations", sa.BigInteger),
        sa.Column("max_total_cost", sa.BigInteger),
        sa.Column("authority_id", TEXT, nullable=False),
        sa.Column("lease_id", TEXT, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("admitted_at", sa.BigInteger, nullable=False),
        sa.Column("attempts", sa.BigInteger, nullable=False),
        sa.Column("disposition", TEXT, nullable=False),
        sa.Column("captured", sa.Boolean, nullable=False),
        sa.Column("reaped", sa.Boolean, nullable=False),
        sa.Column("slot", TEXT),
        sa.Column("invocation_state", TEXT, nullable=False),
        sa.Column("monetary_state", TEXT, nullable=False),
        sa.Column("held", sa.BigInteger),
        sa.Column("realized", sa.BigInteger),
        sa.Column("unaccounted", sa.BigInteger),
        sa.Column("reserved_until", sa.BigInteger),
        sa.Column("closed_at", sa.BigInteger),
        sa.PrimaryKeyConstraint("commit_index", name=op.f("pk_budgetstore_holds")),
        sa.UniqueConstraint("hold_id", name=op.f("uq_budgetstore_holds_hold_id")),
        sa.CheckConstraint(
            "held >= 0 AND realized >= 0 AND unaccounted >= 0",
            name=op.f("ck_budgetstore_holds_amounts"),
        ),
        schema=schema,
    )
    index = partial(create_partial_index, op, schema, "budgetstore_holds")
    index("disposition", "disposition", "commit_index", where="disposition <> 'reconciled'")
    index(
        "expiry",
        "reserved_until",
        "commit_index",
        where="closed_at IS NULL AND reserved_until IS NOT NULL",
    )
    index("grant", "capability_id", "commit_index", where="capability_id IS NOT NULL")


def _create_events(op: Operations, schema: str | None) -> None:
    op.create_table(
        "budgetstore_events",
        sa.Column("commit_index", ROWID, nullable=False, autoincrement=True),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("token", sa.BigInteger, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("allowed", sa.Boolean, nullable=False),
        sa.Column("recorded_at", sa.BigInteger, nullable=False),
        sa.Column("hold_id", TEXT),
        sa.Column("capability_id", TEXT),
        sa.Column("grant_index", sa.BigInteger),
        sa.Column("max_invocations", sa.BigInteger),
        sa.Column("max_cost_per_invocation", sa.BigInteger),
        sa.Column("max_total_cost", sa.BigInteger),
        sa.Column("exposure", sa.BigInteger),
        sa.Column("realized", sa.BigInteger),
        sa.Column("unaccounted", sa.BigInteger),
        sa.Column("invocation_count_after", sa.BigInteger),
        sa.Column("exposed_after", sa.BigInteger),
        sa.Column("realized_after", sa.BigInteger),
        sa.Column("invocation_state_before", TEXT, nullable=False),
        sa.Column("invocation_state_after", TEXT, nullable=False),
        sa.Column("monetary_state_before", TEXT, nullable=False),
        sa.Column("monetary_state_after", TEXT, nullable=False),
        sa.Column("authority_id", TEXT, nullable=False),
        sa.Column("lease_id", TEXT, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("details", sa.Text),
        sa.PrimaryKeyConstraint("commit_index", name=op.f("pk_budgetstore_events")),
        sa.UniqueConstraint("event_id", name=op.f("uq_budgetstore_events_event_id")),
        schema=schema,
    )
    index = partial(create_partial_index, op, schema, "budgetstore_events")
    index("hold", "hold_id", where="event_id NOT BETWEEN hold_id || ':' AND hold_id || ';'")
    index("refused", "allowed", "commit_index", where="NOT allowed")
    index("kind", "kind", "commit_index", where="kind NOT IN ('authorize', 'capture', 'reconcile')")
    index("grant", "capability_id", "commit_index", where="capability_id IS NOT NULL")
