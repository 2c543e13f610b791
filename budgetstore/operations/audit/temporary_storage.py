"""Working space for rebuilding a journal of any size in bounded memory."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import itemgetter
from typing import Any, Generic, cast

from budgetstore.storage.rows.conversions import RowKind, State
from budgetstore.storage.rows.tables import Record
from budgetstore.values.text.jsontext import from_json, to_json

IN_MEMORY = 20_000  # entries, for each kind of thing
_MARKS = 1 << 22


def open_scratch() -> sqlite3.Connection:
    """SQLite keeps a database with no name in a temporary file, and deletes it on close."""
    scratch = sqlite3.connect("", check_same_thread=False)
    scratch.executescript("PRAGMA journal_mode=OFF; PRAGMA cache_size=-16000")
    return scratch


class Numbers:
    """A set of integers that lie close together, at about a bit for each."""

    def __init__(self) -> None:
        self._groups: dict[int, int] = {}

    def __contains__(self, number: int) -> bool:
        return bool(self._groups.get(number >> 10, 0) >> (number & 1023) & 1)

    def add(self, number: int) -> None:
        self._groups[number >> 10] = self._groups.get(number >> 10, 0) | 1 << (number & 1023)


class _Spilled:
    """Text by key, on disk. Nearly every key that is asked for is new, and that takes no query."""

    def __init__(self, scratch: sqlite3.Connection, table: str) -> None:
        self._scratch, self._table = scratch, table
        self._marks = bytearray()  # set wherever a stored key's hash falls
        self._lookup = f"SELECT rowid, value FROM {table} WHERE hash = ? AND key = ?"
        scratch.execute(f"CREATE TABLE {table} (hash, key, value)")
        scratch.execute(f"CREATE INDEX {table}_by_hash ON {table} (hash)")

    def add(self, pairs: Iterable[tuple[str, str]]) -> None:
        marks = self._marks = self._marks or bytearray(_MARKS)
        added = [(hash(key), key, value) for key, value in pairs]
        for number, _, _ in added:
            marks[number % _MARKS] = 1
        self._scratch.executemany(f"INSERT INTO {self._table} VALUES (?, ?, ?)", added)

    def find(self, key: str) -> Any:
        """Its row's number and its text, if it is here."""
        if self._marks and self._marks[hash(key) % _MARKS]:
            return self._scratch.execute(self._lookup, (hash(key), key)).fetchone()
        return None

    def remove(self, rowid: int) -> None:
        self._scratch.execute(f"DELETE FROM {self._table} WHERE rowid = ?", [rowid])

    def __iter__(self) -> Iterator[tuple[int, str]]:
        return self._scratch.execute(f"SELECT rowid, value FROM {self._table}")


class Names:
    """A set of strings: the newest in memory, and the rest on disk."""

    def __init__(self, scratch: sqlite3.Connection, table: str) -> None:
        self._recent: set[str] = set()
        self._spilled = _Spilled(scratch, table)

    def add(self, name: str) -> bool:
        """Whether it was new."""
        if name in self._recent or self._spilled.find(name):
            return False
        self._recent.add(name)
        if len(self._recent) > IN_MEMORY:
            self._spilled.add((each, "") for each in self._recent)
            self._recent.clear()
        return True


class Shelf(Generic[State]):
    """A table's rebuilt rows by key: the newest in memory, and the rest on disk."""

    def __init__(
        self,
        scratch: sqlite3.Connection,
        table: str,
        key: str | Callable[[Record], str],
        kind: RowKind[State],
        *,
        small: bool = False,
    ) -> None:
        self.table, self.kind = table, kind
        self.key_of: Callable[[Record], str] = itemgetter(key) if isinstance(key, str) else key
        self._recent: dict[str, State] = {}
        self._room = IN_MEMORY * (5 if small else 1)
        self._spilled = _Spilled(scratch, table)
        self._ticked_keys: set[str] = set()
        self._ticked_rows = Numbers()

    def get(self, key: str) -> State | None:
        value = self._recent.get(key)
        if value is None and (found := self._spilled.find(key)):
            self.put(key, value := self.kind.state(from_json(found[1])))
        return value

    def put(self, key: str, value: State) -> None:
        recent = self._recent
        if key not in recent and (found := self._spilled.find(key)):
            self._spilled.remove(found[0])
        recent[key] = value
        if len(recent) > self._room:
            oldest = [*islice(recent, len(recent) - max(1, self._room * 9 // 10))]
            self._spilled.add((key, to_json(self.kind.record(recent.pop(key)))) for key in oldest)

    def tick_off(self, key: str) -> Record | None:
        """An entry's record, which `records` then leaves out. For when nothing changes any more."""
        if key in self._recent:
            self._ticked_keys.add(key)
            return self.kind.record(self._recent[key])
        if found := self._spilled.find(key):
            self._ticked_rows.add(found[0])
            return cast(Record, from_json(found[1]))
        return None

    def records(self) -> Iterator[Record]:
        for rowid, text in self._spilled:
            if rowid not in self._ticked_rows:
                yield from_json(text)
        for key, value in self._recent.items():
            if key not in self._ticked_keys:
                yield self.kind.record(value)
