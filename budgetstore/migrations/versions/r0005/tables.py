"""The tables that revision 0005 rewrites, as they are after it (`new`) and before it."""

from typing import Any

import sqlalchemy as sa

from budgetstore.migrations.versions.toolkit.ddl import JSON, ROWID, TEXT

INT = sa.BigInteger()


def tables(schema: str | None, *, new: bool) -> dict[str, sa.Table]:
    metadata = sa.MetaData(
        schema=schema,
        naming_convention={
            "pk": "pk_%(table_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        },
    )
    made: dict[str, sa.Table] = {}
    for name, rowid, items in (
        ("holds", True, _holds(new)),
        ("events", True, _events(new)),
        ("budgets", True, _budgets(new)),
        ("counters", False, _counters(new)),
        ("checkpoints", False, _checkpoints(new)),
        ("pruned_ids", False, _pruned_ids(new)),
    ):
        made[name] = sa.Table(f"budgetstore_{name}", metadata, *items, sqlite_with_rowid=rowid)
    made["counters"].append_constraint(
        sa.ForeignKeyConstraint(["budget_id"], [made["budgets"].c.budget_id])
    )
    return made


def _required(type_: Any, names: str, default: Any = None) -> list[Any]:
    return [sa.Column(n, type_, nullable=False, server_default=default) for n in names.split()]


def _optional(type_: Any, names: str) -> list[Any]:
    return [sa.Column(name, type_) for name in names.split()]


def _index(name: str, columns: str, where: str, unique: bool = False) -> sa.Index:
    only: dict[str, Any] = dict.fromkeys(("sqlite_where", "postgresql_where"), sa.text(where))
    return sa.Index(f"ix_budgetstore_{name}", *columns.split(), unique=unique, **only)


def _shared_by_holds_and_events(table: str, new: bool) -> list[Any]:
    both = [
        *_optional(TEXT, "capability_id root budget"),
        *_optional(INT, "grant_index"),
        *_optional(JSON if new else INT, "realized unaccounted"),
        sa.PrimaryKeyConstraint("commit_index"),
        _index(f"{table}_grant", "capability_id commit_index", "capability_id IS NOT NULL"),
        _index(f"{table}_tree", "root commit_index", "root IS NOT NULL"),
    ]
    if new:
        return [
            *both,
            *_required(TEXT, "account"),
            *_required(INT, "lanes"),
            *_optional(JSON, "owed tags caps authority"),
        ]
    return [
        *both,
        *_optional(INT, "max_invocations max_total_cost"),
        *_required(TEXT, "authority_id lease_id"),
        *_required(INT, "epoch"),
        *_optional(sa.Text, "amounts"),
    ]


def _holds(new: bool) -> list[Any]:
    both = [
        *_required(ROWID, "commit_index"),
        *_required(TEXT, "hold_id request_id disposition"),
        *_required(INT, "admitted_at attempts"),
        *_required(sa.Boolean, "captured reaped"),
        *_optional(TEXT, "slot"),
        *_optional(INT, "reserved_until closed_at"),
        *_optional(JSON if new else sa.Text, "also_under"),
        *_optional(JSON if new else INT, "held"),
        *_shared_by_holds_and_events("holds", new),
        sa.UniqueConstraint("hold_id"),
        _index("holds_disposition", "disposition commit_index", "disposition <> 'reconciled'"),
        _index(
            "holds_expiry",
            "reserved_until commit_index",
            "closed_at IS NULL AND reserved_until IS NOT NULL",
        ),
        _index("holds_also", "admitted_at", "also_under IS NOT NULL"),
    ]
    if new:
        return [*both, *_required(INT, "version")]
    return [
        *both,
        *_required(TEXT, "invocation_state monetary_state"),
        sa.CheckConstraint("held >= 0 AND realized >= 0 AND unaccounted >= 0", name="amounts"),
    ]


def _events(new: bool) -> list[Any]:
    both = [
        *_required(ROWID, "commit_index"),
        *(_optional if new else _required)(TEXT, "event_id"),
        *_required(TEXT, "kind"),
        *_required(INT, "token recorded_at"),
        *_required(sa.Boolean, "allowed"),
        *_optional(TEXT, "hold_id"),
        *_optional(INT, "invocation_count_after exposed_after realized_after position"),
        *_optional(JSON if new else sa.Text, "details"),
        *_optional(JSON if new else INT, "exposure"),
        *_shared_by_holds_and_events("events", new),
        _index("events_refused", "allowed commit_index", "NOT allowed"),
        _index(
            "events_kind", "kind commit_index", "kind NOT IN ('authorize', 'capture', 'reconcile')"
        ),
        _index("events_position", "position", "position IS NOT NULL"),
    ]
    if new:
        return [
            *both,
            *_optional(INT, "owed_after hold_index"),
            _index("events_id", "event_id", "event_id IS NOT NULL", unique=True),
            _index("events_named", "hold_id", "hold_id IS NOT NULL AND hold_index IS NULL"),
            _index("events_usual", "hold_index", "hold_index IS NOT NULL"),
        ]
    return [
        *both,
        sa.UniqueConstraint("event_id"),
        _index("events_hold", "hold_id", "event_id NOT BETWEEN hold_id || ':' AND hold_id || ';'"),
        *_optional(INT, "max_cost_per_invocation"),
        *_required(TEXT, "invocation_state_before invocation_state_after"),
        *_required(TEXT, "monetary_state_before monetary_state_after"),
    ]


def _budgets(new: bool) -> list[Any]:
    both = [
        *_required(TEXT, "budget_id name path"),
        *_optional(TEXT, "parent_id"),
        *_required(sa.Text, "made_with limits"),
        *_optional(INT, "deadline"),
        *_required(sa.Boolean, "cancelled"),
        sa.PrimaryKeyConstraint("budget_id"),
        sa.UniqueConstraint("parent_id", "name"),
    ]
    return [*both, *_required(TEXT, "account"), *_required(INT, "version")] if new else both


def _counters(new: bool) -> list[Any]:
    key = ("budget_id", "resource", "ends_at", "starts_at")
    both = [
        *_required(TEXT, "budget_id resource"),
        *_required(INT, "ends_at starts_at consumed reserved unaccounted"),
        *_required(TEXT, "per", "lifetime"),
        *_optional(INT, "window_limit last_admitted_at"),
        *_required(INT, "top_up", sa.text("0")),
        *_required(TEXT, "alerted", ""),
    ]
    if new:
        return [*both, *_account_and_owed(), sa.PrimaryKeyConstraint(*key, "per")]
    amounts = "consumed >= 0 AND reserved >= 0 AND unaccounted >= 0"
    return [*both, sa.PrimaryKeyConstraint(*key), sa.CheckConstraint(amounts, name="amounts")]


def _checkpoints(new: bool) -> list[Any]:
    return [
        *_required(TEXT, "scope resource"),
        *_required(INT, "ends_at starts_at consumed unaccounted last_admitted_at"),
        *(_account_and_owed() if new else ()),
        sa.PrimaryKeyConstraint("scope", "resource", "ends_at", "starts_at"),
    ]


def _account_and_owed() -> list[Any]:
    return [*_required(TEXT, "account"), *_required(INT, "owed", sa.text("0"))]


def _pruned_ids(new: bool) -> list[Any]:
    columns = _required(TEXT, "digest account" if new else "digest")
    return [*columns, sa.PrimaryKeyConstraint("digest")]
