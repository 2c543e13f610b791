"""The entries that an edit of a wallet has made so far. See `Entry` for what they mean."""

from collections.abc import Iterator

from msgspec.structs import replace

from budgetstore.rules.core.entries import Entry
from budgetstore.vocabulary import LineKind


class Entries:
    """Entries, and the balance and deferred revenue that they lead to."""

    def __init__(self, balance: int, deferred: int, changed_at: int) -> None:
        self.balance, self.deferred = balance, deferred
        self.changed_at = changed_at  # the latest date of an entry that is not a use
        self._merged: dict[object, Entry] = {}

    def add(self, entry: Entry) -> None:
        """Add an entry, merging it with any other that differs only in its figures."""
        self.balance += entry.amount + entry.billed
        self.deferred += entry.deferred
        if entry.kind is not LineKind.USED:
            self.changed_at = max(self.changed_at, entry.at)
        call = entry.admitted_at, entry.hold_index
        key = entry.kind, entry.at, entry.request_id, call, entry.since, entry.allowance
        if same := self._merged.get(key):
            figures = ("amount", "billed", "paid", "deferred")
            entry = replace(entry, **{n: getattr(same, n) + getattr(entry, n) for n in figures})
        self._merged[key] = entry

    def __iter__(self) -> Iterator[Entry]:
        return (each for each in self._merged.values() if each.amount or each.paid or each.deferred)
