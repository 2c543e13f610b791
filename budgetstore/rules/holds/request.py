"""What all requests for a hold share: their ids, how repeats are answered, and admission."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, Self

from msgspec.structs import replace

from budgetstore.errors import ChangedRequestError, DuplicateRequestError, InvalidInputError
from budgetstore.rules import posting
from budgetstore.rules.core import lifecycle
from budgetstore.rules.core.state import (
    COST,
    DENIED,
    INVOCATIONS,
    NOTHING,
    Hold,
    Outcome,
    Quantities,
    StoredEvent,
    accounts_of,
)
from budgetstore.rules.holds import attempts, reaping, transitions
from budgetstore.rules.ledger.command import Command
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.limits import capacity, grants, refusals
from budgetstore.rules.limits.misspelling import reject_misspelling
from budgetstore.values import checks, ids
from budgetstore.values.checks import Amounts, Duration
from budgetstore.values.grants import Grant, GrantTerms
from budgetstore.values.instants import FOREVER
from budgetstore.values.paths import BudgetRef, Place, lineage_of, place_for
from budgetstore.values.text.spelling import ExactNames
from budgetstore.vocabulary import EventKind


class Request(Command):
    """A request for a hold on a grant, on budgets, or on a grant and a budget together."""

    kind: ClassVar[EventKind] = EventKind.AUTHORIZE
    strict: ClassVar[bool] = False  # if true, a refusal keeps its event id, and a repeat replays it

    request_id: str
    hold_id: str
    grant: GrantTerms | None = None
    places: tuple[Place, ...]
    amounts: Quantities
    _any_exposure = False  # true if the caller gave no exposure, so a repeat need not match it
    is_anonymous = False  # true if the caller gave no request id
    is_a_try = False  # if true, a refusal is raised by the rule, so nothing is journaled
    _exact_names = True  # true if the library chose the resource names, so none is misspelt

    def _from_grant(
        self, grant: Grant, request_id: str, exposure: int | None, budget: BudgetRef | None
    ) -> None:
        self.grant = terms = checks.instance("grant", grant, Grant).terms
        self.request_id = checks.text("request_id", request_id)
        self.amounts = {COST: _worst_case(terms, exposure, under_a_budget=budget is not None)}
        self._any_exposure = exposure is None
        self.places = () if budget is None else (place_for("budget", budget),)
        self.account, self.accounts = terms.account, accounts_of(terms, self.places)
        self.hold_id = ids.grant_hold(self.request_id, self.account)

    def _from_budget(
        self, budget: BudgetRef, amounts: Amounts, request_id: str | None, also: Iterable[BudgetRef]
    ) -> None:
        place = place_for("budget", budget)
        self.is_anonymous = request_id is None
        self.request_id = (
            ids.fresh() if request_id is None else checks.text("request_id", request_id)
        )
        self.places = (place,) if also == () else (place, *also_places(place, also))
        self.amounts = checks.amounts("amounts", amounts)
        self._exact_names = type(amounts) is ExactNames
        check_size(self.places, len(self.amounts))
        self.account, self.accounts = place.account, accounts_of(None, self.places)
        self.hold_id = ids.tree_hold(self.request_id, place.account, place.id)

    def _set_ttl_and_tags(self, ttl: Duration | None, tags: Mapping[str, str] | None) -> None:
        self.ttl = None if ttl is None else checks.duration("ttl", ttl)
        self.tags = checks.tags(tags)

    @property
    def counters(self) -> int:
        return len(lineage_of(self.places)) * len(self.amounts)

    def for_one_use(self) -> Self:
        if not self.is_anonymous:
            return self
        request_id, place = ids.fresh(), self.places[0]
        hold_id = ids.tree_hold(request_id, place.account, place.id)
        return self._copy_with(request_id=request_id, hold_id=hold_id)

    def as_a_try(self) -> Self:
        return self._copy_with(is_a_try=True)

    def decide(self, ledger: Ledger) -> Outcome:
        """Admit a request id once. After a refusal or a hold given back, it may be tried again."""
        hold_id, account = self.hold_id, self.account
        first = ledger.hold_if_any(hold_id, account)
        if first is not None:
            if live := attempts.live_attempt(ledger, first):
                return self._answer_repeat(ledger, live)
            hold_id = ids.attempt(first.hold_id, first.attempts + 1)
        event_id, recorded = self._admission_event(ledger, hold_id)
        if recorded is not None:
            return posting.replay(ledger, recorded, same=False)
        outcome = self._admit(ledger, hold_id, event_id)
        if outcome.hold is None:
            return outcome
        if first is not None:
            ledger.put_hold(lifecycle.count_retry(first, hold_id))
        if self.dispatches:
            return replace(outcome, hold=transitions.ensure_captured(ledger, outcome.hold))
        return outcome

    def _admission_event(self, ledger: Ledger, hold_id: str) -> tuple[str, StoredEvent | None]:
        """The id for this hold's admission event, and the event itself if it already exists."""
        event_id = ids.authorize_event(hold_id)
        try:
            usual = self.account, hold_id, "authorize"
            recorded = ledger.find_event(event_id, self.account, usual)
            if recorded is None or recorded.allowed:
                return event_id, recorded
        except DuplicateRequestError:
            pass
        # A refused `authorize`, possibly since pruned, has taken the default id, so use another.
        event_id += ":again"
        return event_id, ledger.find_event(event_id, self.account)

    def _answer_repeat(self, ledger: Ledger, hold: Hold) -> Outcome:
        _, recorded = self._admission_event(ledger, hold.hold_id)
        same = recorded is None or self._matches(recorded)
        if self.kind is EventKind.CONSUME and recorded is not None:
            return posting.replay(ledger, recorded, same=same)
        error = DuplicateRequestError if same else ChangedRequestError
        raise error(hold.hold_id, hold.disposition, hold.captured)

    def _matches(self, recorded: StoredEvent) -> bool:
        """Whether the recorded event was for a request with the same arguments as this one."""
        paths = [recorded.place.path, *recorded.details.get("also", ())] if recorded.place else []
        return (
            recorded.kind is self.kind
            and recorded.grant == self.grant
            and (self._any_exposure or recorded.exposure == self.amounts)
            and paths == [place.path for place in self.places]
        )

    def _demand(self) -> Quantities:
        """The amounts to check against limits. A 0 means "not known yet", and needs some room.

        A `consume` drops its zeros, which are real. A `reserve` of only zeros checks nothing.
        """
        amounts = self.amounts
        if self.grant:
            return {**amounts, INVOCATIONS: 1}
        if self.kind is EventKind.CONSUME:
            return lifecycle.nonzero(amounts)
        return amounts if self.dispatches or any(amounts.values()) else NOTHING

    def _admit(self, ledger: Ledger, hold_id: str, event_id: str) -> Outcome:
        grant, places, amounts, now = self.grant, self.places, self.amounts, ledger.now
        consumes = self.kind is EventKind.CONSUME
        details: dict[str, object] = {}
        if places:
            demand = self._demand()
            lineage = ledger.lineage(places, demand, now)
            if not self._exact_names:
                reject_misspelling("amounts", lineage, demand, amounts)
            if demand or self.dispatches:
                capacity.require_live(lineage, now)
            elif consumes:
                return Outcome()
            if len(places) > 1:
                details["also"] = [place.path for place in places[1:]]
        blockers = grants.grant_blockers(ledger, grant, amounts[COST]) if grant else []
        if not places:
            verdict = capacity.Verdict(blockers)
        elif blockers:
            verdict = capacity.admit(ledger, lineage, demand, now, refused_by=blockers)
        else:
            verdict = reaping.admit_making_room(ledger, places, lineage, demand, now)
        details |= verdict.details()
        allowed = not verdict.blockers
        if not allowed:
            if self.is_a_try:
                raise refusals.error(verdict.blockers, ledger.units)
            if not self.strict:
                event_id = ids.refusal_event(hold_id, ledger.next_index)
        elif self.ttl is not None:
            details["until"] = min(now + self.ttl, FOREVER)
        elif ledger.default_ttl and not (self.strict or consumes):
            details["until"] = min(now + ledger.default_ttl.length, FOREVER)
            if ledger.default_ttl.implied:
                details["implied"] = True

        event = StoredEvent(
            ledger.next_index,
            event_id,
            self.kind,
            allowed,
            now,
            ledger.authority,
            hold_id,
            grant,
            places[0] if places else None,
            amounts,
            lifecycle.nonzero(amounts) if consumes and allowed else NOTHING,
            NOTHING,
            details,
            tags=self.tags,
        )
        if allowed:
            hold = lifecycle.new_hold(event, self.request_id)
            posting.admit(ledger, event, hold, verdict.meters)
            return Outcome(event, hold=hold, valid_until=verdict.valid_until, fence=ledger.fence)
        event.after = DENIED
        event.usage = ledger.grant(grant.account).believed if grant else None
        ledger.put_event(event)
        return Outcome(event, fence=ledger.fence)


def _worst_case(grant: GrantTerms, exposure: int | None, *, under_a_budget: bool) -> int:
    if exposure is not None:
        return checks.amount("exposure", exposure)
    if grant.max_cost_per_invocation is not None:
        return grant.max_cost_per_invocation
    if grant.max_total_cost is None and not under_a_budget:
        return 0
    raise InvalidInputError(
        "exposure",
        "is required: with no max_cost_per_invocation, nothing would count against the cap",
    )


def also_places(place: Place, also: Iterable[BudgetRef]) -> list[Place]:
    named = {place_for("also", each) for each in checks.items("also", also, checks.MAX_ALSO)}
    return sorted(named - {place}, key=lambda each: each.path)


def check_size(places: Sequence[Place], resources: int) -> None:
    if resources > checks.MAX_RESOURCES:
        raise InvalidInputError("amounts", f"would hold over {checks.MAX_RESOURCES:,} resources")
    if len(places) > 1 and len(lineage_of(places)) * resources > checks.MAX_COUNTERS:
        raise InvalidInputError("also", f"would move over {checks.MAX_COUNTERS:,} counters at once")
