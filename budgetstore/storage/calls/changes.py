"""A ledger's changes as records, and what the database tells it in return."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from budgetstore.rules.core import shares
from budgetstore.rules.core.state import GrantUsage
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.queries import subtrees
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.tables import Record
from budgetstore.values import ids


def records(ledger: Ledger) -> Iterator[tuple[str, Record]]:
    """Every row to write but the accounts', parents first. A counter's figures are differences."""
    for before, hold in ledger.changed_holds():
        yield "changed_holds" if before else "new_holds", conversions.HOLD.record(hold)
    for node in ledger.nodes.values():
        yield "budgets", conversions.BUDGET.record(node)
    for meter in ledger.meters.values():
        for counter in meter.differences():
            yield "counters", conversions.COUNTER.record(counter)
    for entry in ledger.entries.values():
        its_hold = ledger.holds.get(entry.hold_id or "")
        record = conversions.shortened(conversions.EVENT.record(entry), its_hold)
        if type(event_id := record.get("event_id")) is ids.Provisional:
            record["event_id"], record["ends_with"] = event_id.stem, event_id.place
        yield "events", record
        if entry.place:
            for mention in subtrees.mentions(entry, its_hold):
                yield "mentions", subtrees.MENTION.record(mention)


def complete(ledger: Ledger, indexes: Sequence[int], shifts: Mapping[str, GrantUsage]) -> None:
    """Put in the commit indexes that were given out, and what others had added to each grant."""
    for entry, index in zip(ledger.entries.values(), indexes, strict=True):
        entry.commit_index = index
        if type(entry.event_id) is ids.Provisional:
            entry.event_id = f"{entry.event_id.stem}{indexes[entry.event_id.place - 1]}"
        if entry.usage and entry.account in shifts:
            entry.usage = shares.plus(entry.usage, shifts[entry.account])
    for hold_id, hold in ledger.holds.items():
        if hold.commit_index < 0:
            ledger.holds[hold_id] = replace(hold, commit_index=indexes[-hold.commit_index - 1])
    for key, shift in shifts.items():
        ledger.grants[key].add(shift)
