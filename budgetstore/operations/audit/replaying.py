"""Replaying events in commit order, through the same rules that first wrote them."""

import sqlite3

from budgetstore.operations.audit.lot_audit import LOT_EVENTS, LotAudit
from budgetstore.operations.audit.temporary_storage import SpillingMap
from budgetstore.operations.audit.totals import CounterId, Totals
from budgetstore.operations.damage import Inconsistent, require
from budgetstore.rules.core import lanes, lifecycle, nodes, shares
from budgetstore.rules.core.state import (
    COST,
    Account,
    Details,
    Entry,
    GrantUsage,
    Hold,
    Lanes,
    Node,
    Quantities,
)
from budgetstore.rules.ledger.meters import LIFETIME
from budgetstore.rules.limits import alerts, grants, stock
from budgetstore.storage.rows.conversions import ACCOUNT, BUDGET, HOLD
from budgetstore.values import checks, ids
from budgetstore.values.paths import Place, lineage_of, place_of
from budgetstore.values.vocabulary import EventKind

_ADMISSIONS = (EventKind.AUTHORIZE, EventKind.CONSUME)


class Replay:
    def __init__(self, scratch: sqlite3.Connection) -> None:
        self.pruned_through = 0
        self.totals = Totals(scratch)
        self.lots = LotAudit(scratch)
        self.holds = SpillingMap(scratch, "holds", HOLD.record, HOLD.state)
        self.nodes = SpillingMap(scratch, "budgets", BUDGET.record, BUDGET.state)
        self.usages = SpillingMap(scratch, "accounts", ACCOUNT.record, ACCOUNT.state)

    def usage(self, account: str) -> GrantUsage | None:
        found = self.usages.get(account)
        return found.usage if found else None

    def add_usage(self, account: str, change: GrantUsage) -> GrantUsage:
        """Add `change` to a grant's usage, and return the new usage."""
        usage = shares.plus(self.usage(account) or shares.NO_SHARE, change)
        self.usages.put(account, Account(account, 0, usage))
        return usage

    def add(self, entry: Entry) -> Hold | None:
        """Apply the next event, and return its hold. Raises one of DAMAGE if it is impossible."""
        _require_amounts(entry.exposure, entry.realized, entry.unaccounted, entry.owed)
        grant, hold_id = entry.grant, entry.hold_id
        usage = self.usage(grant.account) if grant else None
        # Each event states its grant's usage, which cannot be checked if earlier holds were pruned.
        usage_is_known = entry.commit_index > self.pruned_through
        if hold_id is None:
            self._change_budget(entry)
            after, moved = None, (lanes.ABSENT, lanes.ABSENT)
        elif not entry.allowed and entry.kind in _ADMISSIONS:
            after, moved = self.holds.get(hold_id), (lanes.ABSENT, lanes.DENIED)
        else:
            before = self.holds.get(hold_id)
            admits = entry.kind in _ADMISSIONS
            after = self._open(before, entry, hold_id) if admits else _apply_step(before, entry)
            self.holds.put(hold_id, after)
            moved = (before.lanes if before else lanes.ABSENT, after.lanes)
            if after.places:
                self.totals.move(before, after)
            if "draws" in entry.details:
                self.lots.add_draws(entry, after, shares.tree_changes(before, after))
            if grant:
                passed = admits and usage_is_known and _passes_a_cap(entry, usage)
                usage = self.add_usage(grant.account, shares.grant_change(before, after))
                require(not passed, "it was allowed past its grant's caps")
        if moved != (entry.before, entry.after):
            raise Inconsistent(
                f"its lanes move {_describe_lanes(entry.before, entry.after)} "
                f"but the lane table gives {_describe_lanes(*moved)}"
            )
        require(entry.allowed != ("denial" in entry.details), "its verdict and its denial disagree")
        if usage_is_known and entry.usage != usage:
            raise Inconsistent(f"its usage is {entry.usage} but the journal gives {usage}")
        return after

    def _open(self, before: Hold | None, entry: Entry, hold_id: str) -> Hold:
        require(before is None, "its hold was already admitted")
        account, request_id, first_id = ids.parse_hold(hold_id) or ("", "", "")
        hold = lifecycle.opened(entry, request_id)
        require(account == hold.account, "its hold id does not name its grant or budget")
        charged = lifecycle.nonzero(entry.exposure) if entry.kind is EventKind.CONSUME else {}
        require(entry.realized == charged, "its realized amount does not fit its exposure")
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

    def _change_budget(self, entry: Entry) -> None:
        kind, place, details = entry.kind, entry.place, entry.details
        if place is None or kind in lifecycle.HOLD_STEPS or kind in _ADMISSIONS:
            raise Inconsistent("it names neither a hold nor a budget that it could apply to")
        if kind is EventKind.BUDGET_CREATED:
            require(self.nodes.get(place.id) is None, "its budget was already made")
            for parent in place.ancestors[-1:]:
                self._node(parent)
            self.nodes.put(place.id, nodes.evolved(None, kind, place, details))
        elif kind in LOT_EVENTS or "below" in details:
            self._change_balance(self._node(place), entry)
        elif kind in (EventKind.TOP_UP, EventKind.THRESHOLD, EventKind.THRESHOLD_ARMED):
            self._node(place)
            self._adjust_counter(place, entry)
        elif kind in (EventKind.FREE, EventKind.FREE_UNDONE):
            self._free(place, entry)
        else:
            self.nodes.put(place.id, nodes.evolved(self._node(place), kind, place, details))

    def _change_balance(self, node: Node, entry: Entry) -> None:
        if entry.kind is EventKind.BALANCE:
            changed = nodes.evolved(node, entry.kind, node.place, entry.details)
            self.nodes.put(node.place.id, changed)
            self.lots.check_event(entry, node, changed)
        elif "windows" in entry.details:  # the event revokes a top-up
            for window in entry.details["windows"]:
                amount = checks.amount("amount", window["amount"])
                self.totals.adjust(*_counter_named(node.place, window), top_up=-amount)
        elif entry.kind is not EventKind.THRESHOLD:
            self.lots.add(entry, node.place)

    def _free(self, place: Place, entry: Entry) -> None:
        details, undone = entry.details, entry.kind is EventKind.FREE_UNDONE
        owed = details.get("owed", {})
        if undone:  # undoing a free can turn owed into consumed, so its `owed` may be negative
            owed = {resource: abs(amount) for resource, amount in owed.items()}
        _require_amounts(details["amounts"], owed)
        named = (place, *map(place_of, details.get("also", ())))
        for each in (place,) if undone else lineage_of(named):
            self._node(each)
            for resource, share in stock.shares_in(details).items():
                for (ends_at, starts_at, per), sign in ((stock.TOTAL_FREED, 1), (LIFETIME, -1)):
                    if any(share):
                        moved = shares.plus(shares.NO_SHARE, share, -sign if undone else sign)
                        self.totals.adjust((each.id, resource, ends_at, starts_at), per, moved)

    def _adjust_counter(self, place: Place, entry: Entry) -> None:
        details = entry.details
        counter_id, per = _counter_named(place, details)
        if entry.kind is EventKind.TOP_UP:
            self.totals.adjust(counter_id, per, top_up=checks.amount("amount", details["amount"]))
        else:
            checks.amount("percent", details["percent"])
            sign = "-" if entry.kind is EventKind.THRESHOLD_ARMED else ""
            self.totals.adjust(counter_id, per, alert=sign + alerts.mark_of(details))


