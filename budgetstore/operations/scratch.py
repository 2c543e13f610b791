"""Working space for rebuilding a journal of any size in bounded memory."""

import sqlite3
from collections.abc import Callable, Iterator
from itertools import islice
from operator import itemgetter
from typing import Any, Generic, cast

from budgetstore.storage.rows import RowKind, State
from budgetstore.storage.tables import Record
from budgetstore.values.jsontext import from_json, to_json

IN_MEMORY = 20_000  # entries, for each kind of thing


def open_scratch() -> sqlite3.Connection:
    """SQLite keeps a database with no name in a temporary file, and deletes it on close."""
    scratch = sqlite3.connect("", check_same_thread=False)
    scratch.executescript("PRAGMA journal_mode=OFF; PRAGMA cache_size=-32000")
    return scratch


class Numbers:
    """A set of integers that lie close together, at about a bit for each."""

    def __init__(self) -> None:
        self._groups: dict[int, int] = {}

    def __contains__(self, number: int) -> bool:
        return bool(self._groups.get(number >> 10, 0) >> (number & 1023) & 1)

    def add(self, number: int) -> None:
        self._groups[number >> 10] = self._groups.get(number >> 10, 0) | 1 << (number & 1023)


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
        self._scratch = scratch
        self.table, self.kind = table, kind
        self.key_of: Callable[[Record], str] = itemgetter(key) if isinstance(key, str) else key
        self._recent: dict[str, State] = {}
        self._room = IN_MEMORY * (5 if small else 1)
        self._spilled = False
        self._lookup = f"SELECT rowid, value FROM {table} WHERE key = ?"
        self._ticked_keys: set[str] = set()
        self._ticked_rows = Numbers()
        scratch.execute(f"CREATE TABLE {table} (key TEXT PRIMARY KEY, value TEXT)")

    def get(self, key: str) -> State | None:
        value = self._recent.get(key)
        if value is None and (found := self._on_disk(key)):
            self.put(key, value := self.kind.state(from_json(found[1])))
        return value

    def put(self, key: str, value: State) -> None:
        recent = self._recent
        recent[key] = value
        if len(recent) > self._room:
            self._spilled = True
            oldest = [*islice(recent, len(recent) - self._room * 9 // 10)]
            spilled = [(key, to_json(self.kind.record(recent.pop(key)))) for key in oldest]
            self._scratch.executemany(f"REPLACE INTO {self.table} VALUES (?, ?)", spilled)

    def tick_off(self, key: str) -> Record | None:
        """An entry's record, which `records` then leaves out. For when nothing changes any more."""
        if key in self._recent:
            self._ticked_keys.add(key)
            return self.kind.record(self._recent[key])
        if found := self._on_disk(key):
            self._ticked_rows.add(found[0])
            return cast(Record, from_json(found[1]))
        return None

    def records(self) -> Iterator[Record]:
        for rowid, key, text in self._scratch.execute(f"SELECT rowid, * FROM {self.table}"):
            if rowid not in self._ticked_rows and key not in self._recent:
                yield from_json(text)
        for key, value in self._recent.items():
            if key not in self._ticked_keys:
                yield self.kind.record(value)

    def _on_disk(self, key: str) -> Any:
        return self._spilled and self._scratch.execute(self._lookup, (key,)).fetchone()
