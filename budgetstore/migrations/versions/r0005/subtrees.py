"""Indexes on the `budget` column, and a table of mentions for the events that those indexes miss.

A mention links an event to a budget in its `also`, or to its own budget if that path is too long.
"""

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import (
    TEXT,
    create_partial_index,
    execute,
    on_postgresql,
)
from budgetstore.migrations.versions.toolkit.rights import grant_like
from budgetstore.migrations.versions.toolkit.sql import qualified

_HOLDS, _EVENTS, _MENTIONS = "budgetstore_holds", "budgetstore_events", "budgetstore_mentions"
_BELOW_THE_ROOT = "budget <> root AND length(budget) <= 500"
_OPEN_ON_A_BUDGET = "closed_at IS NULL AND length(budget) <= 500"
_ADMITS = "e.kind IN ('authorize', 'consume')"


def upgrade(op: Operations, schema: str | None) -> None:
    op.drop_index(f"ix_{_HOLDS}_also", _HOLDS, schema=schema)
    for table, more in ((_HOLDS, ["admitted_at"]), (_EVENTS, [])):
        columns = "budget", "commit_index", *more
        create_partial_index(op, schema, table, "budget", *columns, where=_BELOW_THE_ROOT)
    create_partial_index(op, schema, _HOLDS, "open", "budget", where=_OPEN_ON_A_BUDGET)
    op.create_table(
        _MENTIONS,
        sa.Column("commit_index", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("ordinal", sa.BigInteger, nullable=False, autoincrement=False),
        *(sa.Column(name, TEXT, nullable=False) for name in ("account", "path", "prefix")),
        sa.PrimaryKeyConstraint("commit_index", "ordinal", name=f"pk_{_MENTIONS}"),
        schema=schema,
        sqlite_with_rowid=False,
    )
    grant_like(op, schema, _MENTIONS, _EVENTS)
    _fill_mentions(op, schema)
    op.create_index(f"ix_{_MENTIONS}_prefix", _MENTIONS, ["prefix", "commit_index"], schema=schema)


def _fill_mentions(op: Operations, schema: str | None) -> None:
    holds, events = qualified(_HOLDS, schema), qualified(_EVENTS, schema)
    if on_postgresql(op):
        each = "jsonb_array_elements_text({}) WITH ORDINALITY AS a(value, n)"
        ordinal, named = "a.n", each.format("e.details -> 'also'")
    else:
        each = "json_each({}) AS a"
        ordinal, named = "a.key + 1", each.format("e.details, '$.also'")
    steps = f"{events} AS e CROSS JOIN {holds} AS h CROSS JOIN {each.format('h.also_under')}"
    for number, path, source, where in (
        ("0", "e.budget", f"{events} AS e", "length(e.budget) > 500"),
        (ordinal, "a.value", f"{events} AS e CROSS JOIN {named}", _ADMITS),
        (ordinal, "a.value", steps, f"h.hold_id = e.hold_id AND NOT {_ADMITS}"),
    ):
        execute(
            op,
            f"INSERT INTO {qualified(_MENTIONS, schema)} "
            f"SELECT e.commit_index, {number}, e.account, {path}, substr({path}, 1, 500) "
            f"FROM {source} WHERE e.budget IS NOT NULL AND {where}",
        )


def downgrade(op: Operations, schema: str | None) -> None:
    op.drop_table(_MENTIONS, schema=schema)
    op.drop_index(f"ix_{_HOLDS}_open", _HOLDS, schema=schema)
    for table in (_HOLDS, _EVENTS):
        op.drop_index(f"ix_{table}_budget", table, schema=schema)
    create_partial_index(op, schema, _HOLDS, "also", "admitted_at", where="also_under IS NOT NULL")
