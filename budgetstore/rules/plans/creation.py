"""The command that makes a budget, with its limits, its plan and its calendar."""

from datetime import date, datetime
from typing import Literal

from msgspec.structs import replace

from budgetstore.errors import ConflictError
from budgetstore.rules.budgets.changes import SetLimits
from budgetstore.rules.core.nodes import creation_id
from budgetstore.rules.core.state import Details, Outcome
from budgetstore.rules.core.terms import NO_TERMS, Calendar, Terms
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.plans import missed_changes, steps
from budgetstore.rules.plans.steps import Step
from budgetstore.values import calendars, checks
from budgetstore.values.checks import Duration
from budgetstore.values.instants import FOREVER
from budgetstore.values.limits import Limits, merged, same_limits, stored_limits
from budgetstore.values.paths import BudgetRef

IfExists = Literal["verify", "keep", "update"]


class CreateBudget(SetLimits):
    """The command for `store.create_budget`, or for `budget.child` if the path has a parent."""

    def __init__(
        self,
        budget: BudgetRef,
        *,
        limits: Limits | None = None,
        deadline: datetime | None = None,
        timeout: Duration | None = None,
        if_exists: IfExists = "verify",
        plan: str | None = None,
        tz: str | None = None,
        anchor: date | None = None,
        each_child: str | None = None,
        seats: int | None = None,
    ) -> None:
        self._set_target(budget)
        self.limits = {} if limits is None else stored_limits(limits)
        self.deadline = None if deadline is None else checks.instant("deadline", deadline)
        self.timeout = None if timeout is None else checks.duration("timeout", timeout)
        self.if_exists = checks.choice("if_exists", if_exists, "verify", "keep", "update")
        self.event_id = self._id_or_fresh(None, f"budget:{self.place.id}:limits")
        options = {
            "plan": None if plan is None else checks.text("plan", plan),
            "tz": calendars.zone_name(tz),
            "anchor": calendars.stored_anchor(calendars.checked_anchor(anchor)),
            "each_child": None if each_child is None else checks.text("each_child", each_child),
        }
        self.options = {name: value for name, value in options.items() if value is not None}
        self.seats = None if seats is None else checks.amount("seats", seats)

    def decide(self, ledger: Ledger) -> Outcome:
        place, deadline, updating = self.place, self.deadline, self.if_exists == "update"
        ledger.expect((place,), self.limits if updating else (), ledger.now)
        ledger.find_event(creation_id(place), self.account)  # load it early
        limits = merged({}, self.limits, inheriting=True)
        made_with = {"limits": limits, "deadline": deadline, "timeout": self.timeout} | self.options
        if self.seats not in (None, NO_TERMS.seats):
            made_with["seats"] = self.seats
        existing = ledger.node_if_any(place)
        if existing is not None:
            if updating:
                return self._update(ledger)
            if self.if_exists == "verify" and not _same_arguments(existing.made_with, made_with):
                raise ConflictError(
                    f"budget {place.path!r} exists and was made with other arguments; "
                    "pass if_exists='keep' to use it as it is, or 'update' to apply these"
                )
            return Outcome()
        if place.ancestors:
            ledger.budget(place.ancestors[-1])
        if self.timeout is not None:
            deadline = min(ledger.now + self.timeout, FOREVER if deadline is None else deadline)
        terms = self._terms(ledger, NO_TERMS)
        return Outcome(missed_changes.create_budget(ledger, place, made_with, deadline, terms))

    def _update(self, ledger: Ledger) -> Outcome:
        node = ledger.budget(self.place)
        terms = self._terms(ledger, node.terms)
        if terms == node.terms:
            return super().decide(ledger)
        step = Step("updated", ledger.now, terms, asked=True)
        event = missed_changes.apply_steps(ledger, node, [step])
        return Outcome(super().decide(ledger).event or event)

    def _terms(self, ledger: Ledger, terms: Terms) -> Terms:
        """Apply the options given to `terms`. A scheduled plan stays unless the plan changes."""
        options = self.options
        if options.get("plan", terms.plan) != terms.plan:
            terms = steps.on_plan(terms, ledger.plans, options["plan"])
        if "each_child" in options:
            steps.revisions_of(ledger.plans, options["each_child"])
            terms = replace(terms, own_each_child=options["each_child"])
        terms = steps.on_seats(terms, self.seats)
        own = Calendar(options.get("tz"), options.get("anchor")).under(terms.own_calendar)
        return steps.on_calendar(terms, own, ledger.terms_above(self.place).calendar, ledger.now)


def _same_arguments(recorded: Details, given: Details) -> bool:
    limits = given["limits"]
    return {**recorded, "limits": limits} == given and same_limits(recorded["limits"], limits)
