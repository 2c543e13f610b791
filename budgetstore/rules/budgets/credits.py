"""The commands that add a credit, and that revoke a credit or a top-up."""

from datetime import datetime

from budgetstore.errors import BudgetOverflowError, InvalidInputError, NotFoundError, stated
from budgetstore.rules import posting
from budgetstore.rules.budgets import top_ups
from budgetstore.rules.core.state import Outcome, StoredEvent
from budgetstore.rules.credits import journal, revoking
from budgetstore.rules.credits.views import no_allowance
from budgetstore.rules.credits.wallet import allowances, lots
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
        price: int = 0,
    ) -> None:
        self._set_target(budget)
        self.request_id = checks.text("request_id", request_id)
        self.event_id = lots.credit_id(self.place, lots.lot_id(self.request_id))
        self.resource = checks.text("resource", resource)
        self.amount = checks.amount("amount", amount)
        self.expires = None if expires is None else checks.instant("expires", expires)
        self.starts = None if starts is None else checks.instant("starts", starts)
        self.priority = checks.amount("priority", priority)
        self.price = checks.amount("price", price)
        if self.price and not self.amount:
            raise InvalidInputError("price", "needs an `amount` above 0, or it is never earned")
        if self.starts is not None and self.expires is not None and self.expires <= self.starts:
            raise InvalidInputError("expires", "must be later than `starts`")

    def decide(self, ledger: Ledger) -> Outcome:
        """A repeat may give other dates, since callers often compute them from the clock."""
        place, resource, kind = self.place, self.resource, EventKind.CREDIT
        recorded = ledger.find_event(self.event_id, self.account)
        lineage = ledger.lineage((place,), (resource,), ledger.now)
        asked = {"resource": resource, "amount": self.amount, "priority": self.priority}
        asked |= {"price": self.price} if self.price else {}
        if recorded is not None:
            same = recorded.kind is kind and asked.items() <= recorded.details.items()
            same = same and recorded.details.get("price", 0) == self.price
            return posting.replay(ledger, recorded, same=same)
        if not allowances.of(lineage[-1], resource):
            raise no_allowance(lineage, resource)
        if self.expires is not None and self.expires <= ledger.now:
            problem = f"has passed ({to_datetime(self.expires).isoformat()})"
            raise InvalidInputError("expires", f"{problem}, so the credit could never be spent")
        meter = ledger.meter(place, resource, ledger.now)
        editor = journal.open_wallet(ledger, meter)
        unexpired = (lot for lot in editor.lots.values() if editor.as_of < lot.expires_at)
        unspent = [lot for lot in unexpired if lot.remaining and not lot.is_postpaid]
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
    """The command for `budget.revoke`, which takes back a credit or a top-up."""

    request_id: str

    def __init__(
        self, budget: BudgetRef, request_id: str, amount: int | None = None, *, debt: bool = False
    ) -> None:
        self._set_target(budget)
        self.request_id = checks.text("request_id", request_id)
        self.event_id = lots.revoke_id(self.place, lots.lot_id(self.request_id))
        self.amount = None if amount is None else checks.amount("amount", amount)
        self.debt = checks.instance("debt", debt, bool)

    def decide(self, ledger: Ledger) -> Outcome:
        """If one request id bought both a credit and a top-up, a whole revoke takes both."""
        place, request_id, lot_id = self.place, self.request_id, lots.lot_id(self.request_id)
        ledger.expect((place,), (), ledger.now)
        event_ids = lots.credit_id(place, lot_id), top_ups.top_up_id(place, request_id)
        credit, top_up, top_up_revoked = ledger.load_events(
            self.account, *event_ids, top_ups.revoke_id(place, request_id)
        )
        ledger.budget(place)
        outcomes = []
        if credit is not None and credit.kind is EventKind.CREDIT:
            outcomes.append(self._revoke_credit(ledger, credit))
        if top_up is not None and top_up.kind is EventKind.TOP_UP:
            if self.amount is None:
                outcomes.append(self._revoke_top_up(ledger, top_up, top_up_revoked))
            elif not outcomes:
                raise InvalidInputError("amount", "is for a credit; a top-up is revoked whole")
        if not outcomes:
            raise NotFoundError("credit or top-up", request_id)
        return min(outcomes, key=lambda outcome: outcome.replayed)

    def _revoke_credit(self, ledger: Ledger, credit: StoredEvent) -> Outcome:
        resource, size = credit.details["resource"], credit.details["amount"]
        total = size if self.amount is None else self.amount
        ledger.budget(self.place, (resource,))
        if total > size:
            [whole] = stated(ledger.units.of(resource), size)
            raise InvalidInputError("amount", f"is more than the credit, which was {whole}")
        earlier = revoking.Revokes(ledger, self.place, credit.details["lot"])
        if done := earlier.covering(total, self.debt):
            return posting.replay(ledger, done, same=True)
        return Outcome(revoking.revoke(ledger, credit, earlier, total, debt=self.debt))

    def _revoke_top_up(
        self, ledger: Ledger, top_up: StoredEvent, done: StoredEvent | None
    ) -> Outcome:
        if done is not None:
            return posting.replay(ledger, done, same=done.kind is EventKind.REVOKE)
        node = ledger.budget(self.place, (top_up.details["resource"],))
        return Outcome(top_ups.revoke(ledger, node, top_up, self.request_id))
