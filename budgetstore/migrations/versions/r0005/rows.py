"""An account on every row, amounts as JSON that SQL can sum, and narrower holds and events."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.r0005.reshaping import rewrite_table
from budgetstore.migrations.versions.r0005.tables import tables
from budgetstore.migrations.versions.toolkit.ddl import (
    drop_columns,
    execute,
    on_postgresql,
    refuse_to_lose,
)
from budgetstore.migrations.versions.toolkit.sql import literal, qualified

Values = dict[str, str]  # for each column, the SQL expression that computes it from the old row

# A state is stored as one digit, its index in these tuples: "captured" is 3.
_INVOCATION = ("absent", "authorized", "denied", "captured", "reversed")
_MONETARY = ("none", "exposed", "released", "reversed", "reconciled")
_LANES = {
    "holds": {"invocation_state": _INVOCATION, "monetary_state": _MONETARY},
    "events": {
        "invocation_state_before": _INVOCATION,
        "monetary_state_before": _MONETARY,
        "invocation_state_after": _INVOCATION,
        "monetary_state_after": _MONETARY,
    },
}
_HELD = {"holds": "held", "events": "exposure"}
_CAPS = {
    "holds": ("max_invocations", "NULL", "max_total_cost"),
    "events": ("max_invocations", "max_cost_per_invocation", "max_total_cost"),
}
_DEFAULT_AUTHORITY = {"authority_id": "'budgetstore'", "lease_id": "'single-node'", "epoch": "1"}
_FULL_EVENT_ID = """coalesce(event_id, hold_id || ':'
    || CASE kind WHEN 'capture' THEN 'capture-invocation:' || hold_index
        WHEN 'consume' THEN 'authorize' ELSE kind END)"""
_OLD_PERIODS = "'lifetime', 'hour', 'day', 'week', 'month', 'year'"
_OLD_KINDS = """'authorize', 'consume', 'capture', 'release', 'reverse', 'cancel_before_dispatch',
    'reconcile', 'grow', 'mark_reserved', 'correction', 'budget_created', 'limits_set', 'top_up',
    'threshold', 'budget_cancelled'"""


def upgrade(op: Operations, schema: str | None) -> None:
    sql = _PostgresqlJson() if on_postgresql(op) else _SqliteJson()
    op.add_column("budgetstore_accounts", sa.Column("owed", sa.BigInteger), schema=schema)
    accounts = qualified("budgetstore_accounts", schema)
    execute(op, f"UPDATE {accounts} SET owed = 0 WHERE invocation_count IS NOT NULL")

    account_of = f"SELECT b.account FROM {qualified('budgetstore_budgets', schema)} AS b WHERE"
    old, new = tables(schema, new=False), tables(schema, new=True)
    for name, values in {
        "holds": _new_values(sql, "holds")
        | {"also_under": sql.parsed("also_under"), "version": sql.random},
        "events": _new_values(sql, "events")
        | {
            "details": sql.parsed("details"),
            "owed_after": "CASE WHEN invocation_count_after IS NOT NULL THEN 0 END",
        },
        "budgets": {"account": f"'tree:' || {_escaped(sql.root)}", "version": sql.random},
        "counters": {"account": f"({account_of} b.budget_id = budgetstore_counters.budget_id)"},
        "checkpoints": {"account": f"coalesce(({account_of} b.budget_id = scope), scope)"},
        "pruned_ids": {"account": "''"},
    }.items():
        rewrite_table(op, old[name], new[name], values)


def downgrade(op: Operations, schema: str | None) -> None:
    sql = _PostgresqlJson() if on_postgresql(op) else _SqliteJson()
    refuse_to_lose(op, schema, "what is owed", "budgetstore_events", "owed IS NOT NULL")
    refuse_to_lose(op, schema, "what is owed", "budgetstore_checkpoints", "owed <> 0")
    refuse_to_lose(op, schema, "tags", "budgetstore_events", "tags IS NOT NULL")
    # Release 0.1 would ignore a new kind of limit or option. Budgets are searched as well as
    # counters, because a limit that has not been used yet has no counter.
    refuse_to_lose(op, schema, "new kinds of limit", "budgetstore_budgets", sql.has_a_new_limit)
    for what, table, where in (
        ("new kinds of event", "budgetstore_events", f"kind NOT IN ({_OLD_KINDS})"),
        ("the usage of new kinds of limit", "budgetstore_counters", f"per NOT IN ({_OLD_PERIODS})"),
    ):
        refuse_to_lose(op, schema, what, table, where)
        execute(op, f"DELETE FROM {qualified(table, schema)} WHERE {where}")

    values = {
        "holds": _old_values(sql, "holds") | {"also_under": sql.compact("also_under")},
        "events": _old_values(sql, "events")
        | {"details": sql.compact("details"), "event_id": _FULL_EVENT_ID},
    }
    old, new = tables(schema, new=False), tables(schema, new=True)
    for name in old:
        rewrite_table(op, new[name], old[name], values.get(name, {}))
    drop_columns(op, schema, "budgetstore_accounts", "owed")


def _new_values(sql: "_Json", table: str) -> Values:
    def amounts(column: str, part: str) -> str:
        # A grant's amount of zero becomes NULL, except for the amount held, which stays as zero.
        figure = "" if part == "held" else f" AND {column} <> 0"
        return (
            f"CASE WHEN capability_id IS NOT NULL{figure} THEN {sql.cost(column)} "
            f"ELSE nullif({sql.member(sql.parsed('amounts'), part)}, '{{}}') END"
        )

    grant = f"'grant:' || {_escaped('capability_id')} || ':' || grant_index"
    caps, authority = ", ".join(_CAPS[table]), ", ".join(_DEFAULT_AUTHORITY)
    default = ", ".join(_DEFAULT_AUTHORITY.values())
    digits = (
        f"{scale} * {_case(name, {literal(word): n for n, word in enumerate(words)})}"
        for name, words, scale in _lane_digits(table)
    )
    return {
        "account": f"coalesce({grant}, 'tree:' || {_escaped('root')})",
        _HELD[table]: amounts(_HELD[table], "held"),
        "realized": amounts("realized", "realized"),
        "unaccounted": amounts("unaccounted", "unaccounted"),
        "lanes": " + ".join(digits),
        "caps": f"CASE WHEN coalesce({caps}) IS NOT NULL THEN {sql.array(caps)} END",
        "authority": f"CASE WHEN ({authority}) <> ({default}) THEN {sql.array(authority)} END",
    }


def _old_values(sql: "_Json", table: str) -> Values:
    """The reverse of `_new_values`. Keys are sorted, since 0.1's `verify` compares JSON as text."""
    parts = {"held": _HELD[table], "realized": "realized", "unaccounted": "unaccounted"}
    values = {
        column: "CASE WHEN capability_id IS NOT NULL "
        f"THEN coalesce({sql.number(column, 'cost')}, 0) END"
        for column in parts.values()
    }
    members = " || ',' || ".join(
        f"'\"{part}\":' || coalesce({sql.by_name(column)}, '{{}}')"
        for part, column in parts.items()
    )
    values["amounts"] = (
        f"CASE WHEN capability_id IS NULL AND coalesce({', '.join(parts.values())}) IS NOT NULL "
        f"THEN '{{' || {members} || '}}' END"
    )
    for name, words, scale in _lane_digits(table):
        values[name] = _case(f"lanes / {scale} % 10", dict(enumerate(map(literal, words))))
    for at, cap in enumerate(_CAPS[table]):
        if cap != "NULL":
            values[cap] = sql.number("caps", at)
    for at, (name, default) in enumerate(_DEFAULT_AUTHORITY.items()):
        item = sql.number if name == "epoch" else sql.text
        values[name] = f"coalesce({item('authority', at)}, {default})"
    return values


