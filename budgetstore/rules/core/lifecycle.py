"""How each journal event changes a hold.

Holds change nowhere else, so replaying the journal always rebuilds them.
"""

from collections.abc import Callable

from msgspec.structs import replace

from budgetstore.errors import HoldExpiredError, InvariantError
from budgetstore.rules.core.state import COST, Hold, Lanes, Quantities, Slot, StoredEvent
from budgetstore.values import ids
from budgetstore.values.grants import GrantTerms
from budgetstore.values.paths import place_of
from budgetstore.values.units import NO_RESOURCES, Resources
from budgetstore.vocabulary import Disposition, EventKind
from budgetstore.vocabulary import InvocationState as Invocation
from budgetstore.vocabulary import MonetaryState as Monetary

# A hold has two states, or lanes: its invocation's and its money's. For each kind of event, this
# lists the invocation state that the event needs, and the two states that it leaves. A hold that
# was authorized for 0 keeps the monetary state NONE throughout.
_MOVES = {
    EventKind.AUTHORIZE: (Invocation.ABSENT, Invocation.AUTHORIZED, Monetary.EXPOSED),
    EventKind.CONSUME: (Invocation.ABSENT, Invocation.CAPTURED, Monetary.RECONCILED),
    EventKind.CAPTURE: (Invocation.AUTHORIZED, Invocation.CAPTURED, Monetary.EXPOSED),
    EventKind.RELEASE: (Invocation.AUTHORIZED, Invocation.AUTHORIZED, Monetary.RELEASED),
    EventKind.REVERSE: (Invocation.AUTHORIZED, Invocation.REVERSED, Monetary.REVERSED),
    EventKind.CANCEL_BEFORE_DISPATCH: (Invocation.CAPTURED, Invocation.REVERSED, Monetary.REVERSED),
    EventKind.RECONCILE: (Invocation.CAPTURED, Invocation.CAPTURED, Monetary.RECONCILED),
}
# Other kinds of event change neither state, and nor does a release of only part of a hold.

_WRONG_LANE = {
    EventKind.CAPTURE: "is already captured",
    EventKind.RELEASE: "is captured, so it cannot be released; reconcile it, or cancel it whole",
    EventKind.REVERSE: "is captured, so it cannot be reversed; use cancel_before_dispatch",
    EventKind.CANCEL_BEFORE_DISPATCH: "is not captured; use reverse",
    EventKind.RECONCILE: "was not captured before reconciliation; capture it first",
}
_AFTER_A_CLOSING_CAPTURE = (EventKind.CANCEL_BEFORE_DISPATCH, EventKind.RECONCILE)


def step_error(hold: Hold, problem: str) -> InvariantError:
    return InvariantError(f"hold {hold.hold_id!r} {problem}", hold.hold_id)


class WrongAmount(InvariantError):
    """A step whose amounts do not suit its hold. `problem` has a `{}` for each of the `figures`.

    This module does not know the units, so the unit of work gives the caller `in_units` instead.
    """

    def __init__(self, hold: Hold, problem: str, *figures: Quantities) -> None:
        self._parts = hold, problem, figures
        super().__init__(str(self.in_units(NO_RESOURCES)), hold.hold_id)

    def in_units(self, units: Resources) -> InvariantError:
        hold, problem, figures = self._parts
        texts = (figure_text(hold, each, units) for each in figures)
        return step_error(hold, problem.format(*texts))


def nonzero(amounts: Quantities) -> Quantities:
    return amounts if all(amounts.values()) else {name: n for name, n in amounts.items() if n}


def added(first: Quantities, second: Quantities) -> dict[str, int]:
    return {name: first.get(name, 0) + second.get(name, 0) for name in sorted({*first, *second})}


def first_excess(amounts: Quantities, bounds: Quantities) -> str | None:
    """The alphabetically first resource whose amount is above its bound, or None."""
    for name in sorted(amounts):
        if amounts[name] > bounds.get(name, 0):
            return name
    return None


