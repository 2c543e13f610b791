"""On the way down, puts what was journaled since the upgrade in the forms that 0004's code reads.

A refusal loses its advice on when to retry. A limit gets the options that its caller left out,
and its anchor is a bare date again.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations

_DENIAL = "scope resource requested limit consumed reserved remaining resets_at"
_DEFAULTS: dict[str, Any] = {"tz": "UTC", "anchor": None, "alert_at": []}
_PAGE = 1_000

Limits = dict[str, dict[str, Any]]  # resource -> period -> fields, or None for a removal


def upgrade(op: Operations, schema: str | None) -> None:
    """Today's code reads both forms."""


def downgrade(op: Operations, schema: str | None) -> None:
    if op.get_context().as_sql:  # a script cannot read rows, and is only made when forced
        return
    run = op.get_bind().execute
    events = _table(schema, "events", "commit_index kind allowed budget details")
    budgets = _table(schema, "budgets", "budget_id path made_with limits")
    c = events.c

    def save(event: sa.Row[Any], details: dict[str, Any]) -> None:
        if details != json.loads(event.details):
            text = json.dumps(details, separators=(",", ":"))
            run(events.update().where(c.commit_index == event.commit_index).values(details=text))

    for event in _paged(op, sa.select(events).where(sa.text("NOT allowed")), c.commit_index):
        details = json.loads(event.details)
        save(event, details | {"denial": {n: details["denial"][n] for n in _DENIAL.split()}})

    declarations = sa.select(events).where(c.kind.in_(["budget_created", "limits_set"]))
    in_force: dict[str, Limits] = defaultdict(dict)
    for event in _paged(op, declarations, c.commit_index):
        details = json.loads(event.details)
        _complete(details.get("made_with", details)["limits"], in_force[event.budget])
        save(event, details)

    for budget in _paged(op, sa.select(budgets), budgets.c.budget_id):
        made_with, limits = json.loads(budget.made_with), json.loads(budget.limits)
        _complete(made_with["limits"], {})
        _complete(limits, {})
        texts = [json.dumps(each, sort_keys=True) for each in (made_with, limits)]
        if texts != [budget.made_with, budget.limits]:
            row = budgets.update().where(budgets.c.budget_id == budget.budget_id)
            run(row.values(made_with=texts[0], limits=texts[1]))


def _paged(op: Operations, query: sa.Select[Any], key: sa.ColumnClause[Any]) -> Iterator[Any]:
    """asyncpg keeps a cursor open until the commit, which would stop the ALTERs that follow."""
    page = first = query.order_by(key).limit(_PAGE)
    while rows := op.get_bind().execute(page).all():
        yield from rows
        page = first.where(key > getattr(rows[-1], key.name))


def _complete(given: Limits, in_force: Limits) -> None:
    """Fill in `given` from the limits in force, and put it in force."""
    for resource, by_period in given.items():
        current = in_force.setdefault(resource, {})
        for per, fields in by_period.items():
            if fields is not None:
                fields = (current.get(per) or _DEFAULTS) | fields
                fields["tz"] = fields["tz"] or "UTC"
                fields["anchor"] = fields["anchor"] and fields["anchor"].partition("T")[0]
            by_period[per] = current[per] = fields


def _table(schema: str | None, name: str, columns: str) -> sa.TableClause:
    return sa.table(f"budgetstore_{name}", *map(sa.column, columns.split()), schema=schema)
