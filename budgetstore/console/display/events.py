"""Refusals, alerts and the steps of a call, in plain words."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from budgetstore import Denial, Disposition, Event, EventKind, HoldRecord, LimitKind, Reason
from budgetstore.console.display.amounts import WHOLE_NUMBERS, Units
from budgetstore.console.display.limits import Rule
from budgetstore.console.display.meters import State
from budgetstore.console.display.times import Times, counted
from budgetstore.console.privacy import by_resource

OUT_OF_VIEW = "It did not fit a limit that is not shown here."


class Refusal(NamedTuple):
    """One limit's answer to one call. The figures have enough decimals to tell them apart."""

    budget: str
    limit_name: str
    sentence: str
    advice: str
    figures: Mapping[str, str]


def charged(call: HoldRecord | Event) -> dict[str, int]:
    """What a call counts against limits, which leaves out any usage that was waived."""
    return _counted(call.realized) + _counted(call.owed)


def waived(call: HoldRecord | Event) -> dict[str, int]:
    return _counted(call.unaccounted) - _counted(call.owed)


def _counted(figure: int | Mapping[str, int]) -> Counter[str]:
    return Counter(by_resource(figure))


def short_id(request_id: str) -> str:
    """The id of a change that was made here is a form's token, which means nothing to a reader."""
    return "from the console" if re.fullmatch("console-[0-9a-f]{24}", request_id) else request_id


def call_state(call: HoldRecord) -> State:
    if call.disposition is Disposition.OPEN:
        return State("In progress" if call.captured else "Reserved", "info")
    if call.disposition is Disposition.RECONCILED:
        return State("Timed out", "warn") if call.reaped else State("Charged", "good")
    return State("Released", "quiet")