def figure(subject: Hold | StoredEvent, amounts: Quantities) -> int | dict[str, int]:
    """Amounts as callers see them: an int for a grant's hold, and a mapping for a budget's."""
    return amounts.get(COST, 0) if subject.grant else dict(amounts)


def figure_text(hold: Hold, amounts: Quantities, units: Resources) -> str:
    """A hold's `figure` for a message, with each amount exact and in its unit."""

    def text(name: str) -> str:
        unit, amount = units.of(name), amounts.get(name, 0)
        return unit.format(amount, exact=True) if unit else str(amount)

    listed = ", ".join(f"{name!r}: {text(name)}" for name in amounts)
    return text(COST) if hold.grant else f"{{{listed}}}"


def _without_call_cap(grant: GrantTerms) -> GrantTerms:
    """Drop `max_cost_per_invocation`, which matters only until the hold is admitted."""
    return GrantTerms(*grant[:4], None, grant.max_total_cost)


def new_hold(event: StoredEvent, request_id: str) -> Hold:
    """Build the hold that an allowed `authorize` or `consume` event creates."""
    assert event.hold_id is not None
    consumed = event.kind is EventKind.CONSUME
    _, invocation, monetary = _MOVES[event.kind]
    also = map(place_of, event.details.get("also", ()))
    return Hold(
        event.hold_id,
        event.commit_index,
        request_id,
        event.grant and _without_call_cap(event.grant),
        (event.place, *also) if event.place else (),
        event.authority,
        event.details.get("at", event.recorded_at),
        1,
        Disposition.RECONCILED if consumed else Disposition.OPEN,
        consumed,
        False,
        Slot.RESERVED if event.grant else None,
        (invocation, monetary if any(event.exposure.values()) else Monetary.NONE),
        event.exposure,
        event.realized,
        event.unaccounted,
        event.details.get("until"),
        event.recorded_at if consumed else None,
        event.owed,
        tags=event.tags,
        ttl_implied="implied" in event.details,
    )


def count_retry(first: Hold, hold_id: str) -> Hold:
    """Count a newly admitted retry, `hold_id`, on the hold of the request's first attempt."""
    if hold_id != ids.attempt(first.hold_id, first.attempts + 1):
        raise step_error(first, f"cannot be followed by {hold_id!r}")
    return replace(first, attempts=first.attempts + 1)


def require_open(hold: Hold) -> None:
    if hold.reaped:
        raise HoldExpiredError(hold.hold_id)
    if hold.closed_at is not None:
        raise step_error(hold, f"is already {hold.disposition}")


def apply_event(hold: Hold, event: StoredEvent) -> Hold:
    """Apply an event to a hold. Raises InvariantError if the hold's state does not allow it."""
    kind = event.kind
    if hold.closed_at is not None and not (
        kind is EventKind.CORRECTION
        or (kind in _AFTER_A_CLOSING_CAPTURE and hold.closed_by_capture)
    ):
        require_open(hold)
    after = hold.lanes
    if kind in _MOVES:
        required, invocation, monetary = _MOVES[kind]
        if hold.lanes[0] is not required:
            raise step_error(hold, _WRONG_LANE[kind])
        after = invocation, Monetary.NONE if hold.lanes[1] is Monetary.NONE else monetary
    if event.owed and first_excess(event.owed, event.unaccounted):
        raise step_error(hold, "cannot owe more than is unaccounted")
    changed = _STEPS[kind](hold, event, after)
    return replace(changed, tags={**event.tags, **hold.tags}) if event.tags else changed


def _closed(hold: Hold, event: StoredEvent, after: Lanes, disposition: Disposition) -> Hold:
    slot = Slot.RETURNED if disposition is Disposition.REVERSED else Slot.CONSUMED
    return replace(
        hold,
        disposition=disposition,
        captured=hold.captured or disposition is Disposition.RECONCILED,
        reaped="reaper" in event.details,
        slot=hold.slot and slot,
        lanes=after,
        realized=event.realized,
        unaccounted=event.unaccounted,
        owed=event.owed,
        closed_at=event.recorded_at,
    )


