"""Holds, budgets and counters, rebuilt from the journal alone. Verify and import both use it.

Both give it each exported table's records through `checks`, in the order of the export format.
Straight after the events they go through `rebuilt`, the tables that an export leaves out.
"""

import sqlite3
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

from budgetstore.operations.audit.plan_checks import PlanChecks
from budgetstore.operations.audit.replaying import Replay
from budgetstore.operations.audit.temporary_storage import Numbers, Shelf
from budgetstore.operations.audit.totals import Where
from budgetstore.operations.damage import Inconsistent, require, require_equal
from budgetstore.operations.retention import checkpoints
from budgetstore.rules import views
from budgetstore.rules.core.state import COST, Account, Entry, Hold
from budgetstore.rules.core.terms import restored_terms
from budgetstore.rules.ledger.meters import LIFETIME
from budgetstore.storage.queries import subtrees
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.tables import Record
from budgetstore.values.instants import BEGINNING, FOREVER, to_datetime

_WHERE = itemgetter("budget_id", "resource", "ends_at", "starts_at")
_MENTION_KEY = "{commit_index}.{ordinal}".format_map
_NAMES = {
    "accounts": ("the usage of", "account"),
    "budgets": ("budget", "path"),
    "checkpoints": ("checkpoint", "scope"),
    "events": ("event", "event_id"),
    "holds": ("hold", "hold_id"),
    "mentions": ("a mention by event number", "commit_index"),
    "plans": ("plan", "name"),
}


class Rebuild:
    """Each check raises one of DAMAGE if its record is amiss."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._replay = replay = Replay(scratch)
        self._positions, self._plans = Numbers(), PlanChecks()
        self.journal: Record = {}
        self._mentions = Shelf(scratch, "mentions", _MENTION_KEY, subtrees.MENTION)
        self.rebuilt: list[Shelf[Any]] = [replay.nodes, replay.holds, self._mentions]
        self.checks: dict[str, Callable[[Record], object]] = {
            "journal": self._add_journal,
            "checkpoints": self._add_checkpoint,
            "plans": self._plans.add,
            "events": self.add_event,
            "counters": self._check_counter,
            "accounts": self._check_usage,
        }

    def _add_journal(self, record: Record) -> None:
        self.journal = {"numbered_through": 0} | record
        self._replay.pruned_through = self._replay.lots.pruned_through = record["pruned_through"]

    def _add_checkpoint(self, record: Record) -> None:
        scope, resource, consumed, owed = itemgetter("scope", "resource", "consumed", "owed")(
            record
        )
        replay = self._replay
        if scope.startswith("grant:"):
            base = (0, 0, consumed, owed) if resource == COST else (consumed, 0, 0, 0)
            replay.add_usage(scope, replay.usage(scope), base)
        elif "calls" in record:
            replay.totals.add_runs({(scope, resource): checkpoints.checked_shares(record)})
        else:
            where = (scope, resource, record["ends_at"], record["starts_at"])
            replay.totals.mark(where, share=(consumed, 0, record["unaccounted"], owed))

    def add_event(self, record: Record, vet: Callable[[Entry], None] | None = None) -> Hold | None:
        """Gives the event's hold, as it then is."""
        entry = conversions.EVENT.state(record)
        if not (entry.grant or entry.place):
            raise Inconsistent("it names neither a grant nor a budget")
        if vet is not None:
            vet(entry)
        hold = self._replay.add(entry)
        if "terms" in entry.details:
            self._plans.require_copy(restored_terms(entry.details["terms"]))
        expected = conversions.EVENT.record(entry)
        if hold and "hold_index" in record:
            expected["hold_index"] = hold.commit_index
        require_equal(record, expected)
        if entry.position is not None:
            self._take_position(entry.position)
        elif entry.commit_index <= self.journal["numbered_through"]:
            raise Inconsistent("it has lost its position")
        if entry.place:
            for mention in subtrees.mentions(entry, hold):
                self._mentions.put(_MENTION_KEY(subtrees.MENTION.record(mention)), mention)
        return hold

    def _take_position(self, position: int) -> None:
        """Followers would miss an event with no position of its own."""
        require(0 < position <= self.journal["last_position"], "its position was never given out")
        require(position not in self._positions, "an earlier event has the same position")
        self._positions.add(position)

    def place_checkpoint(self, record: Record) -> Record:
        """Once the events are in, check its account. Version 1 of the export gives it none."""
        account = self._account_of(record["scope"])
        require(record.setdefault("account", account) == account, "it names another account")
        return record

    def _account_of(self, scope: str) -> str:
        if scope.startswith("grant:"):
            return scope
        node = self._replay.nodes.get(scope)
        if node is None:
            raise Inconsistent(
                f"no event made a budget with the id {scope!r}; "
                "an id follows from the exact path, so a name may have been edited or normalised"
            )
        return node.place.account

    def _check_counter(self, record: Record) -> None:
        account = self._account_of(record["budget_id"])
        record.setdefault("account", account)
        stated = conversions.COUNTER.state(record)
        expected = self._replay.totals.expected(stated)
        views.past_window("", stated)  # fails on whatever a later read would
        require_equal(record, conversions.COUNTER.record(expected) | {"account": account})
        if stated.key == LIFETIME and (node := self._replay.nodes.get(stated.budget_id)):
            self._replay.lots.check_counter(node, stated)

    def _check_usage(self, record: Record) -> None:
        rebuilt = self._replay.usages.tick_off(record["account"])
        require_equal(
            record, rebuilt or conversions.ACCOUNT.record(Account(record["account"], 0, None))
        )

    def missing(self) -> Iterator[str]:
        """What the journal needs and no record gave."""
        yield from self._plans.missing()
        for where in list(self._replay.totals.unchecked()):
            yield f"{self._counter_name(where)} is missing"
        for record in self._replay.usages.records():
            yield f"{self.name_of('accounts', record)} is missing"

    def name_of(self, table: str, record: Record) -> str:
        if table == "counters":
            return self._counter_name(_WHERE(record))
        noun, column = _NAMES.get(table) or (f"a row of {table}", "account")
        return f"{noun} {record.get(column)!r}"

    def _counter_name(self, where: Where) -> str:
        budget_id, resource, ends_at, starts_at = where
        node = self._replay.nodes.get(budget_id)
        within = BEGINNING < starts_at < ends_at < FOREVER
        window = f" in the window from {to_datetime(starts_at).isoformat()}" if within else ""
        return f"the counter of {resource!r} on {node.place.path if node else budget_id!r}{window}"
