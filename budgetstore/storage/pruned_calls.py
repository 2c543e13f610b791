"""The record that `prune` keeps of each call, packed many to a row of the checkpoints.

A row has calls of one budget and resource that were admitted within its span, and their totals.
Its `calls` is a list of columns, each a name and its numbers. Calls of 7 and 8, admitted 50
microseconds apart, are [["at", "1741608000000000,50"], ["consumed", "7,8"]]. A column of zeros is
left out. The numbers are text because PostgreSQL's jsonb takes a dozen bytes for each number.

A budget's newest calls are in a row that spans all time, so that `prune` can find it and fill it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from operator import sub

from budgetstore.storage.tables import Record
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.jsontext import from_json, to_json

# A list for each figure's name, and one for AT, with an item for each call.
Columns = dict[str, list[int]]
AT = "at"
TOTALLED = ("consumed", "unaccounted", "owed")
IN_A_ROW = 40  # SQLite gives a row of over 1,000 bytes a page of its own
# The span of the row that is being filled. That of a lifetime checkpoint starts at BEGINNING.
FILLING = {"starts_at": BEGINNING + 1, "ends_at": FOREVER}


def unpacked(row: Record) -> Columns:
    columns = {name: from_json(f"[{numbers}]") for name, numbers in row["calls"]}
    columns[AT] = [*accumulate(columns[AT])]
    return columns


def packed(columns: Columns) -> Record:
    """A row's calls, and the columns that follow from them."""
    times = columns[AT]
    calls = [[AT, to_json([*map(sub, times, [0, *times])])[1:-1]]]
    for name in sorted(columns):
        if name != AT and any(columns[name]):
            calls.append([name, to_json(columns[name])[1:-1]])
    row: Record = {name: sum(columns.get(name, ())) for name in TOTALLED}
    row["calls"], row["last_admitted_at"] = calls, max(times)
    return row


def extended(columns: Columns, calls: Sequence[Mapping[str, int]]) -> Columns:
    """Each of `calls` has AT and those of its figures that are not zero."""
    zeros = [0] * len(columns.get(AT, ()))
    return {
        name: columns.get(name, zeros) + [call.get(name, 0) for call in calls]
        for name in set(columns).union(*calls)
    }


def in_rows(columns: Columns) -> Iterator[Record]:
    """Full rows, each with the span of its calls, and last the row that is still being filled."""
    starts = range(0, len(columns[AT]), IN_A_ROW)
    for start in starts:
        part = {name: numbers[start : start + IN_A_ROW] for name, numbers in columns.items()}
        row = packed(part)
        if start == starts[-1]:
            yield row | FILLING
        else:
            yield row | {"starts_at": min(part[AT]), "ends_at": row["last_admitted_at"] + 1}


def each_call(row: Record) -> Iterator[tuple[int, dict[str, int]]]:
    """When each of a row's calls was admitted, and its figures."""
    columns = unpacked(row)
    for at, *figures in zip(columns.pop(AT), *columns.values(), strict=True):
        yield at, dict(zip(columns, figures, strict=True))
