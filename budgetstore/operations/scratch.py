"""Working space for rebuilding a journal of any size in bounded memory."""

import sqlite3
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Generic, TypeVar

from budgetstore.values.jsontext import from_json, to_json

T = TypeVar("T")
IN_MEMORY = 20_000  # entries, for each kind of thing


def open_scratch() -> sqlite3.Connection:
    """SQLite keeps a database with no name in a temporary file, and deletes it on close."""
    scratch = sqlite3.connect("", check_same_thread=False)
    scratch.executescript("PRAGMA journal_mode=OFF; PRAGMA cache_size=-32000")
    return scratch


class Shelf(Generic[T]):
    """A mapping that keeps its most recently used entries in memory, and the rest on disk."""

    def __init__(
        self,
        scratch: sqlite3.Connection,
        name: str,
        encode: Callable[[T], Any],
        decode: Callable[[Any], T],
    ) -> None:
        self._scratch, self._name = scratch, name
        self._encode, self._decode = encode, decode
        self._recent: dict[str, T] = {}
        self._spilled = False
        scratch.execute(f"CREATE TABLE {name} (key TEXT PRIMARY KEY, value TEXT)")

    def take(self, key: str) -> T | None:
        """Remove an entry and return it."""
        value = self._recent.pop(key, None)
        if value is None and self._spilled:
            query = f"SELECT rowid, value FROM {self._name} WHERE key = ?"
            for rowid, text in self._scratch.execute(query, [key]).fetchall():
                self._scratch.execute(f"DELETE FROM {self._name} WHERE rowid = ?", [rowid])
                value = self._decode(from_json(text))
        return value

    def get(self, key: str) -> T | None:
        value = self.take(key)
        if value is not None:
            self.put(key, value)
        return value

    def put(self, key: str, value: T) -> None:
        """Add an entry, or replace one that `get` or `take` has just been asked for."""
        self._recent[key] = value
        if len(self._recent) > IN_MEMORY:
            self._spilled = True
            oldest = [*islice(self._recent, IN_MEMORY // 10)]
            spilled = [(key, to_json(self._encode(self._recent.pop(key)))) for key in oldest]
            self._scratch.executemany(f"INSERT INTO {self._name} VALUES (?, ?)", spilled)

    def items(self) -> Iterator[tuple[str, T]]:
        for key, text in self._scratch.execute(f"SELECT key, value FROM {self._name}"):
            yield key, self._decode(from_json(text))
        yield from self._recent.items()
