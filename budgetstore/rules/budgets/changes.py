"""The commands that make a budget, change its limits, top it up and cancel it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from budgetstore.errors import BudgetOverflowError, ConflictError, InvalidInputError, NotFoundError
from budgetstore.rules import posting
from budgetstore.rules.core import nodes
from budgetstore.rules.core.command import BudgetCommand
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.meters import Meter
from budgetstore.rules.core.state import Details, Entry, Node, Outcome, Span
from budgetstore.rules.limits import alerts, capacity, windows
from budgetstore.values import checks, ids
from budgetstore.values.checks import MAX_AMOUNT, Duration
from budgetstore.values.instants import FOREVER
from budgetstore.values.limits import Limits, StoredLimits, merged, stored_limits
from budgetstore.values.paths import BudgetRef
from budgetstore.values.vocabulary import EventKind, Period

IfExists = Literal["verify", "keep", "update"]


class SetLimits(BudgetCommand):
    """`budget.set_limits`."""

    event_id: str
    limits: StoredLimits

    def __init__(self, budget: BudgetRef, limits: Limits, *, event_id: str | None = None) -> None:
        self._on(budget)
        self.event_id = self._repeatable(event_id, f"budget:{self.place.id}:limits")
        self.limits = stored_limits(limits)

    def decide(self, ledger: Ledger) -> Outcome:
        """A change that changes nothing is written only if the caller named it, for replay."""
        place, event_id, now = self.place, self.event_id, ledger.now
        recorded = ledger.recorded(event_id, self.account)
        node = ledger.lineage((place,), self.limits, now)[-1]
        kind, details = EventKind.LIMITS_SET, {"limits": self.limits}
        if recorded is not None:
            same = recorded.place == place and recorded.details == details
            return posting.replay(ledger, recorded, same=same)
        changed = nodes.evolved(node, kind, place, details)
        if self._stem is not None and changed.stored_limits == node.stored_limits:
            return Outcome()
        ledger.require_lock()  # others open the old limits' windows without a word
        ledger.put_node(changed)
        entry = posting.note(ledger, kind, event_id, place, details)
        for resource in self.limits:
            # Opening the windows now counts what was already spent in them, once and in this call.
            meter = windows.in_force(ledger, changed, resource, now)
            for span in (meter.lifetime, *meter.windows(now)):
                meter.keep(span)
            for span, amount in [*_top_ups_to_carry(node, meter, now)]:
                carry_id = f"budget:{place.id}:carry:{ids.digest(event_id)}:{span.per}:{resource}"
                carried = {"amount": amount, "carried": True}
                _raise_limit(ledger, changed, carry_id, meter, span, carried)
        return Outcome(entry)


def _top_ups_to_carry(before: Node, meter: Meter, now: int) -> Iterator[tuple[Span, int]]:
    """A new zone or anchor opens a new window, which is owed the top-ups of the one it replaces."""
    current = meter.windows(now)
    for window in current:
        replaced = [each for each in current if each.per == window.per]
        if old := before.limits.get(window.resource, {}).get(window.per):
            replaced = [each for each in replaced if each.key == windows.key_of(old, now)]
        owed = max((each.top_up for each in replaced), default=0) - window.top_up
        if owed > 0 and window.window_limit is not None:
            yield window, owed


class CreateBudget(SetLimits):
    """`store.create_budget`, or `child` for a path with a parent."""

    def __init__(
        self,
        budget: BudgetRef,
        *,
        limits: Limits | None = None,
        deadline: datetime | None = None,
        timeout: Duration | None = None,
        if_exists: IfExists = "verify",
    ) -> None:
        self._on(budget)
        self.limits = {} if limits is None else stored_limits(limits)
        self.deadline = None if deadline is None else checks.instant("deadline", deadline)
        self.timeout = None if timeout is None else checks.duration("timeout", timeout)
        self.if_exists = checks.choice("if_exists", if_exists, "verify", "keep", "update")
        self.event_id = self._repeatable(None, f"budget:{self.place.id}:limits")

    def decide(self, ledger: Ledger) -> Outcome:
        place, deadline, updating = self.place, self.deadline, self.if_exists == "update"
        ledger.expect((place,), self.limits if updating else (), ledger.now)
        event_id = f"budget:{place.id}:create"
        ledger.recorded(event_id, self.account)  # so that the first read looks for it too
        limits = merged({}, self.limits)
        made_with = {"limits": limits, "deadline": deadline, "timeout": self.timeout}
        existing = ledger.node_if_any(place)
        if existing is not None:
            if updating:
                return super().decide(ledger)
            if self.if_exists == "verify" and existing.made_with != made_with:
                raise ConflictError(
                    f"budget {place.path!r} exists and was made with other arguments; "
                    "pass if_exists='keep' to use it as it is, or 'update' to apply these limits"
                )
            return Outcome()
        if place.ancestors and ledger.node_if_any(place.ancestors[-1]) is None:
            raise NotFoundError("budget", place.ancestors[-1].path)
        if self.timeout is not None:
            deadline = min(ledger.now + self.timeout, FOREVER if deadline is None else deadline)
        kind, details = EventKind.BUDGET_CREATED, {"made_with": made_with, "deadline": deadline}
        posting.step_id(ledger, event_id, self.account)
        ledger.put_node(nodes.evolved(None, kind, place, details))
        return Outcome(posting.note(ledger, kind, event_id, place, details))


class TopUp(BudgetCommand):
    """`budget.top_up`."""

    event_id: str

    def __init__(
        self,
        budget: BudgetRef,
        resource: str,
        amount: int,
        *,
        request_id: str,
        per: str | None = None,
    ) -> None:
        self._on(budget)
        self.request_id = checks.text("request_id", request_id)
        self.event_id = f"budget:{self.place.id}:top-up:{self.request_id}"
        self.resource = checks.text("resource", resource)
        self.amount = checks.amount("amount", amount)
        self.per = None if per is None else checks.word("per", per, Period).value

    def decide(self, ledger: Ledger) -> Outcome:
        place, resource, amount, per = self.place, self.resource, self.amount, self.per
        recorded = ledger.recorded(self.event_id, self.account)
        node = ledger.lineage((place,), (resource,), ledger.now)[-1]
        if recorded is not None:
            asked = {"resource": resource, "amount": amount} | ({"per": per} if per else {})
            same = recorded.kind is EventKind.TOP_UP and asked.items() <= recorded.details.items()
            return posting.replay(ledger, recorded, same=same)
        meter = windows.in_force(ledger, node, resource, ledger.now)
        bounds = [b for b in capacity.bounds(node, meter, ledger.now) if per in (None, b.span.per)]
        if not bounds:
            which = f"{per} limit" if per else "limit"
            raise InvalidInputError(
                "resource", f"{resource!r} has no {which} on {place.path!r} to raise"
            )
        if len(bounds) > 1:
            periods = ", ".join(sorted(repr(bound.span.per) for bound in bounds))
            raise InvalidInputError(
                "per", f"must choose among the limits on {resource!r}: {periods}"
            )
        [bound] = bounds
        if bound.limit + amount > MAX_AMOUNT:
            raise BudgetOverflowError(resource)
        details = {"amount": amount}
        return Outcome(_raise_limit(ledger, node, self.event_id, meter, bound.span, details))


def _raise_limit(
    ledger: Ledger, node: Node, event_id: str, meter: Meter, span: Span, details: Details
) -> Entry:
    ledger.revise(node, meter, span, top_up=span.top_up + details["amount"])
    details = {**alerts.naming(span), **details}
    return posting.note(ledger, EventKind.TOP_UP, event_id, node.place, details)


class Cancel(BudgetCommand):
    """`budget.cancel`. Descendants are not touched: every admission reads its whole lineage."""

    event_id: str

    def __init__(self, budget: BudgetRef) -> None:
        self._on(budget)
        self.event_id = f"budget:{self.place.id}:cancel"

    def decide(self, ledger: Ledger) -> Outcome:
        kind, place = EventKind.BUDGET_CANCELLED, self.place
        recorded = ledger.recorded(self.event_id, self.account)
        node = ledger.lineage((place,), (), ledger.now)[-1]
        if node.cancelled:
            return Outcome(recorded, replayed=True)
        posting.step_id(ledger, self.event_id, self.account)
        ledger.put_node(nodes.evolved(node, kind, place, {}))
        return Outcome(posting.note(ledger, kind, self.event_id, place, {}))
