"""The SQL of a call's write, written once for both databases. It knows no budget rule.

A write is a few lists of items, such as the holds that changed. Each list has a `Step`, which says
what must be true of an item's stored row, and how that row changes. In the SQL, `:name` is a field
of the item, and `:new_version` is the write's token.

PostgreSQL runs the steps inside `budgetstore_write`, and checks a row in the statement that changes
it. SQLite checks every item in one SELECT, and then writes.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from budgetstore.storage.rows.conversions import USAGE
from budgetstore.storage.rows.tables import Table, Tables

Items = dict[str, list[Any]]  # by the name of a step, in the order of `STEPS`
FIELD = re.compile(r"(?<!:):([a-z_]+)")
_TABLES = Tables(None)


class Step(NamedTuple):
    table: Table
    fields: Sequence[str]  # of an item, in order. One that is not a column is an integer.
    key: str = ""  # which stored rows an item is about
    requires: str = ""  # the write fails unless this is true of those rows,
    may_be_absent: str = "false"  # or there is no such row and this is true
    updates: Mapping[str, str] = {}
    inserts: Mapping[str, str] = {}  # the row to add if there is none


def _as_given(columns: Sequence[str]) -> dict[str, str]:
    return {
        name: ":new_version" if name in ("version", "token") else f":{name}" for name in columns
    }


def _adding(table: Table) -> Step:
    return Step(table, table.columns, inserts=_as_given(table.columns))


def _unchanged(table: Table, id_column: str) -> Step:
    """The row has the version that the rules saw. A null version means that they saw no row."""
    fields, key = ("account", id_column, "version"), f"{id_column} = :{id_column}"
    return Step(table, fields, key, "version = :version", ":version IS NULL")


def _unused(table: Table, id_column: str) -> Step:
    return Step(table, ("account", id_column), f"{id_column} = :{id_column}", "false", "true")


FENCE = Step(
    _TABLES.fence,
    ("revision", "generation", "lease_id", "pruned"),
    "id = 1",
    # The generation alone is not enough: another schema or a restored backup could have the same.
    ":revision BETWEEN oldest_writer AND revision AND generation = :generation"
    " AND coalesce(lease_id, '') = coalesce(:lease_id, '') AND pruned = :pruned",
)

# PostgreSQL updates the row, and does not only lock it. A joined call at REPEATABLE READ then
# fails if its snapshot lacks a write to the account.
_TREES = _unchanged(_TABLES.accounts, "account")._replace(
    fields=("account", "version"),
    updates={"version": "version"},
    inserts=_as_given(("account", "version")),
)

_ADDED = [f"added_{name}" for name in USAGE]
_GRANTS = _TREES._replace(
    # The usage is what the rules saw. What is added to it is null if the rules did not touch it.
    fields=(
        *("account", "version", "next_version", "capability_id", "grant_index", *USAGE, *_ADDED),
        *("fewest_calls", "most_calls", "least_cost", "most_cost", "exact"),
    ),
    requires=f"""{_TREES.requires}
        AND coalesce(invocation_count, 0) BETWEEN :fewest_calls AND :most_calls
        AND coalesce(exposed + realized + owed, 0) BETWEEN :least_cost AND :most_cost
        AND (:exact = 0 OR ({", ".join(USAGE)}) = ({", ".join(f":{name}" for name in USAGE)}))""",
    updates={"version": ":next_version"}
    | {name: f"coalesce(coalesce({name}, 0) + :added_{name}, {name})" for name in USAGE},
    inserts=_as_given(("account", "version", "capability_id", "grant_index"))
    | {name: f":{name} + :added_{name}" for name in USAGE},
)

_FIGURES = ("consumed", "reserved", "unaccounted", "owed")
_ITS_COUNTERS = "budget_id = :budget_id AND resource = :resource AND per = :per"
# `figures` has one bit for each of the four that belongs in the sum.
_TOTAL = " + ".join(f"{name} * (:figures >> {bit} & 1)" for bit, name in enumerate(_FIGURES))
_SUMS = Step(
    _TABLES.counters,
    (
        *("account", "budget_id", "resource", "per"),
        *("ends_from", "ends_to", "starts_from", "starts_to", "figures", "low", "high"),
    ),
    f"""{_ITS_COUNTERS}
        AND ends_at BETWEEN :ends_from AND :ends_to
        AND starts_at BETWEEN :starts_from AND :starts_to""",
    f"coalesce(sum({_TOTAL}), 0)\n        BETWEEN :low AND :high",
)

# An item's figures are differences. `most` is the highest stored use that leaves room for them.
_COUNTERS = Step(
    _TABLES.counters,
    (*_TABLES.counters.columns, "most"),
    f"{_ITS_COUNTERS} AND ends_at = :ends_at AND starts_at = :starts_at",
    "consumed + reserved + owed <= :most",
    "true",
    _as_given(_TABLES.counters.changing)
    | {name: f"{name} + :{name}" for name in _FIGURES}
    | {
        "last_admitted_at": "CASE WHEN last_admitted_at > :last_admitted_at THEN last_admitted_at"
        " ELSE coalesce(:last_admitted_at, last_admitted_at) END"
    },
    _as_given(_TABLES.counters.columns),
)

_HOLD_VERSIONS = _unchanged(_TABLES.holds, "hold_id")

# Accounts are locked in the order of their keys, in which grants come before trees.
GUARDED_STEPS = {
    "grants": _GRANTS,
    "trees": _TREES,
    "budget_versions": _unchanged(_TABLES.budgets, "budget_id"),
    "sums": _SUMS,
    "hold_versions": _HOLD_VERSIONS,
    "unused_ids": _unused(_TABLES.events, "event_id"),
    # `prune` replaces an id by its digest without locking the account, so digests are checked last.
    "unused_digests": _unused(_TABLES.pruned_ids, "digest"),
    "changed_holds": _HOLD_VERSIONS._replace(
        fields=_TABLES.holds.columns, updates=_as_given(_TABLES.holds.changing)
    ),
    "budgets": _adding(_TABLES.budgets)._replace(
        key="budget_id = :budget_id",
        may_be_absent="true",
        updates=_as_given(_TABLES.budgets.changing),
    ),
    "counters": _COUNTERS,
}
# These rows carry commit indexes, which are given out only once every guard has held.
NUMBERED_STEPS = {
    "new_holds": _adding(_TABLES.holds),
    "mentions": _adding(_TABLES.mentions),
    "events": _adding(_TABLES.events),
}
STEPS = GUARDED_STEPS | NUMBERED_STEPS
