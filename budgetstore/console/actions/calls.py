"""Refunding a call, and releasing one that is stuck."""

from budgetstore import BudgetStore, ConflictError, Decision
from budgetstore.console.actions.action import Action, Field
from budgetstore.console.display.events import charged, waived
from budgetstore.console.privacy import by_resource
from budgetstore.console.problems import bad_input, out_of_date
from budgetstore.console.reader import MOST_STEPS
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

    def __init__(self, visit: Visit) -> None:
        # The steps are read before the call, so that a refund in between makes the form stale.
        self.steps = visit.read.events(None, hold_id=visit.required("call"), limit=MOST_STEPS)
        self.latest = max((step.commit_index for step in self.steps), default=0)
        super().__init__(visit)

    def fields(self) -> list[Field]:
        """The form carries the figures that it showed, so a repeat asks for the same new charge."""
        units, call = self.visit.units, self.call
        fields = [Field("seen", "", "hidden", str(self.latest))]
        for name, amount in charged(call).items():
            hint, whole = f"The charge is {units.named(name, amount)}.", units.typed(name, amount)
            label = f"Refund of {name}" if units.suffix(name) else "Amount"
            fields += [
                Field(f"refund:{name}", label, "amount", whole, hint, resource=name),
                Field(f"charged:{name}", "", "hidden", str(amount)),
                Field(f"owed:{name}", "", "hidden", str(by_resource(call.owed).get(name, 0))),
                Field(f"waived:{name}", "", "hidden", str(waived(call).get(name, 0))),
            ]
        return fields

    def run(self, store: BudgetStore, once: str) -> Decision:
        """Forms that saw the same charge share an id, so only one succeeds, even in a race."""
        seen = self.whole_number("seen")
        event_id = f"console-refund-{seen}"
        if seen != self.latest and all(step.event_id != event_id for step in self.steps):
            raise out_of_date("The charge")
        lowered = self._lowered()
        actual = lowered if self.call.grant_index is None else min(lowered.values())
        reason = self.form["reason"].strip()  # given here, a different one is not a replay
        try:
            return store.correct(self.call.hold_id, actual, event_id=event_id, reason=reason)
        except ConflictError:
            raise out_of_date("The charge") from None

    def _lowered(self) -> dict[str, int]:
        lowered = {}
        for name in (key[8:] for key in self.form if key.startswith("charged:")):
            charge, owed, free = (
                self.whole_number(f"{part}:{name}") or 0 for part in ("charged", "owed", "waived")
            )
            refund = self.amount(f"refund:{name}", name, least=0)
            if refund > charge:
                raise bad_input("That is more than was charged.", f"refund:{name}")
            if refund and self.visit.access.shows_resource(name):
                # A correction lowers what is owed, then what was waived, and then the rest.
                lowered[name] = charge - refund + (free if refund <= owed else 0)
        if not lowered:
            raise bad_input("There is nothing to refund.")
        return lowered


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
