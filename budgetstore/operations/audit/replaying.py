"""Replaying events in commit order, through the same rules that first wrote them."""

import sqlite3

from budgetstore.operations.audit.lot_audit import LOT_EVENTS, LotAudit
from budgetstore.operations.audit.temporary_storage import SpillingMap
from budgetstore.operations.audit.totals import CounterId, Totals
from budgetstore.operations.damage import Inconsistent, require
from budgetstore.rules.core import lifecycle, nodes, shares
from budgetstore.rules.core.state import (
    ABSENT,
    COST,
    DENIED,
    Account,
    Details,
    GrantUsage,
    Hold,
    Lanes,
    Node,
    Quantities,
    StoredEvent,
)
from budgetstore.rules.ledger.meters import LIFETIME
from budgetstore.rules.limits import alerts, grants, stock
from budgetstore.storage.rows.conversions import ACCOUNT, BUDGET, HOLD
from budgetstore.values import checks, ids
from budgetstore.values.paths import Place, lineage_of, place_of
from budgetstore.vocabulary import EventKind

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

    def add(self, event: StoredEvent) -> Hold | None:
        """Apply the next event, and return its hold. Raises one of DAMAGE if it is impossible."""
        _require_amounts(event.exposure, event.realized, event.unaccounted, event.owed)
        grant, hold_id = event.grant, event.hold_id
        usage = self.usage(grant.account) if grant else None
        # Each event states its grant's usage, which cannot be checked if earlier holds were pruned.
        usage_is_known = event.commit_index > self.pruned_through
        if hold_id is None:
            self._change_budget(event)
            after, moved = None, (ABSENT, ABSENT)
        elif not event.allowed and event.kind in _ADMISSIONS:
            after, moved = self.holds.get(hold_id), (ABSENT, DENIED)
        else:
            before = self.holds.get(hold_id)
            admits = event.kind in _ADMISSIONS
            after = self._open(before, event, hold_id) if admits else _apply_step(before, event)
            self.holds.put(hold_id, after)
            moved = (before.lanes if before else ABSENT, after.lanes)
            if after.places:
                self.totals.move(before, after)
            if "draws" in event.details:
                self.lots.add_draws(event, after, shares.tree_changes(before, after))
            if grant:
                passed = admits and usage_is_known and _passes_a_cap(event, usage)
                usage = self.add_usage(grant.account, shares.grant_change(before, after))
                require(not passed, "it was allowed past its grant's caps")
        if moved != (event.before, event.after):
            raise Inconsistent(
                f"its lanes move {_describe_lanes(event.before, event.after)} "
                f"but the lane table gives {_describe_lanes(*moved)}"
            )
        require(event.allowed != ("denial" in event.details), "its verdict and its denial disagree")
        if usage_is_known and event.usage != usage:
            raise Inconsistent(f"its usage is {event.usage} but the journal gives {usage}")
        return after

    def _open(self, before: Hold | None, event: StoredEvent, hold_id: str) -> Hold:
        require(before is None, "its hold was already admitted")
        account, request_id, first_id = ids.parse_hold(hold_id) or ("", "", "")
        hold = lifecycle.new_hold(event, request_id)
        require(account == hold.account, "its hold id does not name its grant or budget")
        charged = lifecycle.nonzero(event.exposure) if event.kind is EventKind.CONSUME else {}
        settled = lifecycle.added(event.realized, event.owed) if event.owed else event.realized
        require(settled == charged, "its realized amount does not fit its exposure")
        require(event.owed == event.unaccounted, "it waives part of what it records")
        require(hold.admitted_at <= event.recorded_at, "it records usage from its future")
        for place in hold.places:
            self._node(place)
        if first_id != hold_id:
            first = self.holds.get(first_id)
            if first is None:
                raise Inconsistent("its request had no earlier attempt")
            self.holds.put(first_id, lifecycle.count_retry(first, hold_id))
        return hold

    def _node(self, place: Place) -> Node:
        node = self.nodes.get(place.id)
        if node is None:
            raise Inconsistent(f"no earlier event made budget {place.path!r}")
        return node

    def _change_budget(self, event: StoredEvent) -> None:
        kind, place, details = event.kind, event.place, event.details
        if place is None or kind in lifecycle.HOLD_STEPS or kind in _ADMISSIONS:
            raise Inconsistent("it names neither a hold nor a budget that it could apply to")
        if kind is EventKind.BUDGET_CREATED:
            require(self.nodes.get(place.id) is None, "its budget was already made")
            for parent in place.ancestors[-1:]:
                self._node(parent)
            self.nodes.put(place.id, nodes.apply_event(None, kind, place, details))
        elif kind in LOT_EVENTS or "below" in details:
            self._change_balance(self._node(place), event)
        elif kind in (EventKind.TOP_UP, EventKind.THRESHOLD, EventKind.THRESHOLD_ARMED):
            self._node(place)
            self._adjust_counter(place, event)
        elif kind in (EventKind.FREE, EventKind.FREE_UNDONE):
            self._free(place, event)
        else:
            self.nodes.put(place.id, nodes.apply_event(self._node(place), kind, place, details))

    def _change_balance(self, node: Node, event: StoredEvent) -> None:
        if event.kind is EventKind.BALANCE:
            changed = nodes.apply_event(node, event.kind, node.place, event.details)
            self.nodes.put(node.place.id, changed)
            self.lots.check_event(event, node, changed)
        elif "windows" in event.details:  # the event revokes a top-up
            for window in event.details["windows"]:
                amount = checks.amount("amount", window["amount"])
                self.totals.adjust(*_counter_named(node.place, window), top_up=-amount)
        elif event.kind is not EventKind.THRESHOLD:
            self.lots.add(event, node.place)

    def _free(self, place: Place, event: StoredEvent) -> None:
        details, undone = event.details, event.kind is EventKind.FREE_UNDONE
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

    def _adjust_counter(self, place: Place, event: StoredEvent) -> None:
        details = event.details
        counter_id, per = _counter_named(place, details)
        if event.kind is EventKind.TOP_UP:
            self.totals.adjust(counter_id, per, top_up=checks.amount("amount", details["amount"]))
        else:
            checks.amount("percent", details["percent"])
            sign = "-" if event.kind is EventKind.THRESHOLD_ARMED else ""
            self.totals.adjust(counter_id, per, alert=sign + alerts.mark_of(details))


def _apply_step(before: Hold | None, event: StoredEvent) -> Hold:
    if before is None or event.kind not in lifecycle.HOLD_STEPS:
        raise Inconsistent("no earlier event admitted a hold that could take this step")
    grows = event.kind is EventKind.GROW
    require(event.allowed or grows, "this kind cannot be refused")
    require(event.account == before.account, "it names another account than its hold does")
    after = lifecycle.apply_event(before, event)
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


def _passes_a_cap(event: StoredEvent, usage: GrantUsage | None) -> bool:
    def at_most(resource: str, bound: int) -> bool:
        return shares.grant_used(usage, resource) <= bound

    assert event.grant is not None
    return any(grants.refusing_caps(event.grant, event.exposure[COST], at_most))


def _describe_lanes(before: Lanes, after: Lanes) -> str:
    return f"({before[0]} to {after[0]}, {before[1]} to {after[1]})"
