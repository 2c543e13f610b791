"""Events that concern a budget and no hold."""

from budgetstore.rules.core.state import NOTHING, Details, Entry
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values.paths import Place
from budgetstore.values.vocabulary import EventKind


def note(ledger: Ledger, kind: EventKind, event_id: str, place: Place, details: Details) -> Entry:
    entry = Entry(
        ledger.next_index,
        event_id,
        kind,
        True,
        ledger.recorded_at,
        ledger.authority,
        None,
        None,
        place,
        NOTHING,
        NOTHING,
        NOTHING,
        details,
    )
    ledger.put_entry(entry)
    return entry
