"""Rows as each revision's code left them, written in SQL because the models have moved on."""

from sqlalchemy import MetaData, column, insert, select, table, text

from budgetstore.instants import BEGINNING, FOREVER

GRANT_ADMITTED_AT = 1_700_000_000_000_000
TREE_ADMITTED_AT = GRANT_ADMITTED_AT + 5
_AUTHORITY = {"authority_id": "budgetstore", "lease_id": "single-node", "epoch": 1}
_GRANT = {"capability_id": "search", "grant_index": 0}
_TREE = {"root": "acme", "budget": "acme", "amounts": '{"tokens": 7}'}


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
                    key: value
                    for key, value in row.items()
                    if key not in ("revision", "oldest_writer")
                }
                for row in connection.execute(select(found).order_by(*found.primary_key)).mappings()
            ]
            for name, found in metadata.tables.items()
        }


def _grants(connection):
    usage = {"invocation_count": 1, "exposed": 50, "realized": 0}
    _insert(connection, "accounts", account="grant:search:0", version=1, **_GRANT, **usage)
    _admit(connection, 1, GRANT_ADMITTED_AT, _GRANT, held=50, realized=0, unaccounted=0)


def _trees(connection):
    limits = '{"tokens": 100}'
    _insert(connection, "accounts", account="tree:acme", version=2)
    _insert(
        connection,
        "budgets",
        budget_id="acme",
        name="acme",
        path="acme",
        made_with=limits,
        limits=limits,
        cancelled=False,
    )
    _count(connection, BEGINNING, FOREVER)
    _admit(connection, 2, TREE_ADMITTED_AT, _TREE)


def _periods(connection):
    _count(connection, GRANT_ADMITTED_AT, GRANT_ADMITTED_AT + 86_400_000_000, per="day", top_up=3)
    connection.execute(text("UPDATE budgetstore_events SET position = commit_index"))
    connection.execute(
        text("UPDATE budgetstore_journal SET last_position = 2, numbered_through = 2")
    )


def _pruning(connection):
    _insert(connection, "pruned_ids", digest="5f2b")
    connection.execute(text("UPDATE budgetstore_fence SET pruned = TRUE"))


def _admit(connection, number, at, scope, **figures):
    shared = {"hold_id": f"hold-{number}", **scope, **_AUTHORITY}
    _insert(
        connection,
        "events",
        **shared,
        event_id=f"event-{number}",
        token=number,
        kind="authorize",
        allowed=True,
        recorded_at=at,
        invocation_state_before="absent",
        invocation_state_after="authorized",
        monetary_state_before="none",
        monetary_state_after="exposed",
    )
    _insert(
        connection,
        "holds",
        **shared,
        **figures,
        commit_index=number,
        request_id=f"request-{number}",
        admitted_at=at,
        attempts=1,
        disposition="open",
        captured=False,
        reaped=False,
        invocation_state="authorized",
        monetary_state="exposed",
    )


def _count(connection, starts_at, ends_at, **window):
    key = {"budget_id": "acme", "resource": "tokens", "starts_at": starts_at, "ends_at": ends_at}
    _insert(connection, "counters", **key, **window, consumed=0, reserved=7, unaccounted=0)


def _insert(connection, table_name, /, **values):
    target = table(f"budgetstore_{table_name}", *map(column, values))
    connection.execute(insert(target).values(values))
