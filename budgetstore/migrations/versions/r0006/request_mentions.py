"""The mentions by which a credit, top-up, revoke or `free` is found from its request id."""

from alembic.operations import Operations

from budgetstore.migrations.versions.toolkit import ddl
from budgetstore.migrations.versions.toolkit.sql import qualified

# A top-up or a `free` has its request id only in its event id, after "budget:<32 digits>:<word>:".
# The first condition on `kind` is that of the index on it.
_ADD = """
INSERT INTO {mentions} (commit_index, ordinal, account, path, prefix)
SELECT commit_index, -1, account, '//' || request_id, '//' || request_id FROM (
    SELECT commit_index, account, CASE
        WHEN kind IN ('credit', 'revoke') THEN {request_id}
        WHEN {carried} IS NOT NULL THEN NULL
        WHEN substr(event_id, 40, 8) = ':top-up:' THEN substr(event_id, 48)
        WHEN substr(event_id, 40, 6) = ':free:' THEN substr(event_id, 46)
    END AS request_id
    FROM {events}
    WHERE kind NOT IN ('authorize', 'capture', 'reconcile')
        AND kind IN ('credit', 'revoke', 'top_up', 'free')
) AS requests WHERE request_id IS NOT NULL
"""


def add_request_mentions(op: Operations, schema: str | None) -> None:
    detail = "details ->> '{}'" if ddl.on_postgresql(op) else "json_extract(details, '$.{}')"
    names = {name: detail.format(name) for name in ("request_id", "carried")}
    names |= {name: qualified(f"budgetstore_{name}", schema) for name in ("mentions", "events")}
    ddl.execute(op, _ADD.format_map(names))


def remove_new_mentions(op: Operations, schema: str | None) -> None:
    """Release 0.2 knows only the mentions of budgets, whose paths never start with a slash."""
    mentions = qualified("budgetstore_mentions", schema)
    ddl.execute(op, f"DELETE FROM {mentions} WHERE prefix > '/' AND prefix < '0'")
