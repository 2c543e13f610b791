"""Changing what a budget may spend: its plan, its limits, and whether it is suspended."""

from functools import partial

from budgetstore import BudgetStore, Decision, LimitKind
from budgetstore.console.actions.action import BudgetAction, Field
from budgetstore.console.display.limits import Rule
from budgetstore.console.display.times import counted
from budgetstore.console.problems import Problem, not_allowed, not_found
from budgetstore.console.visit import Visit

_NEW_KEYS = ("month", "week", "day", "hour", "lifetime", "concurrent")
NEW_RULES = {key: Rule.from_key(key) for key in _NEW_KEYS}
UNLIMITED = Field("unlimited", "Allow this to leave spending unlimited", "checkbox", required=False)


def _confirm_unlimited(visit: Visit, resources: set[str]) -> None:
    if resources and UNLIMITED.name not in visit.request.form:
        names = {each if visit.access.shows_resource(each) else "other usage" for each in resources}
        advice = (
            f"The budget would have no limit or balance of its own on {' or '.join(sorted(names))}."
            f" To go ahead, tick “{UNLIMITED.label}”."
        )
        raise Problem(400, "This would make spending unlimited", advice)


class ChangePlan(BudgetAction):
    title = "Change plan"
    explanation = (
        "Usage, credit and the budget's own limits are kept. Any planned move is replaced. "
        "With no plan, whatever only the plan limited becomes unlimited."
    )
    done = "The plan was changed."

    def _plans(self) -> dict[str, str]:
        return {plan.name: plan.name for plan in self.visit.read.plans()} | {"": "No plan"}

    def fields(self) -> list[Field]:
        seats = f"It has {counted(self.budget.seats, 'seat')}. Fewer take effect at the next reset."
        return [
            Field("plan", "Plan", "select", self.budget.plan or "", choices=self._plans()),
            Field("seats", "Seats", "number", hint=seats, required=False),
            Field("at", "Starting on", "date", hint="Leave it empty to move now.", required=False),
            UNLIMITED,
        ]

    def run(self, store: BudgetStore, once: str) -> Decision:
        plan, seats = self.chosen("plan", self._plans()) or None, self.whole_number("seats")
        limited, path = self.visit.read.limited, self.budget.path
        _confirm_unlimited(self.visit, limited(path, self.budget.plan) - limited(path, plan))
        return self.handle(store).set_plan(
            plan, seats=seats, at=self.future_day("at"), event_id=once
        )


class ChangeLimit(BudgetAction):
    """Changes the `limit` on the `resource` in the address, or else adds a limit."""

    title = "Set a limit"
    explanation = (
        "For this budget alone, it replaces the plan's limit of the same kind. Other kinds still "
        "apply, so a limit does not raise an allowance. Usage so far is kept."
    )
    done = "The limit was changed."
    is_for_customers = True

    def __init__(self, visit: Visit) -> None:
        super().__init__(visit)
        self.resource = visit.optional("resource")

    def _resources(self) -> dict[str, str]:
        # Other customers' resources are among those that are defined.
        defined = () if self.visit.access.is_customer else self.visit.read.units
        names = sorted({*self.budget.resources, *defined})
        return {name: name for name in names if self.visit.access.shows_resource(name)}

    def _kinds(self, resource: str | None = None) -> dict[str, Rule]:
        """The allowances that the budget has, for staff, and then the limits that can be added."""
        found = {} if self.visit.access.is_customer else self.visit.read.limits(self.budget)
        rules = (rule for name, rule in found if resource in (None, name))
        return {rule.key: rule for rule in rules if rule.kind is LimitKind.ALLOWANCE} | NEW_RULES

    def _unlimited_without(self, resource: str, rule: Rule) -> set[str]:
        limited = partial(self.visit.read.limited, self.budget.path, self.budget.plan)
        return {resource} & (limited() - limited(without=rule))

    def _rule(self) -> Rule:
        try:
            rule = Rule.from_key(self.visit.required("limit"))
        except (ValueError, OverflowError):
            raise not_found("limit") from None
        if rule.kind is LimitKind.ALLOWANCE and self.visit.access.is_customer:
            raise not_allowed("An allowance gives credit, so you cannot change it.")
        return rule

    def fields(self) -> list[Field]:
        if (resource := self.resource) is None:
            hint = "In whole units, such as dollars. A limit that is for each seat stays so."
            kinds = {key: rule.name.capitalize() for key, rule in self._kinds().items()}
            return [
                Field("resource", "On", "select", choices=self._resources()),
                Field("limit", "Kind", "select", choices=kinds),
                Field("amount", "Amount", "amount", hint=hint),
            ]
        if not self.visit.access.shows_resource(resource):
            raise not_found("limit")
        read, rule = self.visit.read, self._rule()
        own, planned = (
            [each for each in limits.get(resource, ()) if Rule.of(each) == rule]
            for limits in (read.own_limits(self.budget.path), read.plan_limits(self.budget))
        )
        per_seat = any(each.per_seat for each in own + planned)
        label = rule.name.capitalize() + (", for each seat" if per_seat else "")
        typed = [self.visit.units.typed(resource, each.amount or 0) for each in own + planned]
        amount = Field("amount", label, "amount", typed[0] if typed else "", resource=resource)
        removal = "Go back to the plan's limit" if planned else "Remove this limit instead"
        if self._unlimited_without(resource, rule):
            removal += f", which makes {resource} unlimited"
            return [amount, Field("remove", removal, "checkbox", required=False), UNLIMITED]
        return [amount, Field("remove", removal, "checkbox", required=False)] if own else [amount]

    def run(self, store: BudgetStore, once: str) -> Decision:
        resource = self.resource or self.chosen("resource", self._resources())
        kinds = self._kinds(resource)
        rule = self._rule() if self.resource else kinds[self.chosen("limit", kinds)]
        amount = None if "remove" in self.form else self.amount("amount", resource, least=0)
        if amount is None:
            _confirm_unlimited(self.visit, self._unlimited_without(resource, rule))
        return self.handle(store).set_limits({resource: rule.declare(amount)}, event_id=once)


class Suspend(BudgetAction):
    title = "Suspend"
    explanation = "New calls here and below are refused until it is resumed. Running ones finish."
    done = "The budget was suspended."
    is_drastic = True
    is_for_customers = True

    def run(self, store: BudgetStore, once: str) -> Decision:
        return self.handle(store).suspend(event_id=once)


class Resume(BudgetAction):
    title = "Resume"
    explanation = "Calls are allowed again, except on budgets below that are themselves suspended."
    done = "The budget was resumed."
    is_for_customers = True

    def run(self, store: BudgetStore, once: str) -> Decision:
        path, _ = self.visit.read.suspension(self.budget) or (self.budget.path, None)
        if path != self.budget.path:
            raise Problem(409, "A budget above this one is suspended", f"Resume {path} first.")
        return self.handle(store).resume(event_id=once)