def _lane_digits(table: str) -> list[tuple[str, Sequence[str], int]]:
    """For each digit of `lanes`: its old column, that column's states, and its power of ten."""
    lanes = reversed(_LANES[table].items())
    return [(name, words, 10**place) for place, (name, words) in enumerate(lanes)]


def _case(subject: str, results: Mapping[Any, object]) -> str:
    return f"CASE {subject} {' '.join(f'WHEN {a} THEN {b}' for a, b in results.items())} END"


def _escaped(name: str) -> str:
    """SQL that escapes a name for an account's key, whose parts are separated by colons."""
    return f"replace(replace({name}, '%', '%25'), ':', '%3A')"


_NEW_LIMIT = f"""EXISTS (
    SELECT 1 FROM {{each}}({{limits}}) AS r, {{each}}(r.value) AS p, {{each}}(p.value) AS f
    WHERE p.key NOT IN ({_OLD_PERIODS}) OR f.key NOT IN ('amount', 'tz', 'anchor', 'alert_at')
        OR (f.key = 'anchor' AND CAST(f.value AS text) LIKE '%+00:00%')
)"""


class _SqliteJson:
    """Builds the SQL expressions that differ between the databases, as `_PostgresqlJson` does."""

    random = "random() & 0x7fffffffffffffff | 1"
    root = "substr(path, 1, instr(path || '/', '/') - 1)"
    has_a_new_limit = _NEW_LIMIT.format(each="json_each", limits="limits")

    def parsed(self, text: str) -> str:
        return text

    compact = by_name = parsed  # on SQLite the store already writes compact JSON with sorted keys

    def cost(self, figure: str) -> str:
        return f"json_object('cost', {figure})"

    def array(self, items: str) -> str:
        return f"json_array({items})"

    def member(self, json: str, key: str | int) -> str:
        return f"json_extract({json}, '${f'[{key}]' if isinstance(key, int) else f'.{key}'}')"

    text = number = member


class _PostgresqlJson:
    random = "(random() * 9e18)::bigint | 1"
    root = "split_part(path, '/', 1)"
    has_a_new_limit = _NEW_LIMIT.format(each="jsonb_each", limits="CAST(limits AS jsonb)")

    def parsed(self, text: str) -> str:
        return f"{text}::jsonb"

    def compact(self, json: str) -> str:
        return rf"""regexp_replace({json}::text, '("(?:[^"\\]|\\.)*")| ', '\1', 'g')"""

    def by_name(self, json: str) -> str:
        members = "string_agg(to_json(key)::text || ':' || value, ',' ORDER BY key COLLATE \"C\")"
        return f"(SELECT '{{' || {members} || '}}' FROM jsonb_each_text({json}))"

    def cost(self, figure: str) -> str:
        return f"jsonb_build_object('cost', {figure})"

    def array(self, items: str) -> str:
        return f"jsonb_build_array({items})"

    def member(self, json: str, key: str | int) -> str:
        return f"{json} -> {key!r}"

    def text(self, json: str, key: str | int) -> str:
        return f"{json} ->> {key!r}"

    def number(self, json: str, key: str | int) -> str:
        return f"({self.text(json, key)})::bigint"


_Json = _SqliteJson | _PostgresqlJson
