"""Rows as each revision's code left them.

They are spelt out, and take nothing from the library, so that they do not change with it.
"""

import json

from sqlalchemy import MetaData, column, insert, select, table, text

DAY = 86_400_000_000
MIDNIGHT = 19_675 * DAY
GRANT_ADMITTED_AT = MIDNIGHT + 1_000_000
TREE_ADMITTED_AT = GRANT_ADMITTED_AT + 5
ACME, DAILY = "bded55e7ce1c08f27738f8c77ec971e3", "6da6a6da83ab613740b32a43c2835483"
GRANT_HOLD = "budget-hold:first:search:0"
TREE_HOLD = f"tree-hold:second:acme:{ACME}"

_LIFETIME = {"starts_at": -62_135_596_800_000_000, "ends_at": 253_402_300_799_999_999}
_AUTHORITY = {"authority_id": "budgetstore", "lease_id": "single-node", "epoch": 1}
_GRANT = {"capability_id": "search", "grant_index": 0}


def populate(connection, revision):
    """Fill a database at `revision` with rows of that revision and of every earlier one."""
    for fill in (_grants, _trees, _periods, _pruning)[: int(revision)]:
        fill(connection)


def read_rows(engine):
    """Every table's rows in key order, without what a migration is meant to change."""
    metadata = MetaData()
    with engine.connect() as connection:
        metadata.reflect(connection, only=lambda name, _: name != "budgetstore_version")
        return {
            name: [
                {
                    key: json.loads(value) if key == "details" and isinstance(value, str) else value
                    for key, value in row.items()
                    if key not in ("revision", "oldest_writer", "version")
                }
                for row in connection.execute(select(found).order_by(*found.primary_key)).mappings()
            ]
            for name, found in metadata.tables.items()
        }


def _grants(connection):
    """authorize(Grant("search", max_total_cost=80), "first", exposure=50)"""
    usage = {"invocation_count": 1, "exposed": 50, "realized": 0}
    _insert(connection, "accounts", account="grant:search:0", version=1, **_GRANT, **usage)
    _admit(
        connection,
        {"hold_id": GRANT_HOLD, **_GRANT, "max_total_cost": 80, "realized": 0, "unaccounted": 0},
        GRANT_ADMITTED_AT,
        event={"exposure": 50} | {f"{name}_after": value for name, value in usage.items()},
        hold={"commit_index": 1, "request_id": "first", "held": 50, "slot": "reserved"},
    )


def _trees(connection):
    """create_budget("acme", limits={"tokens": 100}).reserve({"tokens": 7}, request_id="second")"""
    _create_budget(connection, ACME, "acme", "lifetime", 100)
    amounts = _compact({"held": {"tokens": 7}, "realized": {}, "unaccounted": {}})
    _admit(
        connection,
        {"hold_id": TREE_HOLD, "root": "acme", "budget": "acme", "amounts": amounts},
        TREE_ADMITTED_AT,
        event={},
        hold={"commit_index": 3, "request_id": "second"},
    )
    _count(connection, ACME, reserved=7, **_LIFETIME)


def _periods(connection):
    """A budget of 10 tokens a day, top_up("tokens", 3, request_id="third"), and a follow()."""
    _update(connection, "counters", f"last_admitted_at = {TREE_ADMITTED_AT}")
    _create_budget(connection, DAILY, "daily", "day", 10)
    today = {"per": "day", "starts_at": MIDNIGHT}
    details = {"resource": "tokens", **today, "resets_at": MIDNIGHT + DAY, "amount": 3}
    _note(connection, "top_up", f"budget:{DAILY}:top-up:third", "daily", details)
    _count(connection, DAILY, reserved=0, **_LIFETIME)
    _count(
        connection, DAILY, reserved=0, **today, ends_at=MIDNIGHT + DAY, window_limit=10, top_up=3
    )
    _update(connection, "events", "position = commit_index")
    _update(connection, "journal", "last_position = 5")


def _pruning(connection):
    """The grant refused a request named "fourth", and the refusal was pruned."""
    _note(connection, "authorize", "pruned", None, {})
    connection.execute(text("DELETE FROM budgetstore_events WHERE event_id = 'pruned'"))
    _insert(connection, "pruned_ids", digest="3d56b0bfe8286a9677f7c49e00c18411")
    _update(connection, "journal", "last_position = 6, pruned_position = 6")
    _update(connection, "journal", "prunes = 1, pruned_through = 6")
    _update(connection, "fence", "pruned = TRUE")


def _create_budget(connection, budget_id, name, per, amount):
    limits = {"tokens": {per: {"amount": amount, "tz": "UTC", "anchor": None, "alert_at": []}}}
    made_with = {"limits": limits, "deadline": None, "timeout": None}
    _insert(connection, "accounts", account=f"tree:{name}", version=2)
    _insert(
        connection,
        "budgets",
        budget_id=budget_id,
        name=name,
        path=name,
        made_with=json.dumps(made_with, sort_keys=True),
        limits=json.dumps(limits, sort_keys=True),
        cancelled=False,
    )
    details = {"made_with": made_with, "deadline": None}
    _note(connection, "budget_created", f"budget:{budget_id}:create", name, details)


def _admit(connection, shared, at, *, event, hold):
    event_id = f"{shared['hold_id']}:authorize"
    _event(connection, "authorize", event_id, at, ("authorized", "exposed"), shared | event)
    _insert(
        connection,
        "holds",
        **shared | hold | _AUTHORITY,
        admitted_at=at,
        attempts=1,
        disposition="open",
        captured=False,
        reaped=False,
        invocation_state="authorized",
        monetary_state="exposed",
    )


def _note(connection, kind, event_id, root, details):
    columns = {"root": root, "budget": root, "details": _compact(details)}
    _event(connection, kind, event_id, TREE_ADMITTED_AT, ("absent", "none"), columns)


def _event(connection, kind, event_id, at, lanes, columns):
    _insert(
        connection,
        "events",
        **columns | _AUTHORITY,
        event_id=event_id,
        token=1,
        kind=kind,
        allowed=True,
        recorded_at=at,
        invocation_state_before="absent",
        invocation_state_after=lanes[0],
        monetary_state_before="none",
        monetary_state_after=lanes[1],
    )


def _count(connection, budget_id, **columns):
    key = {"budget_id": budget_id, "resource": "tokens"}
    _insert(connection, "counters", **key, **columns, consumed=0, unaccounted=0)


def _compact(value):
    return json.dumps(value, separators=(",", ":"))


def _update(connection, table_name, change):
    connection.execute(text(f"UPDATE budgetstore_{table_name} SET {change}"))


def _insert(connection, table_name, /, **values):
    target = table(f"budgetstore_{table_name}", *map(column, values))
    connection.execute(insert(target).values(values))
