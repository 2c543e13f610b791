"""Changing what a budget may spend: its plan, its limits, and whether it is suspended."""

from budgetstore import BudgetStore, Decision, LimitKind
from budgetstore.console.actions.action import BudgetAction, Field
from budgetstore.console.display.limits import Rule
from budgetstore.console.problems import not_allowed, not_found
from budgetstore.console.visit import Visit

_NEW_KEYS = ("month", "week", "day", "hour", "lifetime", "concurrent")
NEW_RULES = {key: Rule.from_key(key) for key in _NEW_KEYS}


class ChangePlan(BudgetAction):
    title = "Change plan"
    explanation = (
        "Usage, credit and the budget's own limits are kept. Any planned move is replaced."
    )
    done = "The plan was changed."

    def _plans(self) -> dict[str, str]:
        return {plan.name: plan.name for plan in self.visit.read.plans()} | {"": "No plan"}

    def fields(self) -> list[Field]:
        seats = f"There are {self.budget.seats:,} now. Fewer take effect at the next reset."
        return [
            Field("plan", "Plan", "select", self.budget.plan or "", choices=self._plans()),
            Field("seats", "Seats", "number", hint=seats, required=False),
            Field("at", "Starting on", "date", hint="Leave it empty to move now.", required=False),
        ]

    def run(self, store: BudgetStore, once: str) -> Decision:
        plan, seats = self.chosen("plan", self._plans()) or None, self.whole_number("seats")
        return self.handle(store).set_plan(
            plan, seats=seats, at=self.future_day("at"), event_id=once
        )


class ChangeLimit(BudgetAction):
    """Changes the `limit` on the `resource` in the address, or else adds a limit."""

    title = "Set a limit"
    explanation = "It applies to this budget alone, in place of its plan's. Usage so far is kept."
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
            kinds = {key: rule.name.capitalize() for key, rule in NEW_RULES.items()}
            return [
                Field("resource", "On", "select", choices=self._resources()),
                Field("limit", "Kind", "select", choices=kinds),
                Field("amount", "Amount", "amount", hint="In whole units, such as dollars."),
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
        return [amount, Field("remove", removal, "checkbox", required=False)] if own else [amount]

    def run(self, store: BudgetStore, once: str) -> Decision:
        resource = self.resource or self.chosen("resource", self._resources())
        rule = self._rule() if self.resource else NEW_RULES[self.chosen("limit", NEW_RULES)]
        amount = None if "remove" in self.form else self.amount("amount", resource, least=0)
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
    explanation = "Calls are allowed again, unless a budget above this one is suspended."
    done = "The budget was resumed."
    is_for_customers = True

    def run(self, store: BudgetStore, once: str) -> Decision:
        return self.handle(store).resume(event_id=once)
