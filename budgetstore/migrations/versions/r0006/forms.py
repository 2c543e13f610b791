"""Stops a downgrade once a column holds a form that release 0.2 cannot read.

The journal is searched as well as the budgets, since `verify` and import read every old event.
"""

from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit.ddl import (
    on_postgresql,
    refuse_downgrade,
    refuse_to_lose,
)

_BUDGETS, _EVENTS = "budgetstore_budgets", "budgetstore_events"
_NEW_TERMS = ("moves", "parent_moves", "last_plan_until", "as_of", "calendar.restarted_at")
_SEATS = ("seats", "next_seats", "peaks", "ended_peaks")
_LIMITS = {  # where each table keeps limits
    _BUDGETS: ["limits"],
    "budgetstore_plans": ["limits"],
    _EVENTS: ["details.limits", "details.made_with.limits"],
}

# Each row has a description for the error, a table, and the JSON paths that reveal the new form.
# A path starts with a column's name, and `*` is any key. Whole paths are matched, and not single
# keys, because a user may name a resource "edition".
_NEW_FORMS = [
    ("wallets in their new form", _BUDGETS, ["wallets.*.edition"]),
    ("wallets in their new form", _EVENTS, ["details.wallet.edition"]),
    ("budgets' moves between plans or calendars", _BUDGETS, [f"terms.{key}" for key in _NEW_TERMS]),
    (
        "budgets' moves between plans or calendars",
        _EVENTS,
        [f"details.terms.{key}" for key in _NEW_TERMS],
    ),
    ("limits that inherit a plan's options", _EVENTS, ["details.limits.*.*.inherits"]),
    ("seats", _BUDGETS, [f"terms.{key}" for key in _SEATS]),
    ("seats", _EVENTS, [f"details.terms.{key}" for key in _SEATS]),
    *(
        (what, table, [f"{limits}.*.*.{option}" for limits in columns])
        for what, option in (("limits per seat", "per_seat"), ("postpaid allowances", "postpaid"))
        for table, columns in _LIMITS.items()
    ),
]


def refuse_new_forms(op: Operations, schema: str | None) -> None:
    has_path = _has_path_on_postgresql if on_postgresql(op) else _has_path_on_sqlite
    for what, table, paths in _NEW_FORMS:
        found = " OR ".join(has_path(*path.split(".")) for path in paths)
        _refuse_unreadable(op, schema, what, table, found)
    is_late_or_owed = f"owed IS NOT NULL OR {has_path('details', 'at')}"
    is_a_record = f"kind = 'consume' AND ({is_late_or_owed})"
    _refuse_unreadable(op, schema, "records that are late or owed", _EVENTS, is_a_record)
    overage = "details ->> 'overage'" if on_postgresql(op) else "json_extract(details, '$.overage')"
    _refuse_unreadable(op, schema, "waived overages", _EVENTS, f"{overage} = 'waive'")
    _refuse_unreadable(op, schema, "pruned calls", "budgetstore_checkpoints", "calls IS NOT NULL")


def _refuse_unreadable(
    op: Operations, schema: str | None, what: str, table: str, where: str
) -> None:
    """Forcing would leave these rows for release 0.2 to fail on, so the error advises otherwise."""
    message = (
        f"release 0.2 cannot read the {what} that this database holds; to go back, restore the "
        "backup from before the upgrade. Use force=True (alembic: -x force=true) only on the way "
        'to "base", which removes every table'
    )
    refuse_downgrade(op, schema, message, table, where)


def refuse_actors(op: Operations, schema: str | None) -> None:
    """Release 0.2 can read events that have an actor, but its `erase` would leave the actor."""
    has_path = _has_path_on_postgresql if on_postgresql(op) else _has_path_on_sqlite
    found = " OR ".join(has_path("details", key) for key in ("actor", "caused_by"))
    refuse_to_lose(op, schema, "the means to erase actors and reasons", _EVENTS, found)
    refuse_to_lose(op, schema, "the actors of plans", "budgetstore_plans", "actor IS NOT NULL")


def _has_path_on_postgresql(column: str, *keys: str) -> str:
    return f"jsonb_path_exists(CAST({column} AS jsonb), '$.{'.'.join(keys)}')"


def _has_path_on_sqlite(document: str, *keys: str) -> str:
    """SQLite's paths have no wildcard, so each `*` becomes a search through `json_each`."""
    if "*" not in keys:
        return f"json_type({document}, '$.{'.'.join(keys)}') IS NOT NULL"
    before, after = keys[: keys.index("*")], keys[keys.index("*") + 1 :]
    member = f"member_{len(after)}"
    return (
        f"EXISTS (SELECT 1 FROM json_each({document}, '{'.'.join(['$', *before])}') AS {member} "
        f"WHERE {member}.type = 'object' AND {_has_path_on_sqlite(f'{member}.value', *after)})"
    )
