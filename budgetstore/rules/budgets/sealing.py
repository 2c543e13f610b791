"""The command that begins an erasure. From then on, no rule can use the budget or any below it."""

from secrets import token_hex

from budgetstore.errors import InvariantError
from budgetstore.rules import posting
from budgetstore.rules.core.state import Outcome
from budgetstore.rules.ledger.command import BudgetCommand
from budgetstore.rules.ledger.facts import Question
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values import checks, ids
from budgetstore.values.paths import BudgetRef, Place, lineage_of
from budgetstore.vocabulary import ERASED, EventKind

# An erasure's event id has this prefix until the last step, so unfinished erasures can be found.
UNFINISHED = "erasing:"


class AnOpenHold(Question[str | None], frozen=True):
    """The id of any one open hold on this budget or below it, or None."""

    place: Place


class Seal(BudgetCommand):
    """Seals a budget, unless already sealed. Raises DuplicateRequestError if already erased."""

    def __init__(self, budget: BudgetRef, request_id: str) -> None:
        self._set_target(budget)
        self.request_id = checks.text("request_id", request_id)
        self.event_id = f"{UNFINISHED}{self.place.id}:{ids.digest(self.request_id)}"

    def decide(self, ledger: Ledger) -> Outcome:
        place, kind = self.place, EventKind.BUDGET_ERASED
        ledger.require_lock()
        found = ledger.node_if_any(place)
        if found is not None and ERASED in found.suspension:
            return Outcome()
        posting.step_id(ledger, self.event_id, self.account)
        ledger.budget(place)
        unwritten = (
            hold.hold_id
            for hold in ledger.holds.values()
            if hold.closed_at is None and place in lineage_of(hold.places)
        )
        if hold_id := next(unwritten, None) or ledger.ask(AnOpenHold(place)):
            raise still_open(place, hold_id)
        return Outcome(ledger.change_budget(kind, self.event_id, place, {"salt": token_hex(16)}))


def still_open(place: Place, hold_id: str) -> InvariantError:
    return InvariantError(
        f"budget {place.path!r} cannot be erased while hold {hold_id!r} is open; "
        "suspend the budget, settle or reap its holds, and erase it again",
        hold_id,
    )
