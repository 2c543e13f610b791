"""The commands that admit work: authorize, reserve, spend, consume and grow."""

from collections.abc import Iterable, Mapping

from budgetstore.errors import InvariantError
from budgetstore.rules import posting
from budgetstore.rules.core import lifecycle
from budgetstore.rules.core.state import Outcome
from budgetstore.rules.holds import reaping, transitions
from budgetstore.rules.holds.request import Request, check_size
from budgetstore.rules.ledger.command import HoldCommand
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.limits import capacity
from budgetstore.rules.limits.misspelling import reject_misspelling
from budgetstore.values import checks, ids
from budgetstore.values.checks import Amounts, Duration
from budgetstore.values.grants import Grant
from budgetstore.values.paths import BudgetRef
from budgetstore.values.text.spelling import ExactNames
from budgetstore.vocabulary import EventKind


class Authorize(Request):
    """The command for `store.authorize`: hold against a grant, or record a refusal."""

    strict = True

    def __init__(
        self,
        grant: Grant,
        request_id: str,
        *,
        exposure: int | None = None,
        budget: BudgetRef | None = None,
        ttl: Duration | None = None,
        event_id: str | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        self._from_grant(grant, request_id, exposure, budget)
        self._set_ttl_and_tags(ttl, tags)
        if event_id is None:
            self.event_id = ids.authorize_event(self.hold_id)
        else:
            self.event_id = checks.identifier("event_id", event_id)

    def decide(self, ledger: Ledger) -> Outcome:
        """A repeated event id gets its first answer again, even if that was a refusal."""
        existing = ledger.hold_if_any(self.hold_id, self.account)
        recorded = ledger.find_event(self.event_id, self.account)
        if recorded is not None:
            same = recorded.hold_id == self.hold_id and self._matches(recorded)
            outcome = posting.replay(ledger, recorded, same=same)
            if recorded.allowed:
                transitions.require_not_given_back(ledger.hold(self.hold_id, self.account))
            return outcome
        if existing is not None:
            raise InvariantError(
                f"hold {self.hold_id!r} exists; repeat its event id, or use a new request id",
                self.hold_id,
            )
        return self._admit(ledger, self.hold_id, self.event_id)


class SpendGrant(Request):
    """The command for `store.spend`. To settle the hold, attach to the decision's `hold_id`."""

    dispatches = True

    def __init__(
        self,
        grant: Grant,
        request_id: str,
        *,
        exposure: int | None = None,
        budget: BudgetRef | None = None,
        ttl: Duration | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        self._from_grant(grant, request_id, exposure, budget)
        self._set_ttl_and_tags(ttl, tags)


class Reserve(Request):
    """The command for `budget.reserve`. To settle the hold, attach to the decision's `hold_id`."""

    def __init__(
        self,
        budget: BudgetRef,
        amounts: Amounts,
        *,
        request_id: str | None = None,
        ttl: Duration | None = None,
        also: Iterable[BudgetRef] = (),
        tags: Mapping[str, str] | None = None,
    ) -> None:
        self._from_budget(budget, amounts, request_id, also)
        self._set_ttl_and_tags(ttl, tags)


class Spend(Reserve):
    """The command for `budget.spend`. To settle the hold, attach to the decision's `hold_id`."""

    dispatches = True


class Consume(Request):
    """The command for `budget.consume`. Give it a `request_id` if the batch may be repeated."""

    kind = EventKind.CONSUME

    def __init__(
        self,
        budget: BudgetRef,
        amounts: Amounts,
        *,
        request_id: str | None = None,
        also: Iterable[BudgetRef] = (),
        tags: Mapping[str, str] | None = None,
    ) -> None:
        self._from_budget(budget, amounts, request_id, also)
        self._set_ttl_and_tags(None, tags)


class Grow(HoldCommand):
    """The command for a hold's `grow`. The extra counts in the windows that admitted the hold."""

    def __init__(self, hold_id: str, amounts: Amounts, *, event_id: str | None = None) -> None:
        self._set_target(hold_id)
        self.event_id = self._id_or_fresh(event_id, f"{hold_id}:grow")
        self.amounts = checks.amounts("amounts", amounts)
        self._exact_names = type(amounts) is ExactNames

    def decide(self, ledger: Ledger) -> Outcome:
        kind, amounts = EventKind.GROW, self.amounts
        recorded = ledger.find_event(self.event_id, self.account)
        hold = ledger.locked_hold(self.hold_id, self.account)
        if hold.grant:
            raise lifecycle.step_error(
                hold, "belongs to a grant, and only a budget's hold can grow"
            )
        if recorded is not None:
            return transitions.replay_step(ledger, recorded, hold, kind, amounts)
        transitions.require_authority(ledger, hold)
        lifecycle.require_open(hold)
        named = {*hold.held, *amounts}
        check_size(hold.places, len(named))
        # Growing by 0 means "amount not known yet" and needs room, unless some is already held.
        demand = {name: n for name, n in amounts.items() if n or not hold.held.get(name)}
        lineage = ledger.lineage(hold.places, demand, hold.admitted_at)
        if not self._exact_names:
            reject_misspelling("amounts", lineage, demand, named)
        capacity.require_live(lineage, ledger.now)
        verdict = reaping.admit_making_room(
            ledger, hold.places, lineage, demand, hold.admitted_at, growing=self.hold_id
        )
        details = verdict.details()
        return posting.advance(ledger, hold, kind, self.event_id, amounts, details=details)
