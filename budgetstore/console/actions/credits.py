"""Giving a budget more to spend, and taking it back."""

from functools import cached_property

from budgetstore import BudgetStore, Decision, EventKind
from budgetstore.console.actions.action import BudgetAction, Field
from budgetstore.console.display.amounts import PRICE
from budgetstore.console.display.meters import meters
from budgetstore.console.problems import bad_input, not_found, out_of_date
from budgetstore.console.visit import Visit


class Credit(BudgetAction):
    title = "Add credit"
    explanation = "It can be spent at once. If anything is owed, the credit pays that first."
    done = "The credit was added."

    def __init__(self, visit: Visit) -> None:
        super().__init__(visit)
        self.resource = visit.required("resource")
        found = self.budget.resources.get(self.resource)
        if found is None or found.balance is None:
            raise not_found("balance")

    def fields(self) -> list[Field]:
        expiry = "It lapses as this day begins. Leave it empty to keep it until it is spent."
        price = "What the customer paid for it. Leave it empty for a gift."
        return [
            Field("amount", "Amount", "amount", resource=self.resource),
            Field("expires", "Expires on", "date", hint=expiry, required=False),
            Field("price", "Price", "amount", resource=PRICE, hint=price, required=False),
        ]

    def run(self, store: BudgetStore, once: str) -> Decision:
        return self.handle(store).credit(
            self.resource,
            self.amount("amount", self.resource),
            request_id=once,
            expires=self.future_day("expires"),
            price=self.amount("price", PRICE, least=0) if self.form.get("price", "").strip() else 0,
        )


class TopUp(BudgetAction):
    title = "Top up"
    explanation = "The limit is higher until it next resets, or for good if it never does."
    done = "The limit was topped up."

    def __init__(self, visit: Visit) -> None:
        super().__init__(visit)
        asked = self.budget.path, visit.required("resource"), visit.required("limit")
        own = {(m.window.scope, m.resource, m.rule.key): m for m in meters(self.budget)}
        if asked not in own:
            raise not_found("limit")
        self.meter = own[asked]

    def fields(self) -> list[Field]:
        label = f"Add to the {self.meter.rule.name}"
        return [Field("amount", label, "amount", resource=self.meter.resource)]

    def run(self, store: BudgetStore, once: str) -> Decision:
        resource, per = self.meter.resource, self.meter.window.per
        amount = self.amount("amount", resource)
        return self.handle(store).top_up(resource, amount, request_id=once, per=per)


class Revoke(BudgetAction):
    title = "Take back"
    explanation = "What is left of it is removed. What was spent stays spent, unless you say so."
    done = "It was taken back."
    is_drastic = True

    def __init__(self, visit: Visit) -> None:
        super().__init__(visit)
        path, self.request_id = self.budget.path, visit.required("id")
        _, events = visit.read.request(path, self.request_id)
        own = {event.kind: event.details for event in events if event.budget == path}
        if (given := own.get(EventKind.CREDIT) or own.get(EventKind.TOP_UP)) is None:
            raise not_found("credit or top-up")
        self.resource, self.is_credit = given["resource"], EventKind.CREDIT in own
        self.size: int = given["amount"]
        self.subject = f"{visit.units.named(self.resource, self.size)} given to {path}"
        self.earlier = [e.details for e in events if (e.kind, e.budget) == (EventKind.REVOKE, path)]
        self.taken = sum(each["amount"] + each.get("debt", 0) for each in self.earlier)

    @cached_property
    def left(self) -> int:
        lots = self.visit.read.lots(self.budget.path, self.resource)
        return sum(lot.remaining for lot in lots if lot.request_id == self.request_id)

    def fields(self) -> list[Field]:
        if not self.is_credit:
            return []
        taken, left = (self.visit.units.named(self.resource, n) for n in (self.taken, self.left))
        hint = f"Taken back so far: {taken}. Unspent: {left}. Leave it empty to take all the rest."
        return [
            Field(
                "amount", "Amount to take now", "amount", "", hint, False, resource=self.resource
            ),
            Field("taken", "", "hidden", str(self.taken)),
            Field("debt", "Make them owe what they already spent", "checkbox", required=False),
        ]

    def run(self, store: BudgetStore, once: str) -> Decision:
        """The store takes a running total, so a repeat is a replay without needing `once`."""
        debt, seen = "debt" in self.form, self.whole_number("taken") or 0
        more = self.amount("amount", self.resource) if self.form.get("amount") else None
        total = None if more is None else seen + more
        asked = [(each.get("total", self.size), "debt" in each) for each in self.earlier]
        if self.is_credit and (total or self.size, debt) not in asked:
            if seen != self.taken:
                raise out_of_date("The credit")
            most = self.size - self.taken if debt else self.left
            if not most:
                raise bad_input("None of it is left to take back.")
            if more and more > most:
                text = self.visit.units.named(self.resource, most)
                raise bad_input(f"At most {text} can be taken back.", "amount")
        return self.handle(store).revoke(self.request_id, total, debt=debt)
