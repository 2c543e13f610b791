"""Version 1 of the export format, which had the columns of revision 0004. It never changes.

Its checkpoints and counters name no account, so import takes each one's account from its budget.
"""

from budgetstore.operations.damage import require
from budgetstore.operations.formats.fields import (
    FLAG,
    INDEX,
    INSTANT,
    NUMBER,
    OBJECT,
    TEXT,
    RecordType,
)
from budgetstore.storage.rows.conversions import DIGITS
from budgetstore.storage.rows.tables import Record
from budgetstore.values import ids

_AUTHORITY = ("authority_id", "lease_id", "epoch")
_CAPS = ("max_invocations", "max_cost_per_invocation", "max_total_cost")
_FIGURES = {"exposure": "held", "realized": "realized", "unaccounted": "unaccounted"}


def _event(old: Record) -> Record:
    before, after = (
        DIGITS[old.pop(f"invocation_state_{when}"), old.pop(f"monetary_state_{when}")]
        for when in ("before", "after")
    )
    new: Record = {"lanes": 100 * before + after}
    if (authority := [old.pop(name) for name in _AUTHORITY]) != ["budgetstore", "single-node", 1]:
        new["authority"] = authority
    if (caps := [old.pop(name, None) for name in _CAPS]) != [None, None, None]:
        new["caps"] = caps
    if "invocation_count_after" in old:
        new["owed_after"] = 0
    if "capability_id" in old:
        require("amounts" not in old, "a grant's event has no amounts")
        new["account"] = ids.grant_account(old["capability_id"], old["grant_index"])
        figures = {name: old.pop(name) for name in _FIGURES}
        new |= {name: {"cost": n} for name, n in figures.items() if n or name == "exposure"}
    else:
        require(old.keys().isdisjoint(_FIGURES), "a budget's figures belong in amounts")
        new["account"] = ids.tree_account(old["root"])
        if amounts := old.pop("amounts", None):
            new |= {name: amounts[part] for name, part in _FIGURES.items() if amounts[part] != {}}
    return old | new


def _owing_nothing(old: Record) -> Record:
    return old | {"owed": 0}


RECORD_TYPES = [
    RecordType(
        "journal", "journal", {INDEX: "last_position prunes pruned_position pruned_through"}
    ),
    RecordType(
        "checkpoint",
        "checkpoints",
        {
            TEXT: "scope resource",
            INSTANT: "starts_at ends_at last_admitted_at",
            NUMBER: "consumed unaccounted",
        },
        upgraded=_owing_nothing,
    ),
    RecordType(
        "pruned_id", "pruned_ids", {TEXT: "digest"}, upgraded=lambda old: old | {"account": ""}
    ),
    RecordType(
        "event",
        "events",
        {
            INDEX: "commit_index",
            TEXT: """event_id kind authority_id lease_id invocation_state_before
                invocation_state_after monetary_state_before monetary_state_after""",
            NUMBER: "token epoch",
            FLAG: "allowed",
            INSTANT: "recorded_at",
        },
        {
            TEXT: "hold_id capability_id root budget",
            NUMBER: """grant_index max_invocations max_cost_per_invocation max_total_cost exposure
                realized unaccounted invocation_count_after exposed_after realized_after""",
            OBJECT: "details amounts",
            INDEX: "position",
        },
        upgraded=_event,
    ),
    RecordType(
        "counter",
        "counters",
        {
            TEXT: "budget_id resource per alerted",
            INSTANT: "starts_at ends_at",
            NUMBER: "consumed reserved unaccounted top_up",
        },
        {NUMBER: "window_limit", INSTANT: "last_admitted_at"},
        upgraded=_owing_nothing,
    ),
    RecordType(
        "usage",
        "accounts",
        {TEXT: "account capability_id", NUMBER: "grant_index invocation_count exposed realized"},
        upgraded=_owing_nothing,
    ),
]
