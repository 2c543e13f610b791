"""The command that records usage which has already happened, so that no limit may refuse it."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from budgetstore.errors import BudgetOverflowError, HistoryPrunedError, InvalidInputError
from budgetstore.rules import posting
from budgetstore.rules.core import lifecycle
from budgetstore.rules.core.state import Node, Outcome, StoredEvent
from budgetstore.rules.credits import backdating
from budgetstore.rules.credits.wallet.parts import billed_in
from budgetstore.rules.holds.request import Request
from budgetstore.rules.ledger.facts import Question
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter
from budgetstore.rules.limits import capacity, windows
from budgetstore.rules.limits.kinds.balance import BalanceBound
from budgetstore.rules.limits.misspelling import reject_misspelling
from budgetstore.values import checks
from budgetstore.values.checks import Amounts
from budgetstore.values.instants import CLOCK_SKEW, to_datetime
from budgetstore.values.paths import BudgetRef
from budgetstore.vocabulary import EventKind


class PrunedUntil(Question[int], frozen=True):
    """The instant from which no history has been pruned."""


class Record(Request):
    """The command for `budget.record`. Its event is a `consume`, with `at` in its details."""

    kind = EventKind.CONSUME

    def __init__(
        self,
        budget: BudgetRef,
        amounts: Amounts,
        *,
        request_id: str,
        at: datetime | None = None,
        also: Iterable[BudgetRef] = (),
        tags: Mapping[str, str] | None = None,
    ) -> None:
        self._from_budget(budget, amounts, checks.text("request_id", request_id), also)
        self._set_ttl_and_tags(None, tags)
        self.at = None if at is None else checks.instant("at", at)

    def _admit(self, ledger: Ledger, hold_id: str, event_id: str) -> Outcome:
        at, used = self._checked_time(ledger), lifecycle.nonzero(self.amounts)
        lineage = ledger.lineage(self.places, used, at)
        if at < ledger.now:
            _require_unpruned(ledger, at)
        if not self._exact_names:
            reject_misspelling("amounts", lineage, used, self.amounts)
        if not used:
            return Outcome()
        meters, fitting = [], dict(used)
        for node in lineage:
            for resource, amount in used.items():
                meter = windows.open_windows(ledger, node, resource, at)
                if capacity.storable(node, meter, at, amount) < amount:
                    raise BudgetOverflowError(resource)
                fitting[resource] = min(fitting[resource], _room(ledger, node, meter, at, amount))
                meters.append((node, meter))
        owed = lifecycle.nonzero({name: used[name] - n for name, n in fitting.items()})
        details: dict[str, object] = {"at": at} if at < ledger.now else {}
        if len(self.places) > 1:
            details["also"] = [place.path for place in self.places[1:]]
        stamp = ledger.next_index, event_id, self.kind, True, ledger.now, ledger.authority
        figures = self.amounts, lifecycle.nonzero(fitting), owed
        event = StoredEvent(
            *stamp, hold_id, None, self.places[0], *figures, details, owed=owed, tags=self.tags
        )
        hold = lifecycle.new_hold(event, self.request_id)
        posting.admit(ledger, event, hold, meters)
        return Outcome(event, hold=hold, fence=ledger.fence)

    def _checked_time(self, ledger: Ledger) -> int:
        at = ledger.now if self.at is None else self.at
        if at > ledger.now + CLOCK_SKEW:
            raise InvalidInputError("at", f"is in the future ({to_datetime(at).isoformat()})")
        return min(at, ledger.now)


def _require_unpruned(ledger: Ledger, at: int) -> None:
    """Call this after `Ledger.lineage`, which loads the fence."""
    if ledger.fence and ledger.fence.pruned and at < (until := ledger.ask(PrunedUntil())):
        raise HistoryPrunedError(
            f"history before {to_datetime(until).isoformat()} was pruned, so no report could "
            "show usage from then; record it at a later time"
        )


def _room(ledger: Ledger, node: Node, meter: Meter, at: int, amount: int) -> int:
    """How much of `amount` fits every limit that one budget had at `at`."""
    for bound in capacity.bounds(ledger, node, meter, at):
        wallet = node.wallets[meter.resource] if isinstance(bound, BalanceBound) else None
        if wallet and backdating.applies(wallet, at, ledger.now):
            # Today's lots pay for whatever that time's cannot, but today's postpaid room does not.
            if not bound.fits(amount + billed_in(wallet.free.items())):
                amount = backdating.payable(ledger, meter, at, amount)
        elif bound.enforced and bound.caps_charges and not bound.fits(amount):
            amount = bound.room()
    return amount
