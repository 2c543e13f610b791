"""The commands that add a credit, and that revoke a credit or a top-up."""

from datetime import datetime

from budgetstore.errors import BudgetOverflowError, InvalidInputError, NotFoundError
from budgetstore.rules import posting
from budgetstore.rules.budgets import top_ups
from budgetstore.rules.core.state import Node, Outcome, StoredEvent
from budgetstore.rules.credits import journal
from budgetstore.rules.credits.views import no_allowance
from budgetstore.rules.credits.wallet import allowances, earmarks, lots
from budgetstore.rules.ledger.command import BudgetCommand
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values import checks
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.credits import DEFAULT_PRIORITY, MAX_LOTS
from budgetstore.values.instants import to_datetime
from budgetstore.values.paths import BudgetRef
from budgetstore.vocabulary import EventKind


class Credit(BudgetCommand):
    """The command for `budget.credit`, which adds a lot of credit to a balance."""

    request_id: str

    def __init__(
        self,
        budget: BudgetRef,
        resource: str,
        amount: int,
        *,
        request_id: str,
        expires: datetime | None = None,
        starts: datetime | None = None,
        priority: int = DEFAULT_PRIORITY,
    ) -> None:
        self._set_target(budget)
        self.request_id = checks.text("request_id", request_id)
        self.event_id = lots.credit_id(self.place, lots.lot_id(self.request_id))
        self.resource = checks.text("resource", resource)
        self.amount = checks.amount("amount", amount)
        self.expires = None if expires is None else checks.instant("expires", expires)
        self.starts = None if starts is None else checks.instant("starts", starts)
        self.priority = checks.amount("priority", priority)
        if self.starts is not None and self.expires is not None and self.expires <= self.starts:
            raise InvalidInputError("expires", "must be later than `starts`")

    def decide(self, ledger: Ledger) -> Outcome:
        """A repeat may give other dates, since callers often compute them from the clock."""
        place, resource, kind = self.place, self.resource, EventKind.CREDIT
        recorded = ledger.find_event(self.event_id, self.account)
        lineage = ledger.lineage((place,), (resource,), ledger.now)
        asked = {"resource": resource, "amount": self.amount, "priority": self.priority}
        if recorded is not None:
            same = recorded.kind is kind and asked.items() <= recorded.details.items()
            return posting.replay(ledger, recorded, same=same)
        if not allowances.of(lineage[-1], resource):
            raise no_allowance(lineage, resource)
        if self.expires is not None and self.expires <= ledger.now:
            problem = f"has passed ({to_datetime(self.expires).isoformat()})"
            raise InvalidInputError("expires", f"{problem}, so the credit could never be spent")
        meter = ledger.meter(place, resource, ledger.now)
        editor = journal.open_wallet(ledger, meter)
        unexpired = (lot for lot in editor.lots.values() if editor.as_of < lot.expires_at)
        unspent = [lot for lot in unexpired if lot.remaining]
        if sum(lot.allowance is None for lot in unspent) >= MAX_LOTS:
            problem = f"already has {MAX_LOTS:,} unspent credits on {place.path!r}"
            raise InvalidInputError("resource", f"{resource!r} {problem}; add fewer, larger ones")
        if sum(lot.remaining for lot in unspent) + self.amount > MAX_AMOUNT:
            raise BudgetOverflowError(resource)
        details = asked | {
            "request_id": self.request_id,
            "lot": lots.lot_id(self.request_id),
            "starts_at": self.starts,
            "expires_at": self.expires,
            "age": editor.wallet.serial,
        }
        event = ledger.add_event(kind, self.event_id, place, details)
        editor.add_credit(lots.from_credit(event), ledger.now)
        journal.store_wallet(ledger, meter, editor)
        return Outcome(event)


class Revoke(BudgetCommand):
    """The command for `budget.revoke`, which takes back what is left of a credit or top-up."""

    request_id: str

    def __init__(self, budget: BudgetRef, request_id: str) -> None:
        self._set_target(budget)
        self.request_id = checks.text("request_id", request_id)
        self.event_id = lots.revoke_id(self.place, lots.lot_id(self.request_id))

    def decide(self, ledger: Ledger) -> Outcome:
        """If one request id bought both a credit and a top-up, both are revoked."""
        place, request_id = self.place, self.request_id
        ledger.expect((place,), (), ledger.now)
        added = lots.credit_id(place, lots.lot_id(request_id)), top_ups.top_up_id(place, request_id)
        revokes = self.event_id, top_ups.revoke_id(place, request_id)
        credit, top_up, *revoked = ledger.load_events(self.account, *added, *revokes)
        ledger.budget(place)
        outcomes, voids = [], (_revoke_credit, top_ups.revoke)
        for granted, done, void in zip((credit, top_up), revoked, voids, strict=True):
            if done is not None:
                outcomes.append(posting.replay(ledger, done, same=done.kind is EventKind.REVOKE))
            elif granted is not None and granted.kind in (EventKind.CREDIT, EventKind.TOP_UP):
                node = ledger.budget(place, (granted.details["resource"],))
                outcomes.append(Outcome(void(ledger, node, granted, request_id)))
        if not outcomes:
            raise NotFoundError("credit or top-up", request_id)
        return min(outcomes, key=lambda outcome: outcome.replayed)


def _revoke_credit(ledger: Ledger, node: Node, credit: StoredEvent, request_id: str) -> StoredEvent:
    place, resource, lot_id = node.place, credit.details["resource"], credit.details["lot"]
    meter = ledger.meter(place, resource, ledger.now)
    editor, voided = journal.open_wallet(ledger, meter), 0
    if lot := editor.lots.get(lot_id):
        voided = lot.remaining if editor.as_of < lot.expires_at else 0
        editor.put(lot, remaining=0, revoked=voided, lapsed=lot.lapsed + lot.remaining - voided)
        earmarks.trim(editor, without=[lot_id])  # open holds may not draw on a revoked credit
        editor.check_alerts()
    details = {"resource": resource, "amount": voided, "request_id": request_id, "lot": lot_id}
    event = ledger.add_event(EventKind.REVOKE, lots.revoke_id(place, lot_id), place, details)
    journal.store_wallet(ledger, meter, editor)
    return event