def _apply_step(before: Hold | None, entry: Entry) -> Hold:
    if before is None or entry.kind not in lifecycle.HOLD_STEPS:
        raise Inconsistent("no earlier event admitted a hold that could take this step")
    grows = entry.kind is EventKind.GROW
    require(entry.allowed or grows, "this kind cannot be refused")
    require(entry.account == before.account, "it names another account than its hold does")
    after = lifecycle.evolved(before, entry)
    if grows:
        _require_amounts(after.held)
    return after


def _counter_named(place: Place, details: Details) -> tuple[CounterId, str]:
    ends_at, starts_at, per = alerts.counter_key(details)
    return (place.id, checks.text("resource", details["resource"]), ends_at, starts_at), per


def _require_amounts(*figures: Quantities) -> None:
    for amounts in filter(None, figures):
        for amount in amounts.values():
            if type(amount) is not int or not 0 <= amount <= checks.MAX_AMOUNT:
                raise Inconsistent(
                    f"the amount {checks.shown(amount)} is out of range (0 to 2**63 - 1)"
                )


def _passes_a_cap(entry: Entry, usage: GrantUsage | None) -> bool:
    def at_most(resource: str, bound: int) -> bool:
        return shares.grant_used(usage, resource) <= bound

    assert entry.grant is not None
    return any(grants.refusing_caps(entry.grant, entry.exposure[COST], at_most))


def _describe_lanes(before: Lanes, after: Lanes) -> str:
    return f"({before[0]} to {after[0]}, {before[1]} to {after[1]})"