def require_remainder(hold: Hold, amounts: Quantities, action: str) -> None:
    if amounts != hold.held and nonzero(amounts) != nonzero(hold.held):
        problem = (
            f"has {{}} remaining, which does not match the {action} amount {{}}; "
            "leave the amount out to mean the remainder"
        )
        raise WrongAmount(hold, problem, hold.held, amounts)


def require_within(hold: Hold, amounts: Quantities, what: str) -> None:
    if first_excess(amounts, hold.held) is not None:
        raise WrongAmount(hold, f"has {{}} remaining, less than {what} {{}}", hold.held, amounts)


def _capture(hold: Hold, event: StoredEvent, after: Lanes) -> Hold:
    require_remainder(hold, event.exposure, "capture")
    # Capturing a grant's hold of 0 closes it. A budget's hold stays open, as it can still grow.
    if hold.grant and not hold.held[COST]:
        return _closed(hold, event, after, Disposition.RECONCILED)
    return replace(hold, captured=True, slot=hold.slot and Slot.CONSUMED, lanes=after)


def _release(hold: Hold, event: StoredEvent, after: Lanes) -> Hold:
    require_within(hold, event.exposure, "the release of")
    left = {name: n - event.exposure.get(name, 0) for name, n in hold.held.items()}
    if any(left.values()):
        return replace(hold, held=left)
    return _closed(hold, event, after, Disposition.RELEASED)


def _reverse(hold: Hold, event: StoredEvent, after: Lanes) -> Hold:
    require_remainder(hold, event.exposure, "reverse")
    return _closed(hold, event, after, Disposition.REVERSED)


def _reconcile(hold: Hold, event: StoredEvent, after: Lanes) -> Hold:
    require_remainder(hold, event.exposure, "exposed")
    if event.details.get("overage") != "charge":
        require_within(hold, event.realized, "the realized spend of")
    return _closed(hold, event, after, Disposition.RECONCILED)


def _mark_reserved(hold: Hold, event: StoredEvent, after: Lanes) -> Hold:
    return replace(hold, reserved_until=event.details["until"], ttl_implied=False)


def _grow(hold: Hold, event: StoredEvent, after: Lanes) -> Hold:
    return replace(hold, held=added(hold.held, event.exposure)) if event.allowed else hold


def _correct(hold: Hold, event: StoredEvent, after: Lanes) -> Hold:
    if hold.closed_at is None:
        raise step_error(hold, "is still open; settle it before correcting it")
    if nonzero(event.exposure) != hold.realized:
        raise step_error(hold, "was not charged what this correction replaces")
    corrected = replace(
        hold, realized=event.realized, unaccounted=event.unaccounted, owed=event.owed
    )
    cause = event.details["cause"]
    if cause == "refund":
        settled = added(hold.realized, hold.unaccounted)
        total = added(event.realized, event.unaccounted)
        if first_excess(event.realized, hold.realized) or first_excess(total, settled):
            raise WrongAmount(hold, "settled at {}; a correction only lowers that", settled)
        return corrected
    if not hold.reaped:
        raise step_error(hold, "is not waiting for a late figure")
    if cause == "late_release":
        disposition = hold.disposition if hold.given_back else Disposition.REVERSED
        return replace(
            corrected, disposition=disposition, reaped=False, slot=hold.slot and Slot.RETURNED
        )
    slot = hold.slot and Slot(event.details.get("slot", Slot.CONSUMED))
    return replace(
        corrected, disposition=Disposition.RECONCILED, captured=True, reaped=False, slot=slot
    )


_STEPS: dict[EventKind, Callable[[Hold, StoredEvent, Lanes], Hold]] = {
    EventKind.CAPTURE: _capture,
    EventKind.RELEASE: _release,
    EventKind.REVERSE: _reverse,
    EventKind.CANCEL_BEFORE_DISPATCH: _reverse,
    EventKind.RECONCILE: _reconcile,
    EventKind.MARK_RESERVED: _mark_reserved,
    EventKind.GROW: _grow,
    EventKind.CORRECTION: _correct,
}
HOLD_STEPS = frozenset(_STEPS)
