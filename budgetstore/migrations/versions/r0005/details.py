"""For a downgrade: rewrites refusals and limits in the forms that release 0.1 reads.

A refusal loses its advice on when to retry. A limit gets the options that its caller left out,
and its anchor becomes a date with no time.
"""

import json
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import read_in_pages

_DENIAL_FIELDS = "scope resource requested limit consumed reserved remaining resets_at"
_DEFAULTS: dict[str, Any] = {"tz": "UTC", "anchor": None, "alert_at": []}

Limits = dict[str, dict[str, Any]]  # resource -> period -> fields, or None for a removal


def downgrade(op: Operations, schema: str | None) -> None:
    if op.get_context().as_sql:  # a forced `--sql` downgrade cannot read rows, so it skips this
        return
    run = op.get_bind().execute
    events = _table(schema, "events", "commit_index kind allowed budget details")
    budgets = _table(schema, "budgets", "budget_id path made_with limits")
    c = events.c

    def save(event: sa.Row[Any], details: dict[str, Any]) -> None:
        if details != json.loads(event.details):
            text = json.dumps(details, separators=(",", ":"))
            run(events.update().where(c.commit_index == event.commit_index).values(details=text))

    refusals = sa.select(events).where(sa.text("NOT allowed"))
    for event in read_in_pages(op, refusals, c.commit_index):
        details = json.loads(event.details)
        save(event, details | {"denial": {n: details["denial"][n] for n in _DENIAL_FIELDS.split()}})

    declarations = sa.select(events).where(c.kind.in_(["budget_created", "limits_set"]))
    in_force: dict[str, Limits] = defaultdict(dict)
    for event in read_in_pages(op, declarations, c.commit_index):
        details = json.loads(event.details)
        _fill_in_options(details.get("made_with", details)["limits"], in_force[event.budget])
        save(event, details)

    for budget in read_in_pages(op, sa.select(budgets), budgets.c.budget_id):
        made_with, limits = json.loads(budget.made_with), json.loads(budget.limits)
        _fill_in_options(made_with["limits"], {})
        _fill_in_options(limits, {})
        texts = [json.dumps(each, sort_keys=True) for each in (made_with, limits)]
        if texts != [budget.made_with, budget.limits]:
            row = budgets.update().where(budgets.c.budget_id == budget.budget_id)
            run(row.values(made_with=texts[0], limits=texts[1]))


def _fill_in_options(given: Limits, in_force: Limits) -> None:
    """Copy from `in_force` the options that `given` leaves out. Then add `given` to `in_force`."""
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