@dataclass(frozen=True)
class Words:
    units: Units
    times: Times

    def refusals(self, event: Event) -> list[Refusal]:
        """One for each limit in view that refused the call."""
        return [*map(self._refusal, event.denial.blockers)] if event.denial else []

    def _refusal(self, denial: Denial) -> Refusal:
        amounts = {
            "Limit": denial.limit,
            "Already used": denial.consumed + denial.owed,
            "Held by other calls": denial.reserved,
            "Left": denial.remaining,
            "Asked for": denial.requested,
            "Short by": max(0, denial.requested - denial.remaining),
        }
        texts = (denial.unit or WHOLE_NUMBERS).format_apart(*amounts.values())
        figures = dict(zip(amounts, texts, strict=True))
        if denial.kind:
            name, suffix = Rule.of(denial).name, self.units.suffix(denial.resource)
        else:
            name, suffix = _GRANT_CAPS.get(denial.resource, "cap"), ""
        asked, left = figures["Asked for"] + suffix, figures["Left"]
        if not denial.requested:
            sentence = f"The {name} on {denial.resource} had nothing left."
        elif denial.reason is Reason.TOO_LARGE:
            sentence = f"Asked for {asked}, more than the whole {name} of {figures['Limit']}."
        elif denial.reason is Reason.IN_FLIGHT:
            sentence = f"Asked for {asked}, but calls in progress left only {left}."
        else:
            sentence = f"Asked for {asked}, but the {name} had {left} left."
        return Refusal(denial.scope, name, sentence, self._advice(denial), figures)

    def _advice(self, denial: Denial) -> str:
        remedy = "more credit" if denial.kind is LimitKind.ALLOWANCE else "a higher limit"
        if denial.reason is Reason.IN_FLIGHT:
            return "It may fit once those calls finish."
        if denial.retry_at:
            return f"It fits from {self.times.moment(denial.retry_at)}, or sooner with {remedy}."
        return f"Waiting will not help: it needs {remedy}."

    def draw(self, draw: Mapping[str, Any], credits: Mapping[str, str]) -> str | None:
        """What paid for part of a call. `credits` has the request ids of credits, by lot id."""
        lot = draw.get("lot", "")
        if not lot:
            source = "the debt"
        elif lot.startswith("allowance:"):
            source = "the allowance"
        elif lot.startswith("postpaid:"):
            source = "the postpaid use"
        elif "@" not in lot:
            source = f"the credit {short_id(credits[lot])}" if lot in credits else "a credit"
        else:
            return None  # the budget had no balance when the call was allowed
        size, is_refund = abs(draw["amount"]), draw["amount"] < 0
        amount = self.units.named(draw["resource"], size)
        if not lot or lot.startswith("postpaid:"):
            return f"{amount} {'off' if is_refund else 'added to'} {source}"
        if is_refund and (returned := draw.get("returned", size)) < size:
            part = f"Only {self.units.figure(draw['resource'], returned)}" if returned else "None"
            return f"{part} of {amount} came back: it had expired or been taken from {source}"
        return f"{amount} {'back to' if is_refund else 'from'} {source}"

    def event(self, event: Event) -> str | None:
        """A sentence for what happened, or None for bookkeeping that a reader has no use for."""
        if not event.allowed:
            return next((each.sentence for each in self.refusals(event)), OUT_OF_VIEW)
        return self._step_of_call(event) if event.hold_id else self._change(event)

    def _step_of_call(self, event: Event) -> str | None:
        listed, details = self.units.listed, event.details
        held, used = listed(by_resource(event.exposure)), listed(charged(event))
        spent = _counted(event.realized) + _counted(event.unaccounted)
        match event.kind:
            case EventKind.AUTHORIZE:
                return f"Allowed, and held {held}."
            case EventKind.GROW:
                return f"Held {held} more."
            case EventKind.CAPTURE:
                return "The call started."
            case EventKind.MARK_RESERVED:
                return f"Given until {self.times.moment(details['until'])} to finish."
            case EventKind.RELEASE | EventKind.REVERSE | EventKind.CANCEL_BEFORE_DISPATCH:
                return f"{'Timed out, and released' if 'reaper' in details else 'Released'} {held}."
            case EventKind.RECONCILE if "reaper" in details:
                return f"Never reported its cost, so it was charged {used}."
            case EventKind.RECONCILE if excess := spent - _counted(event.exposure):
                free = f" Charged {used}, and waived the rest." if waived(event) else ""
                return f"Used {listed(spent)}: {listed(excess)} more than was held.{free}"
            case EventKind.RECONCILE | EventKind.CONSUME:
                return f"Charged {used}."
            case EventKind.CORRECTION if details.get("cause") == "refund":
                return f"Refunded, which left a charge of {used}."
            case EventKind.CORRECTION:
                return f"Reported late, which changed the charge to {used}."
        return None

    def _change(self, event: Event) -> str | None:
        details = event.details

        def amount(key: str = "amount") -> str:
            return self.units.named(details["resource"], details[key])

        match event.kind:
            case EventKind.THRESHOLD if "below" in details:
                return f"The balance fell to {amount('balance')}."
            case EventKind.THRESHOLD:
                limit = Rule.from_key("trial:" * details.get("trial", False) + details["per"]).name
                return f"Reached {details['percent']}% of the {limit} of {amount('limit')}."
            case EventKind.CREDIT:
                return f"Credited {amount()}."
            case EventKind.REVOKE:
                took = f"Took back {amount()}." if details["amount"] else "None was left to take."
                owed = details.get("debt") and f" Made them owe the {amount('debt')} already spent."
                return took + (owed or "")
            case EventKind.TOP_UP if "carried" not in details:
                return f"Topped up the {Rule.from_key(details['per']).name} by {amount()}."
            case EventKind.FREE:
                return f"Freed {self.units.listed(details['amounts'])}."
            case EventKind.LIMITS_SET:
                return " ".join(self._new_limits(details["limits"])) or None
            case EventKind.PLAN_SET:
                return _plan_change(details)
            case EventKind.PLAN_SCHEDULED:
                return f"Will move to {_plan(details)} on {self.times.moment(details['at'])}."
        return _FIXED_SENTENCES.get(event.kind)

    def _new_limits(self, limits: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
        for resource, by_name in limits.items():
            for key, fields in by_name.items():
                name = Rule.from_key(key).name
                if fields is None or fields["amount"] is None:
                    yield f"Removed its own {name} on {resource}."
                else:
                    yield f"Set the {name} to {self.units.named(resource, fields['amount'])}."


_GRANT_CAPS = {
    "invocations": "cap on calls",
    "cost_per_invocation": "cap on one call",
    "cost": "cap on total cost",
}
_FIXED_SENTENCES = {
    EventKind.BUDGET_CREATED: "Created.",
    EventKind.BUDGET_SUSPENDED: "Suspended.",
    EventKind.BUDGET_RESUMED: "Resumed.",
    EventKind.BUDGET_CANCELLED: "Cancelled for good.",
}


def _plan(details: Mapping[str, Any]) -> str:
    plan = f"the {details['plan']} plan" if details.get("plan") else "no plan"
    seats = details.get("seats")
    return plan if seats is None else f"{plan} with {counted(seats, 'seat')}"


def _plan_change(details: Mapping[str, Any]) -> str | None:
    match details.get("cause"):
        case "set" | "scheduled" | "updated":
            return f"Moved to {_plan(details)}."
        case "seats":
            return f"Changed to {counted(details['seats'], 'seat')}."
        case "revised":
            return f"Took the latest terms of {_plan(details)}."
    return None
