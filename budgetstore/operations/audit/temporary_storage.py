"""Collections that overflow to a temporary file, to replay any journal in bounded memory."""

import sqlite3
from collections.abc import Callable, Hashable, Iterator
from itertools import islice
from typing import Any, Generic, TypeVar

from budgetstore.values.text.jsontext import from_json, to_json

V = TypeVar("V")
IN_MEMORY = 20_000  # how many entries each map keeps in memory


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


class SpillingMap(Generic[V]):
    """A map that keeps its newest entries in memory, and the rest on disk as JSON.

    `record` turns a value into what JSON can store, and `state` turns that back into the value.
    """

    def __init__(
        self,
        scratch: sqlite3.Connection,
        name: str,
        record: Callable[[V], Any] = lambda value: value,
        state: Callable[[Any], V] = lambda record: record,
    ) -> None:
        self.name, self._scratch, self._record, self._state = name, scratch, record, state
        self._recent: dict[Hashable, V] = {}
        self._has_spilled = False
        scratch.execute(f"CREATE TABLE {name} (key TEXT PRIMARY KEY, record)")

    def get(self, key: Hashable) -> V | None:
        value = self._recent.get(key)
        if value is None and (record := self._on_disk(key)) is not None:
            self.put(key, value := self._state(record))
        return value

    def put(self, key: Hashable, value: V) -> None:
        recent = self._recent
        recent[key] = value
        if len(recent) > IN_MEMORY:
            oldest = [*islice(recent, 1 + IN_MEMORY // 10)]
            rows = ((to_json(each), to_json(self._record(recent.pop(each)))) for each in oldest)
            self._scratch.executemany(f"REPLACE INTO {self.name} VALUES (?, ?)", rows)
            self._has_spilled = True

    def pop_record(self, key: Hashable) -> Any:
        """Remove a key. Return its value as a dictionary of columns, or None if it is absent."""
        record = self._record(self._recent.pop(key)) if key in self._recent else self._on_disk(key)
        if self._has_spilled:
            self._scratch.execute(f"DELETE FROM {self.name} WHERE key = ?", [to_json(key)])
        return record

    def records(self) -> Iterator[Any]:
        newer = {*map(to_json, self._recent)}  # these keys' copies on disk are out of date
        for key, text in self._scratch.execute(f"SELECT key, record FROM {self.name}"):
            if key not in newer:
                yield from_json(text)
        yield from map(self._record, self._recent.values())

    def _on_disk(self, key: Hashable) -> Any:
        if not self._has_spilled:
            return None
        lookup = f"SELECT record FROM {self.name} WHERE key = ?"
        found = self._scratch.execute(lookup, [to_json(key)]).fetchone()
        return found and from_json(found[0])
