"""The export format: JSON Lines, each line a numbered record with a `type`.

A record's other fields are columns of its table, with nulls left out and JSON nested. Each version
lists its fields instead of reading them from the models, so a new column cannot change a released
format. Version 3 is version 2, except that a checkpoint may have `calls`, that a plan may have
an `actor` and a `reason`, and that it has the definitions of resources.
"""

from budgetstore.operations.formats import v1, v2
from budgetstore.operations.formats.fields import LIST, NUMBER, OBJECT, TEXT, RecordType

FORMAT = "budgetstore-export"
VERSION = 3

# Kinds of event that belong to composite holds, which this library does not have.
UNSUPPORTED_KINDS = (
    "reserve_invocation",
    "authorize_cumulative_approval",
    "reverse_invocation",
    "capture_spend",
)

JOURNAL, _OLD_CHECKPOINT, PRUNED_ID, _OLD_PLAN, EVENT, COUNTER, USAGE = v2.RECORD_TYPES
CHECKPOINT = RecordType("checkpoint", "checkpoints", _OLD_CHECKPOINT.required, {LIST: "calls"})
PLAN = RecordType(
    "plan", "plans", _OLD_PLAN.required, {OBJECT: "limits", TEXT: "each_child actor reason"}
)
# The fence's row holds all the definitions in one column. A file has a record for each.
RESOURCE = RecordType("resource", "fence", {TEXT: "name", NUMBER: "decimals"}, {TEXT: "currency"})

# The order of records between a file's header and its end.
RECORD_TYPES = [JOURNAL, CHECKPOINT, PRUNED_ID, RESOURCE, PLAN, EVENT, COUNTER, USAGE]
VERSIONS = {1: v1.RECORD_TYPES, 2: v2.RECORD_TYPES, VERSION: RECORD_TYPES}
