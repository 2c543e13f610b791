"""Collections that overflow to a temporary file, to replay any journal in bounded memory."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import itemgetter
from typing import Any, Generic, cast

from budgetstore.storage.rows.conversions import RowKind, State
from budgetstore.storage.rows.tables import Record
from budgetstore.values.text.jsontext import from_json, to_json

IN_MEMORY = 20_000  # how many entries each collection keeps in memory
_FILTER_SIZE = 1 << 22


def open_scratch() -> sqlite3.Connection:
    """Open a temporary SQLite database, whose file is deleted when it is closed."""
    scratch = sqlite3.connect("", check_same_thread=False)
    scratch.executescript("PRAGMA journal_mode=OFF; PRAGMA cache_size=-16000")
    return scratch


class BitSet:
    """A set of integers that takes about one bit for each, if they lie close together."""

    def __init__(self) -> None:
        self._groups: dict[int, int] = {}

    def __contains__(self, number: int) -> bool:
        return bool(self._groups.get(number >> 10, 0) >> (number & 1023) & 1)

    def add(self, number: int) -> None:
        self._groups[number >> 10] = self._groups.get(number >> 10, 0) | 1 << (number & 1023)


class _OnDisk:
    """A map of text on disk. A filter in memory answers most lookups of absent keys."""

    def __init__(self, scratch: sqlite3.Connection, table: str) -> None:
        self._scratch, self._table = scratch, table
        self._filter = bytearray()  # 1 at each stored key's hash, as in a Bloom filter
        self._lookup = f"SELECT rowid, value FROM {table} WHERE hash = ? AND key = ?"
        scratch.execute(f"CREATE TABLE {table} (hash, key, value)")
        scratch.execute(f"CREATE INDEX {table}_by_hash ON {table} (hash)")

    def add(self, pairs: Iterable[tuple[str, str]]) -> None:
        flags = self._filter = self._filter or bytearray(_FILTER_SIZE)
        added = [(hash(key), key, value) for key, value in pairs]
        for number, _, _ in added:
            flags[number % _FILTER_SIZE] = 1
        self._scratch.executemany(f"INSERT INTO {self._table} VALUES (?, ?, ?)", added)

    def find(self, key: str) -> Any:
        """Fetch the key's rowid and text, or None if the key is absent."""
        if self._filter and self._filter[hash(key) % _FILTER_SIZE]:
            return self._scratch.execute(self._lookup, (hash(key), key)).fetchone()
        return None

    def remove(self, rowid: int) -> None:
        self._scratch.execute(f"DELETE FROM {self._table} WHERE rowid = ?", [rowid])

    def __iter__(self) -> Iterator[tuple[int, str]]:
        return self._scratch.execute(f"SELECT rowid, value FROM {self._table}")


class StringSet:
    """A set of strings: the newest in memory, and the rest on disk."""

    def __init__(self, scratch: sqlite3.Connection, table: str) -> None:
        self._recent: set[str] = set()
        self._on_disk = _OnDisk(scratch, table)

    def add(self, name: str) -> bool:
        """Add a string, and return False if it was already in the set."""
        if name in self._recent or self._on_disk.find(name):
            return False
        self._recent.add(name)
        if len(self._recent) > IN_MEMORY:
            self._on_disk.add((each, "") for each in self._recent)
            self._recent.clear()
        return True


class RebuiltTable(Generic[State]):
    """One table's rows as the journal gives them: the newest in memory, the rest on disk."""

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
        self._on_disk = _OnDisk(scratch, table)
        self._matched_keys: set[str] = set()
        self._matched_rows = BitSet()

    def get(self, key: str) -> State | None:
        value = self._recent.get(key)
        if value is None and (found := self._on_disk.find(key)):
            self.put(key, value := self.kind.state(from_json(found[1])))
        return value

    def put(self, key: str, value: State) -> None:
        recent = self._recent
        if key not in recent and (found := self._on_disk.find(key)):
            self._on_disk.remove(found[0])
        recent[key] = value
        if len(recent) > self._room:
            oldest = [*islice(recent, len(recent) - max(1, self._room * 9 // 10))]
            self._on_disk.add((key, to_json(self.kind.record(recent.pop(key)))) for key in oldest)

    def match(self, key: str) -> Record | None:
        """Return a key's record and leave it out of `records`. Call only after the last `put`."""
        if key in self._recent:
            self._matched_keys.add(key)
            return self.kind.record(self._recent[key])
        if found := self._on_disk.find(key):
            self._matched_rows.add(found[0])
            return cast(Record, from_json(found[1]))
        return None

    def records(self) -> Iterator[Record]:
        for rowid, text in self._on_disk:
            if rowid not in self._matched_rows:
                yield from_json(text)
        for key, value in self._recent.items():
            if key not in self._matched_keys:
                yield self.kind.record(value)
