"""Events as callers get them: with what their holds know of the call."""

from collections.abc import Sequence

from budgetstore.rules import views
from budgetstore.rules.core.state import Entry
from budgetstore.storage import maintenance
from budgetstore.storage.transaction import Transaction
from budgetstore.values.records import Event


def with_their_holds(tx: Transaction, entries: Sequence[Entry]) -> list[Event]:
    hold_ids = [entry.hold_id if entry.has_a_hold else None for entry in entries]
    found = maintenance.holds_by_id(tx, {*filter(None, hold_ids)}) if any(hold_ids) else []
    holds = {hold.hold_id: hold for hold in found}
    return [
        views.event_record(entry, holds.get(hold_id or ""))
        for entry, hold_id in zip(entries, hold_ids, strict=True)
    ]
