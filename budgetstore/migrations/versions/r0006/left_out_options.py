"""A budget's own limit no longer stores the options that it leaves out.

A downgrade fills in their defaults, which is what release 0.2 would have stored for the same calls.
It does so in the journal too, so that either release rebuilds the same budgets from it.
"""

import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations

Document = dict[str, Any]
_OF_AN_ALLOWANCE = {"rollover": 0, "priority": 100, "alert_below": []}
_PAGE = 1_000


def fill_in_left_out_options(op: Operations, schema: str | None) -> None:
    if op.get_context().as_sql:  # a script cannot read rows, and 0.2 assumes the same defaults
        return
    budget_id = sa.column("budget_id", sa.Text)
    for name, change in (("limits", _filled), ("made_with", _made_with)):
        budgets = sa.table("budgetstore_budgets", sa.column(name, sa.Text), schema=schema)
        _rewrite(op, budgets, budget_id, sa.true(), change)
    stored_as = sa.Text().with_variant(sa.JSON(), "postgresql")
    events = sa.table("budgetstore_events", sa.column("details", stored_as), schema=schema)
    declares = sa.column("kind").in_(["budget_created", "limits_set"])
    _rewrite(op, events, sa.column("commit_index", sa.BigInteger), declares, _declaration)


def _filled(limits: Document) -> Document:
    return {
        resource: {name: fields and _defaults(name) | fields for name, fields in by_name.items()}
        for resource, by_name in limits.items()
    }


def _made_with(made_with: Document) -> Document:
    return made_with | {"limits": _filled(made_with["limits"])}


def _declaration(details: Document) -> Document:
    if "made_with" in details:
        return details | {"made_with": _made_with(details["made_with"])}
    return {key: value for key, value in details.items() if key != "inheriting"}


def _defaults(name: str) -> Document:
    if name.startswith("allowance:"):
        return _OF_AN_ALLOWANCE
    return {} if name == "concurrent" else {"alert_at": []}


def _rewrite(
    op: Operations,
    table: sa.TableClause,
    key: sa.ColumnClause[Any],
    chosen: sa.ColumnElement[bool],
    change: Callable[[Document], Document],
) -> None:
    """A page at a time, since asyncpg would keep a cursor open through the ALTERs that follow."""
    run, [column] = op.get_bind().execute, table.c
    page = first = sa.select(key, sa.cast(column, sa.Text)).where(chosen).order_by(key).limit(_PAGE)
    while rows := run(page).all():
        for its_key, text in rows:
            if (changed := change(json.loads(text))) != json.loads(text):
                whole = sa.literal(json.dumps(changed, sort_keys=True), sa.Text)
                run(table.update().where(key == its_key).values({column: whole.cast(column.type)}))
        page = first.where(key > rows[-1][0])
