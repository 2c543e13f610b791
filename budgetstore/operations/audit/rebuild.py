"""Rebuilding holds, budgets and counters from the journal alone, for `verify` and for import.

The caller passes each table's records to that table's function in `checks`, in the order of the
export format. Once the events are in, `rebuilt` has the tables that an export leaves out.
"""

import sqlite3
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

from budgetstore.operations.audit.plan_checks import PlanChecks
from budgetstore.operations.audit.replaying import Replay
from budgetstore.operations.audit.temporary_storage import BitSet, SpillingMap
from budgetstore.operations.audit.totals import CounterId
from budgetstore.operations.damage import Inconsistent, require, require_equal
from budgetstore.operations.retention import checkpoints
from budgetstore.rules import views
from budgetstore.rules.core.state import COST, Account, Hold, StoredEvent
from budgetstore.rules.core.terms import restored_terms
from budgetstore.rules.ledger.meters import LIFETIME
from budgetstore.storage.queries import subtrees
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.tables import Record
from budgetstore.values.instants import BEGINNING, FOREVER, to_datetime

_COUNTER_ID = itemgetter("budget_id", "resource", "ends_at", "starts_at")
_MENTION_KEY = itemgetter("commit_index", "ordinal")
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
    """Checks records against the journal. A check raises one of DAMAGE if its record is wrong."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._replay = replay = Replay(scratch)
        self._positions, self._plans = BitSet(), PlanChecks()
        self.journal: Record = {}
        self._mentions = SpillingMap[Record](scratch, "mentions")
        # Each table that an export leaves out, and the function that gives a record's key in it.
        self.rebuilt: dict[SpillingMap[Any], Callable[[Record], Any]] = {
            replay.nodes: itemgetter("budget_id"),
            replay.holds: itemgetter("hold_id"),
            self._mentions: _MENTION_KEY,
        }
        # These are in the order in which the tables must be checked.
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
        replay, scope, resource = self._replay, record["scope"], record["resource"]
        consumed, owed = record["consumed"], record["owed"]
        if scope.startswith("grant:"):
            base = (0, 0, consumed, owed) if resource == COST else (consumed, 0, 0, 0)
            replay.add_usage(scope, base)
        elif "calls" in record:
            replay.totals.add_runs({(scope, resource): checkpoints.checked_shares(record)})
        else:
            counter_id = (scope, resource, record["ends_at"], record["starts_at"])
            replay.totals.adjust(counter_id, share=(consumed, 0, record["unaccounted"], owed))

    def add_event(
        self, record: Record, check: Callable[[StoredEvent], None] | None = None
    ) -> Hold | None:
        """Replay and check an event. Return the event's hold as it stands afterwards, if any."""
        event = conversions.EVENT.state(record)
        require(event.grant or event.place, "it names neither a grant nor a budget")
        if check is not None:
            check(event)
        hold = self._replay.add(event)
        if "terms" in event.details:
            self._plans.require_copy(restored_terms(event.details["terms"]))
        expected = conversions.EVENT.record(event)
        if hold and "hold_index" in record:
            expected["hold_index"] = hold.commit_index
        require_equal(record, expected)
        if event.position is not None:
            self._take_position(event.position)
        elif event.commit_index <= self.journal["numbered_through"]:
            raise Inconsistent("it has lost its position")
        for mention in subtrees.mentions(event, hold):
            self._mentions.put(_MENTION_KEY(mention), mention)
        return hold

    def _take_position(self, position: int) -> None:
        """Check that a position is valid and unique. Otherwise followers would miss its event."""
        require(0 < position <= self.journal["last_position"], "its position was never given out")
        require(position not in self._positions, "an earlier event has the same position")
        self._positions.add(position)

    def with_account(self, record: Record) -> Record:
        """Check a checkpoint's account, or fill it in for format 1. Call after the events."""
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
        views.past_window("", stated)  # raises now for anything that would break a later read
        require_equal(record, conversions.COUNTER.record(expected) | {"account": account})
        if stated.key == LIFETIME and (node := self._replay.nodes.get(stated.budget_id)):
            self._replay.lots.check_counter(node, stated)

    def _check_usage(self, record: Record) -> None:
        rebuilt = self._replay.usages.pop_record(record["account"])
        require_equal(
            record, rebuilt or conversions.ACCOUNT.record(Account(record["account"], 0, None))
        )

    def missing(self) -> Iterator[str]:
        """Describe each plan, counter and usage that the journal implies but no record had."""
        yield from self._plans.missing()
        for counter_id in self._replay.totals.unchecked():
            yield f"{self._counter_name(counter_id)} is missing"
        for record in self._replay.usages.records():
            yield f"{self.name_of('accounts', record)} is missing"

    def name_of(self, table: str, record: Record) -> str:
        if table == "counters":
            return self._counter_name(_COUNTER_ID(record))
        noun, column = _NAMES.get(table) or (f"a row of {table}", "account")
        return f"{noun} {record.get(column)!r}"

    def _counter_name(self, counter_id: CounterId) -> str:
        budget_id, resource, ends_at, starts_at = counter_id
        node = self._replay.nodes.get(budget_id)
        within = BEGINNING < starts_at < ends_at < FOREVER
        window = f" in the window from {to_datetime(starts_at).isoformat()}" if within else ""
        return f"the counter of {resource!r} on {node.place.path if node else budget_id!r}{window}"
