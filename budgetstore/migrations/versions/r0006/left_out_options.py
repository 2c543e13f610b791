"""For a downgrade: fills in the default of each option that a stored limit leaves out.

Release 0.2 would have stored those defaults for the same calls. Events get them too, so that
either release rebuilds the same budgets from the journal.
"""

import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import read_in_pages

Document = dict[str, Any]
_ALLOWANCE_DEFAULTS = {"rollover": 0, "priority": 100, "alert_below": []}


def fill_in_left_out_options(op: Operations, schema: str | None) -> None:
    if op.get_context().as_sql:  # a script cannot read rows; 0.2 assumes the same defaults anyway
        return
    budget_id = sa.column("budget_id", sa.Text)
    for name, change in (("limits", _fill_limits), ("made_with", _fill_made_with)):
        budgets = sa.table("budgetstore_budgets", sa.column(name, sa.Text), schema=schema)
        _rewrite_json(op, budgets, budget_id, sa.true(), change)
    stored_as = sa.Text().with_variant(sa.JSON(), "postgresql")
    events = sa.table("budgetstore_events", sa.column("details", stored_as), schema=schema)
    declares = sa.column("kind").in_(["budget_created", "limits_set"])
    _rewrite_json(
        op, events, sa.column("commit_index", sa.BigInteger), declares, _fill_event_details
    )


def _fill_limits(limits: Document) -> Document:
    return {
        resource: {name: fields and _defaults(name) | fields for name, fields in by_name.items()}
        for resource, by_name in limits.items()
    }


def _fill_made_with(made_with: Document) -> Document:
    return made_with | {"limits": _fill_limits(made_with["limits"])}


def _fill_event_details(details: Document) -> Document:
    if "made_with" in details:
        return details | {"made_with": _fill_made_with(details["made_with"])}
    return {key: value for key, value in details.items() if key != "inheriting"}


def _defaults(name: str) -> Document:
    if name.startswith("allowance:"):
        return _ALLOWANCE_DEFAULTS
    return {} if name == "concurrent" else {"alert_at": []}


def _rewrite_json(
    op: Operations,
    table: sa.TableClause,
    key: sa.ColumnClause[Any],
    chosen: sa.ColumnElement[bool],
    change: Callable[[Document], Document],
) -> None:
    """Apply `change` to the JSON in the only column of `table`, in each `chosen` row."""
    [column] = table.c
    query: Any = sa.select(key, sa.cast(column, sa.Text)).where(chosen)
    for row_key, text in read_in_pages(op, query, key):
        if (changed := change(json.loads(text))) != json.loads(text):
            stored = sa.literal(json.dumps(changed, sort_keys=True), sa.Text).cast(column.type)
            op.execute(table.update().where(key == row_key).values({column: stored}))
