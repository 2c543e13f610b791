"""Holds, budgets and counters, rebuilt from the journal alone. Verify and import both use it."""

import sqlite3
from collections.abc import Iterator
from typing import Any

from budgetstore import models
from budgetstore.errors import BudgetStoreError
from budgetstore.operations.scratch import Shelf
from budgetstore.operations.totals import CounterKey, Totals
from budgetstore.rules import views
from budgetstore.rules.budgets import budgets
from budgetstore.rules.core import lanes, lifecycle, shares
from budgetstore.rules.core.state import COST, Checkpoint, Counter, Entry, GrantUsage, Hold, Node
from budgetstore.rules.limits import capacity
from budgetstore.storage import rows
from budgetstore.storage.maintenance import Journal
from budgetstore.values import checks, ids
from budgetstore.values.instants import BEGINNING, FOREVER, to_datetime
from budgetstore.values.jsontext import from_json
from budgetstore.values.paths import Place
from budgetstore.values.vocabulary import EventKind

_ADMISSIONS = (EventKind.AUTHORIZE, EventKind.CONSUME)


class Inconsistent(Exception):
    """The journal contradicts itself."""


# What decoding or replaying a damaged record can raise.
DAMAGE = (
    Inconsistent,
    BudgetStoreError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
)


def described(damage: Exception) -> str:
    if isinstance(damage, Inconsistent | BudgetStoreError):
        return str(damage)
    return f"it is malformed ({type(damage).__name__}: {damage})"


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise Inconsistent(problem)


def differences(stored: dict[str, Any], rebuilt: dict[str, Any]) -> str:
    return "; ".join(
        f"{name} is {value!r} but the journal gives {rebuilt[name]!r}"
        for name, value in stored.items()
        if value != rebuilt[name]
    )


def _event_fields(row: rows.Row) -> dict[str, Any]:
    """With JSON parsed, since tools that pass a file through may reorder its keys."""
    return {
        column.name: from_json(value) if value and type(column.type) is models.JsonText else value
        for column, value in zip(models.EventRow.__table__.columns, row, strict=True)
    }


