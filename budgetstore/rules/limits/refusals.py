"""A refusal as the journal stores it, and the `Denial` that callers get from that."""

from collections.abc import Sequence
from dataclasses import replace

from budgetstore.errors import BudgetExceededError
from budgetstore.rules.core.state import COST, PER_INVOCATION, Details, Share
from budgetstore.rules.limits.kinds.bound import Bound, reason_for, room_in, room_needed
from budgetstore.values import limit_names
from budgetstore.values.instants import FOREVER, to_datetime
from budgetstore.values.records import Denial, maker
from budgetstore.values.units import Resources
from budgetstore.vocabulary import Reason

MAX_LISTED = 64  # the most blockers, or warnings, that are stored for one request
_FIGURES = ("scope", "resource", "requested", "limit", "consumed", "reserved", "remaining")
_new_denial, _REASONS = maker(Denial), [*Reason]


def blocker(scope: str, resource: str, requested: int, limit: int, figures: Share) -> Details:
    """The stored figures of a cap that refused a request, with no reset time."""
    consumed, reserved, _, owed = figures
    return {
        "scope": scope,
        "resource": resource,
        "requested": requested,
        "limit": limit,
        "consumed": consumed,
        "reserved": reserved,
        "remaining": room_in(limit, figures),
        "resets_at": None,
        **({"owed": owed} if owed else {}),
    }


def blocker_of(
    scope: str, resource: str, requested: int, bound: Bound, useful_until: int
) -> Details:
    """Describe a limit that refused. A retry time from `useful_until` on is left out."""
    needed = room_needed(requested)
    resets_at, retry_at = bound.resets_at(needed), bound.retry_at(needed)
    reason = bound.reason(needed)
    if reason is Reason.TOO_LARGE and not requested:  # a hold of 0 on a limit of 0
        reason = Reason.EXHAUSTED
    return {
        **blocker(scope, resource, requested, bound.limit, bound.figures()),
        "resets_at": None if resets_at == FOREVER else resets_at,
        "name": bound.name,
        "reason": reason.value,
        "retry_at": retry_at if retry_at < useful_until else None,
    }


def denial(blockers: Sequence[Details]) -> Details:
    """Nest the other blockers in the first. A list cut short keeps the gravest and the latest."""
    first, *others = blockers
    if len(blockers) > MAX_LISTED:
        gravest = max(others, key=lambda each: _REASONS.index(_reason(each)))
        latest = max(others, key=lambda each: _retry_at(each) or FOREVER)
        listed = others[: MAX_LISTED - 3]
        others = [each for each in others if each is gravest or each is latest or each in listed]
    return {**first, "others": others} if others else first


def error(blockers: Sequence[Details], units: Resources) -> BudgetExceededError:
    return denial_record(denial(blockers), units).error()


def denial_record(stored: Details, units: Resources) -> Denial:
    return summary([blocker_record(each, units) for each in (stored, *stored.get("others", ()))])


def summary(blockers: Sequence[Denial]) -> Denial:
    times = [each.retry_at for each in blockers if each.retry_at is not None]
    return replace(
        blockers[0],
        blockers=tuple(blockers),
        reason=max((each.reason for each in blockers), key=_REASONS.index),
        retry_at=max(times) if len(times) == len(blockers) else None,
    )


def blocker_record(stored: Details, units: Resources) -> Denial:
    kind, per = limit_names.parse_name(stored["name"]) if "name" in stored else (None, None)
    is_a_grants_cost = kind is None and stored["resource"] == PER_INVOCATION
    return _new_denial(
        *(stored[name] for name in _FIGURES),
        to_datetime(stored["resets_at"]),
        stored.get("owed", 0),
        _reason(stored),
        to_datetime(_retry_at(stored)),
        (),
        kind,
        per,
        units.of(COST if is_a_grants_cost else stored["resource"]),
    )


def _reason(stored: Details) -> Reason:
    """The stored reason. Grants and older releases store none, so it comes from the figures."""
    if "reason" in stored:
        return Reason(stored["reason"])
    owed = stored.get("owed", 0)
    return reason_for(stored["requested"], stored["limit"], stored["consumed"], owed)


def _retry_at(stored: Details) -> int | None:
    by_figures = None if _reason(stored) is Reason.TOO_LARGE else stored["resets_at"]
    retry_at: int | None = stored.get("retry_at", by_figures)
    return retry_at
