"""The rows that carry commit indexes: new holds, events and mentions.

Until the database gives the indexes out, the first event of a write has -1, the second -2, and so
on, and a new hold has the index of the event that made it.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from budgetstore.rules.core import shares
from budgetstore.rules.core.state import GrantUsage
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.calls.steps import NUMBERED_STEPS, Items
from budgetstore.storage.queries import subtrees
from budgetstore.storage.rows import conversions
from budgetstore.values import ids

EVENT_ID, _HOLD_INDEX = map(NUMBERED_STEPS["events"].fields.index, ("event_id", "hold_index"))


def numbered_items(ledger: Ledger) -> Items:
    items: Items = {"new_holds": [], "mentions": [], "events": []}
    for hold_id, hold in ledger.holds.items():
        if ledger.seen_holds.get(hold_id) is None:
            items["new_holds"].append(conversions.HOLD.row(hold))
    for event in ledger.events.values():
        row, its_hold = conversions.EVENT.row(event), ledger.holds.get(event.hold_id or "")
        stored = conversions.stored_id(event.event_id, event.kind, event.allowed, its_hold)
        row[EVENT_ID], row[_HOLD_INDEX] = stored
        items["events"].append(row)
        if event.place:
            for mention in subtrees.mentions(event, its_hold):
                items["mentions"].append([*map(mention.get, NUMBERED_STEPS["mentions"].fields)])
    return items


def fill_in(ledger: Ledger, indexes: Sequence[int], shifts: Mapping[str, GrantUsage]) -> None:
    """Give the ledger its real commit indexes, and each grant's real usage.

    A grant's shift is what other workers had added to its usage since the rules saw that usage.
    """
    for event, index in zip(ledger.events.values(), indexes, strict=True):
        event.commit_index = index
        if type(event.event_id) is ids.Provisional:
            event.event_id = f"{event.event_id.stem}{indexes[event.event_id.place - 1]}"
        if event.usage and event.account in shifts:
            event.usage = shares.plus(event.usage, shifts[event.account])
    for hold_id, hold in ledger.holds.items():
        if hold.commit_index < 0:
            ledger.holds[hold_id] = replace(hold, commit_index=indexes[-hold.commit_index - 1])
    for key, shift in shifts.items():
        if ledger.grants[key].believed:
            ledger.grants[key].add(shift)
