"""Refunding a call, and releasing one that is stuck."""

from budgetstore import BudgetStore, Decision
from budgetstore.console.actions.action import Action, Field
from budgetstore.console.display.events import spent
from budgetstore.console.problems import bad_input
from budgetstore.console.visit import Visit


class CallAction(Action):
    """An action on the call whose hold id is the address's `call`."""

    def __init__(self, visit: Visit) -> None:
        super().__init__(visit)
        self.call = call = visit.read.call(visit.required("call"))
        self.subject = f"{call.request_id} on {call.budget or call.capability_id}"
        self.back = visit.url("call", id=call.request_id, path=call.budget)


class Refund(CallAction):
    title = "Refund"
    explanation = "It goes back to the period, and the credit, that paid for the call."
    done = "The call was refunded."

    def fields(self) -> list[Field]:
        """The form carries the charge that it showed, so a repeat asks for the same new charge."""
        units, fields = self.visit.units, []
        for name, charged in spent(self.call).items():
            hint, whole = f"The charge is {units.named(name, charged)}.", units.typed(name, charged)
            fields += [
                Field(f"refund:{name}", f"Refund of {name}", "amount", whole, hint, resource=name),
                Field(f"charged:{name}", "", "hidden", str(charged)),
            ]
        return fields

    def run(self, store: BudgetStore, once: str) -> Decision:
        lowered = {}
        for name in (key[8:] for key in self.form if key.startswith("charged:")):
            charged = self.whole_number(f"charged:{name}") or 0
            refund = self.amount(f"refund:{name}", name, least=0)
            if refund > charged:
                raise bad_input("That is more than was charged.", f"refund:{name}")
            if refund and self.visit.access.shows_resource(name):
                lowered[name] = charged - refund
        if not lowered:
            raise bad_input("There is nothing to refund.")
        actual = lowered if self.call.grant_index is None else min(lowered.values())
        return store.correct(self.call.hold_id, actual, event_id=once)


class Release(CallAction):
    title = "Release"
    explanation = (
        "What the call holds is freed, and it is charged nothing. Do this only if it is stuck: "
        "a call that is still running could no longer report its cost."
    )
    done = "The call was released."
    is_drastic = True

    def run(self, store: BudgetStore, once: str) -> Decision:
        release = store.cancel_before_dispatch if self.call.captured else store.reverse
        return release(self.call.hold_id, event_id=once)
