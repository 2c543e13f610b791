"""The record that `prune` keeps of each call, packed many to a row of the checkpoints.

A row has calls of one budget and resource that were admitted between its start and end, and totals.
Its `calls` is a list of columns, each a name and its numbers. Calls of 7 and 8, admitted 50
microseconds apart, are [["at", "1741608000000000,50"], ["consumed", "7,8"]]: each time after the
first is counted from the latest before it. A column of zeros is left out. The numbers are text
because PostgreSQL's jsonb takes a dozen bytes for each, and text can be added to without parsing.

A budget's newest calls are in a row that spans all time, so that `prune` can find it and fill it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from operator import sub

from budgetstore.storage.rows.tables import Record
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.text.jsontext import from_json, to_json

# One number for each call, under AT for the times and under its own name for each figure.
Columns = Mapping[str, Sequence[int]]
Owner = tuple[str, str, str]  # an account, a scope (a budget's id or a grant's account), a resource
AT = "at"
TOTALLED = ("consumed", "unaccounted", "owed")
CALLS_PER_ROW = 40  # more would pass 1,000 bytes, and SQLite gives such a row a whole page
FILLING_STARTS_AT = BEGINNING + 1  # the newest row's start; BEGINNING is the lifetime row's


def unpacked(row: Record) -> dict[str, list[int]]:
    columns = {name: from_json(f"[{numbers}]") for name, numbers in row["calls"]}
    latest, *offsets = columns[AT]
    times = columns[AT] = [latest]
    for offset in offsets:
        times.append(latest + offset)
        latest += max(offset, 0)
    return columns


def each_call(row: Record) -> Iterator[tuple[int, dict[str, int]]]:
    """Yield the time of admission and the figures of each call in a row."""
    columns = unpacked(row)
    for at, *figures in zip(columns.pop(AT), *columns.values(), strict=True):
        yield at, dict(zip(columns, figures, strict=True))


def add_calls(owner: Owner, newest: Record | None, columns: Columns) -> list[Record]:
    """Add calls to a budget's newest row. Return the rows that became full, and the new newest."""
    empty: Record = dict(zip(("account", "scope", "resource"), owner, strict=True))
    rows: list[Record] = []
    row, start = newest or empty, 0
    while True:
        if count := _room(row, columns, start):
            row = _extended(row, {name: of[start : start + count] for name, of in columns.items()})
        if (start := start + count) == len(columns[AT]):
            return [*rows, row]
        times = unpacked(row)[AT]
        rows.append(row | {"starts_at": min(times), "ends_at": max(times) + 1})
        row = empty


def _room(row: Record, columns: Columns, start: int) -> int:
    """Count how many of the calls from `start` on fit in the row."""
    room = max(0, min(CALLS_PER_ROW - _count(row), len(columns[AT]) - start))
    # With `free`, a budget's calls can add up to more than the row's 64-bit totals can hold.
    for name in TOTALLED:
        while row.get(name, 0) + sum(columns[name][start : start + room]) > MAX_AMOUNT:
            room -= 1
    return room if "calls" in row else max(room, 1)


def _count(row: Record) -> int:
    return row["calls"][0][1].count(",") + 1 if "calls" in row else 0


def _extended(row: Record, columns: Columns) -> Record:
    times, earlier, texts = columns[AT], _count(row), dict(row.get("calls", ()))
    latest = [*accumulate(times, max, initial=row.get("last_admitted_at", times[0]))]
    offsets = [*map(sub, times, latest)]
    if not earlier:
        offsets[0] = times[0]
    added = {AT: offsets} | {name: n for name, n in columns.items() if name != AT and any(n)}
    calls = []
    for name in texts | added:
        before = f"{texts[name]}," if name in texts else "0," * earlier
        calls.append([name, before + to_json(added.get(name) or [0] * len(times))[1:-1]])
    totals = {name: row.get(name, 0) + sum(added.get(name, ())) for name in TOTALLED}
    span = {"starts_at": FILLING_STARTS_AT, "ends_at": FOREVER}
    return {**row, **span, **totals, "calls": calls, "last_admitted_at": latest[-1]}
