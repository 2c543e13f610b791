"""The commands that change a budget's plan and seats, which webhooks send late and twice."""

from datetime import datetime

from msgspec.structs import replace

from budgetstore.errors import InvalidInputError
from budgetstore.rules import posting
from budgetstore.rules.core.state import Details, Node, Outcome, StoredEvent
from budgetstore.rules.core.terms import Calendar, Terms, stored_terms
from budgetstore.rules.ledger.command import BudgetCommand
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.plans import missed_changes, steps
from budgetstore.rules.plans.steps import Step
from budgetstore.values import calendars, checks, ids
from budgetstore.values.instants import ONE_SECOND, to_datetime
from budgetstore.values.paths import BudgetRef, Place
from budgetstore.vocabulary import EventKind

# How far an `as_of` may be ahead of the clock. One far ahead would shut out every later move.
_MOST_AHEAD = 86_400 * ONE_SECOND


class SetPlan(BudgetCommand):
    """The command for `budget.set_plan`, which changes plan now or schedules a change."""

    def __init__(
        self,
        budget: BudgetRef,
        name: str | None,
        *,
        seats: int | None = None,
        at: datetime | None = None,
        restart: bool = False,
        as_of: datetime | None = None,
        event_id: str | None = None,
    ) -> None:
        self._set_target(budget)
        self.name = None if name is None else checks.text("name", name)
        self.seats = None if seats is None else checks.amount("seats", seats)
        self.at = None if at is None else checks.instant("at", at)
        self.restart = checks.instance("restart", restart, bool)
        self.as_of = None if as_of is None else checks.instant("as_of", as_of)
        stem = f"budget:{self.place.id}:plan"
        if event_id is None and self.as_of is not None:  # the same call again is then a replay
            arguments = self.name, self.seats, self.at, self.restart, self.as_of
            event_id = f"{stem}:{ids.digest(repr(arguments))}"
        if event_id is None and self.restart:
            problem = "needs an `event_id` or an `as_of`, so that a repeat cannot grant again"
            raise InvalidInputError("restart", problem)
        self.event_id = self._id_or_fresh(event_id, stem)

    def decide(self, ledger: Ledger) -> Outcome:
        """A call that changes nothing is recorded only if it has an event id, to allow replay."""
        name, seats, at, as_of, now = self.name, self.seats, self.at, self.as_of, ledger.now
        recorded = ledger.find_event(self.event_id, self.account)
        node = ledger.budget(self.place)
        asked: dict[str, object] = {"cause": "set", "plan": name, "at": at}
        options = {"seats": seats, "as_of": as_of}
        if recorded is not None:  # `restart` is not compared, as it may follow from the budget
            return _replay(ledger, recorded, self.place, asked | options)
        asked |= {option: value for option, value in options.items() if value is not None}
        terms = steps.on_seats(steps.on_plan(node.terms, ledger.plans, name), seats)
        self._check_times(now)
        if as_of is not None and as_of < node.terms.as_of:
            return Outcome(ignored=True)
        later = at is not None and at > now and (name != node.terms.plan or seats is not None)
        if later:
            terms = replace(node.terms, next_plan=name, next_plan_at=at, next_seats=seats)
        if as_of is not None:
            terms = replace(terms, as_of=as_of)
        if self.restart and (as_of is None or as_of > _restarted_through(terms, now)):
            return Outcome(self._restart(ledger, node, terms, asked))
        step = Step("set", now, terms, asked=True, seats_from=None if seats is None else at)
        if self._id_prefix is not None and not missed_changes.changes_terms(node, step):
            return Outcome()
        if later:
            details = asked | {"terms": stored_terms(replace(terms, ended_peaks=[]))}
            kind = EventKind.PLAN_SCHEDULED
            return Outcome(ledger.change_budget(kind, self.event_id, self.place, details))
        return Outcome(missed_changes.apply_steps(ledger, node, [step], self.event_id, asked))

    def _check_times(self, now: int) -> None:
        if self.restart and self.at is not None and self.at > now:
            raise InvalidInputError("restart", "begins a cycle now, so `at` cannot be later")
        if self.as_of is not None and self.as_of > now + _MOST_AHEAD:
            problem = "is over a day ahead; pass the time at which the change was made, not due"
            raise InvalidInputError("as_of", problem)

    def _restart(self, ledger: Ledger, node: Node, terms: Terms, asked: Details) -> StoredEvent:
        """Anchor the calendar at this instant. That event's id is numbered, for idle children."""
        at = max(ledger.now, terms.calendar.last_restart(ledger.now))
        own = Calendar(terms.own_calendar.tz, calendars.stored_anchor(to_datetime(at)), at)
        terms = steps.on_calendar(terms, own, ledger.terms_above(self.place).calendar, at)
        if self.as_of is not None:
            terms = replace(terms, restart_as_of=self.as_of)
        step = Step("restart", at, terms, asked=True, seats_from=at)
        missed_changes.apply_steps(ledger, node, [step])
        details = {"since": at, "terms": stored_terms(ledger.nodes[self.place.id].terms), **asked}
        return ledger.change_budget(EventKind.PLAN_SET, self.event_id, self.place, details)


def _restarted_through(terms: Terms, now: int) -> int:
    """A move from this instant or before needs no new cycle, because one has begun since."""
    return max(terms.restart_as_of, terms.calendar.last_restart(now))


class SetSeats(BudgetCommand):
    """The command for `budget.set_seats`, which leaves the plan and any scheduled move alone."""

    def __init__(self, budget: BudgetRef, seats: int, *, event_id: str | None = None) -> None:
        self._set_target(budget)
        self.event_id = self._id_or_fresh(event_id, f"budget:{self.place.id}:seats")
        self.seats = checks.amount("seats", seats)

    def decide(self, ledger: Ledger) -> Outcome:
        recorded = ledger.find_event(self.event_id, self.account)
        node = ledger.budget(self.place)
        asked = {"cause": "seats", "seats": self.seats}
        if recorded is not None:
            return _replay(ledger, recorded, self.place, asked)
        if self._id_prefix is not None and self.seats == node.terms.seats:
            return Outcome()
        step = Step("seats", ledger.now, steps.on_seats(node.terms, self.seats), asked=True)
        return Outcome(missed_changes.apply_steps(ledger, node, [step], self.event_id, asked))


def _replay(ledger: Ledger, recorded: StoredEvent, place: Place, asked: Details) -> Outcome:
    same = all(recorded.details.get(name) == value for name, value in asked.items())
    return posting.replay(ledger, recorded, same=same and recorded.place == place)