class Rebuild:
    """Give it the checkpoints, then the events in commit order. Then it can check counters."""

    def __init__(self, scratch: sqlite3.Connection, journal: Journal) -> None:
        self._scratch, self._journal = scratch, journal
        self._pruned_through = journal.pruned_through
        scratch.execute("CREATE TABLE positions (position INTEGER PRIMARY KEY)")
        self._totals = Totals(scratch)
        self.holds: Shelf[Hold] = Shelf(scratch, "holds", rows.hold_row, rows.hold_from)
        self.nodes: Shelf[Node] = Shelf(scratch, "nodes", rows.node_row, rows.node_from)
        self.usages: Shelf[GrantUsage] = Shelf(scratch, "usages", list, tuple)

    def add_checkpoint(self, checkpoint: Checkpoint) -> None:
        scope, resource, _, _, consumed, unaccounted, _ = checkpoint
        if not scope.startswith("grant:"):
            return self._totals.mark(checkpoint[:4], consumed, unaccounted)
        base = (0, 0, consumed) if resource == COST else (consumed, 0, 0)
        return self.usages.put(scope, shares.plus(self.usages.take(scope) or shares.NO_SHARE, base))

    def add_event(self, entry: Entry, row: rows.Row) -> None:
        """Raises one of DAMAGE if the event cannot follow those before it, or its row is amiss."""
        self._replay(entry)
        token, position = row[2], row[-1]
        written = rows.event_row(entry, token, position)
        if written != tuple(row):
            problem = differences(_event_fields(row), _event_fields(written))
            _require(not problem, problem)
        self._take_position(entry.commit_index, position)

    def _take_position(self, commit_index: int, position: int | None) -> None:
        """Followers would miss an event with no position of its own."""
        if position is None:
            _require(commit_index > self._journal.numbered_through, "it has lost its position")
            return
        _require(0 < position <= self._journal.last_position, "its position was never given out")
        try:
            self._scratch.execute("INSERT INTO positions VALUES (?)", [position])
        except sqlite3.IntegrityError:
            raise Inconsistent("an earlier event has the same position") from None

    def _replay(self, entry: Entry) -> None:
        usage = self.usages.get(entry.grant.account) if entry.grant else None
        if entry.hold_id is None:
            moved = self._change_budget(entry)
        elif entry.kind in _ADMISSIONS and not entry.allowed:
            moved = (lanes.ABSENT, lanes.DENIED)
        else:
            before, after = self._change_hold(entry, entry.hold_id)
            moved = (before.lanes if before else lanes.ABSENT, after.lanes)
            if after.places:
                self._totals.move(before, after)
            if after.grant:
                passed = before is None and self._passes_a_cap(entry, usage)
                usage = shares.usage_after(usage, before, after)
                self.usages.put(after.grant.account, usage)
                _require(not passed, "it was allowed past its grant's caps")
        if moved != (entry.before, entry.after):
            raise Inconsistent(
                f"its lanes move {_lanes(entry.before, entry.after)} "
                f"but the lane table gives {_lanes(*moved)}"
            )
        _require(
            entry.allowed != ("denial" in entry.details), "its verdict and its denial disagree"
        )
        # An earlier event's usage counted holds that are now known only as a checkpoint.
        if entry.commit_index > self._pruned_through and entry.usage != usage:
            raise Inconsistent(f"its usage is {entry.usage} but the journal gives {usage}")

    def _passes_a_cap(self, entry: Entry, usage: GrantUsage | None) -> bool:
        if entry.grant is None or entry.commit_index <= self._pruned_through:
            return False
        return capacity.grant_denial(entry.grant, usage, entry.exposure[COST]) is not None

    def _change_hold(self, entry: Entry, hold_id: str) -> tuple[Hold | None, Hold]:
        before = self.holds.get(hold_id)
        if entry.kind in _ADMISSIONS:
            _require(before is None, "its hold was already admitted")
            after = self._open(entry, hold_id)
        else:
            if before is None or entry.kind not in lifecycle.HOLD_STEPS:
                raise Inconsistent("no earlier event admitted a hold that could take this step")
            _require(entry.allowed or entry.kind is EventKind.GROW, "this kind cannot be refused")
            account = entry.grant.account if entry.grant else entry.place and entry.place.account
            _require(account == before.account, "it names another account than its hold does")
            after = lifecycle.evolved(before, entry)
        self.holds.put(hold_id, after)
        return before, after

    def _open(self, entry: Entry, hold_id: str) -> Hold:
        account, request_id, first_id = ids.parse_hold(hold_id) or ("", "", "")
        hold = lifecycle.opened(entry, request_id)
        _require(account == hold.account, "its hold id does not name its grant or budget")
        charged = lifecycle.nonzero(entry.exposure) if entry.kind is EventKind.CONSUME else {}
        _require(entry.realized == charged, "its realized amount does not fit its exposure")
        for place in hold.places:
            self._node(place)
        if first_id != hold_id:
            first = self.holds.get(first_id)
            if first is None:
                raise Inconsistent("its request had no earlier attempt")
            self.holds.put(first_id, lifecycle.retried(first, hold_id))
        return hold

    def _node(self, place: Place) -> Node:
        node = self.nodes.get(place.id)
        if node is None:
            raise Inconsistent(f"no earlier event made budget {place.path!r}")
        return node

    def _change_budget(self, entry: Entry) -> tuple[Any, Any]:
        kind, place, details = entry.kind, entry.place, entry.details
        if place is None or kind in lifecycle.HOLD_STEPS or kind in _ADMISSIONS:
            raise Inconsistent("it names neither a hold nor a budget that it could apply to")
        if kind is EventKind.BUDGET_CREATED:
            _require(self.nodes.get(place.id) is None, "its budget was already made")
            for parent in place.ancestors[-1:]:
                self._node(parent)
            self.nodes.put(place.id, budgets.evolved(None, kind, place, details))
        elif kind in (EventKind.LIMITS_SET, EventKind.BUDGET_CANCELLED):
            self.nodes.put(place.id, budgets.evolved(self._node(place), kind, place, details))
        else:
            self._node(place)
            start, end = details["starts_at"], details["resets_at"]
            if end is None:
                start, end = BEGINNING, FOREVER
            key = (place.id, checks.text("resource", details["resource"]), end, start)
            if kind is EventKind.TOP_UP:
                self._totals.mark(key, top_up=checks.amount("amount", details["amount"]))
            else:
                self._totals.mark(key, percent=checks.amount("percent", details["percent"]))
        return lanes.ABSENT, lanes.ABSENT

    def counter_problem(self, stated: Counter) -> str | None:
        if self.nodes.get(stated.budget_id) is None:
            return f"{self._counter_name(stated[:4])} belongs to no budget"
        expected = self._totals.expected(stated)
        views.past_window("", stated)  # fails on whatever a later read would
        if expected == stated:
            return None
        return (
            f"{self._counter_name(stated[:4])}: {differences(stated._asdict(), expected._asdict())}"
        )

    def missing_counters(self) -> Iterator[str]:
        for key in list(self._totals.unchecked()):
            yield f"{self._counter_name(key)} is missing"

    def _counter_name(self, key: CounterKey) -> str:
        budget_id, resource, ends_at, starts_at = key
        node = self.nodes.get(budget_id)
        within = BEGINNING < starts_at < ends_at < FOREVER
        window = f" in the window from {to_datetime(starts_at).isoformat()}" if within else ""
        return f"the counter of {resource!r} on {node.place.path if node else budget_id!r}{window}"

    def usage_problem(self, row: rows.Row) -> str | None:
        """Check a grant's row. Its rebuilt usage is taken, so that those left over are missing."""
        stored, rebuilt = rows.usage_from(row), self.usages.take(row[0])
        if tuple(row) == rows.account_row(row[0], row[1], rebuilt):
            return None
        names = ("invocation_count", "exposed", "realized")
        figures = (dict(zip(names, each or (None,) * 3, strict=True)) for each in (stored, rebuilt))
        problem = differences(*figures) or "its columns name another grant"
        return f"the usage of {row[0]!r}: {problem}"


def _lanes(before: tuple[str, str], after: tuple[str, str]) -> str:
    return f"({before[0]} to {after[0]}, {before[1]} to {after[1]})"
