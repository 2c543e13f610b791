"""The export format: JSON Lines, each line a numbered record with a `type`.

A record's other fields are columns of its table, with nulls left out and JSON nested. They are
listed here rather than read from the models, so that a new column cannot change a released format.
To change a released version, copy it to a module such as `v2.py` and raise `VERSION`.
"""

from budgetstore.operations.formats import v1, v2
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

FORMAT = "budgetstore-export"
VERSION = 3

# Kinds of the composite path, which holds in this store never take.
UNSUPPORTED_KINDS = (
    "reserve_invocation",
    "authorize_cumulative_approval",
    "reverse_invocation",
    "capture_spend",
)

JOURNAL = RecordType(
    "journal",
    "journal",
    {INDEX: "last_position prunes pruned_position pruned_through"},
    {INSTANT: "pruned_until"},
)
CHECKPOINT = RecordType(
    "checkpoint",
    "checkpoints",
    {
        TEXT: "account scope resource",
        INSTANT: "starts_at ends_at last_admitted_at",
        NUMBER: "consumed unaccounted owed",
    },
    {LIST: "calls"},
)
PRUNED_ID = RecordType("pruned_id", "pruned_ids", {TEXT: "digest account"})
PLAN = RecordType(
    "plan",
    "plans",
    {TEXT: "name", NUMBER: "revision", INSTANT: "defined_at"},
    {OBJECT: "limits", TEXT: "each_child"},
)
EVENT = RecordType(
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
)
COUNTER = RecordType(
    "counter",
    "counters",
    {
        TEXT: "account budget_id resource per alerted",
        INSTANT: "starts_at ends_at",
        NUMBER: "consumed reserved unaccounted owed top_up",
    },
    {NUMBER: "window_limit", INSTANT: "last_admitted_at"},
)
USAGE = RecordType(
    "usage",
    "accounts",
    {TEXT: "account capability_id", NUMBER: "grant_index invocation_count exposed realized owed"},
)

# In the order in which they appear, between the header and the end. `verify` reads the same.
RECORD_TYPES = [JOURNAL, CHECKPOINT, PRUNED_ID, PLAN, EVENT, COUNTER, USAGE]
VERSIONS = {1: v1.RECORD_TYPES, 2: v2.RECORD_TYPES, VERSION: RECORD_TYPES}
