"""Version 2 of the export format, which had the columns of revision 0005. It never changes."""

from budgetstore.operations.formats.fields import (
    FLAG,
    INDEX,
    INSTANT,
    LIST,
    NUMBER,
    OBJECT,
    TEXT,
    RecordType,
)

RECORD_TYPES = [
    RecordType(
        "journal",
        "journal",
        {INDEX: "last_position prunes pruned_position pruned_through"},
        {INSTANT: "pruned_until"},
    ),
    RecordType(
        "checkpoint",
        "checkpoints",
        {
            TEXT: "account scope resource",
            INSTANT: "starts_at ends_at last_admitted_at",
            NUMBER: "consumed unaccounted owed",
        },
    ),
    RecordType("pruned_id", "pruned_ids", {TEXT: "digest account"}),
    RecordType(
        "plan",
        "plans",
        {TEXT: "name", NUMBER: "revision", INSTANT: "defined_at"},
        {OBJECT: "limits", TEXT: "each_child"},
    ),
    RecordType(
        "event",
        "events",
        {
            INDEX: "commit_index",
            TEXT: "account event_id kind",
            NUMBER: "token lanes",
            FLAG: "allowed",
            INSTANT: "recorded_at",
        },
        {
            TEXT: "hold_id capability_id root budget",
            NUMBER: "grant_index invocation_count_after exposed_after realized_after owed_after",
            OBJECT: "exposure realized unaccounted owed tags details",
            LIST: "caps authority",
            INDEX: "position",
        },
    ),
    RecordType(
        "counter",
        "counters",
        {
            TEXT: "account budget_id resource per alerted",
            INSTANT: "starts_at ends_at",
            NUMBER: "consumed reserved unaccounted owed top_up",
        },
        {NUMBER: "window_limit", INSTANT: "last_admitted_at"},
    ),
    RecordType(
        "usage",
        "accounts",
        {
            TEXT: "account capability_id",
            NUMBER: "grant_index invocation_count exposed realized owed",
        },
    ),
]
