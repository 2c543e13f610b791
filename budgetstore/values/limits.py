"""Limits on a resource, and the form in which they are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from budgetstore.errors import InvalidInputError
from budgetstore.values import checks
from budgetstore.values.vocabulary import Period


@dataclass(frozen=True, slots=True)
class Limit:
    """At most `amount` in each calendar period of the zone `tz`, or for good when `per` is None.

    `anchor` is a billing date: weeks start on its weekday, months on its day, years on its
    anniversary. `alert_at` lists the percentages at which a threshold event is written.
    An amount of None removes the limit for that period.
    """

    amount: int | None
    per: str | None = None
    tz: str = "UTC"
    anchor: date | None = None
    alert_at: Sequence[int] = ()

    def __post_init__(self) -> None:
        if self.amount is not None:
            object.__setattr__(self, "amount", checks.amount("amount", self.amount))
        per = None if self.per is None else checks.word("per", self.per, Period)
        object.__setattr__(self, "per", None if per is Period.LIFETIME else per)
        object.__setattr__(self, "tz", checks.text("tz", self.tz))
        object.__setattr__(self, "anchor", _billing_date(self.anchor, _zone(self.tz)))
        object.__setattr__(self, "alert_at", _percentages(self.alert_at))

    @property
    def period(self) -> str:
        return self.per or Period.LIFETIME


Limits = Mapping[str, int | Limit | Sequence[int | Limit] | None]
# resource -> period -> the fields of its Limit, or None where the limit is being removed
StoredLimits = dict[str, dict[str, dict[str, Any] | None]]


def _zone(key: str) -> ZoneInfo:
    try:
        return ZoneInfo(key)
    except (KeyError, ValueError, OSError):
        raise InvalidInputError("tz", f"must be an IANA time zone, not {key!r}") from None


def _billing_date(anchor: object, zone: ZoneInfo) -> date | None:
    if isinstance(anchor, datetime):
        checks.instant("anchor", anchor)
        try:
            return anchor.astimezone(zone).date()
        except OverflowError:
            raise InvalidInputError("anchor", "has no date in that time zone") from None
    return None if anchor is None else checks.instance("anchor", anchor, date)


def _percentages(given: Sequence[int]) -> tuple[int, ...]:
    percentages = {checks.count("alert_at", each) for each in checks.items("alert_at", given, 100)}
    if not all(1 <= percentage <= 100 for percentage in percentages):
        raise InvalidInputError("alert_at", "must list percentages from 1 to 100")
    return tuple(sorted(percentages))


def stored_limits(limits: Limits) -> StoredLimits:
    """Check a caller's limits, and put them in the one form that is compared and stored."""
    if not isinstance(limits, Mapping):
        raise InvalidInputError("limits", f"must be a mapping, not {checks.shown(limits)}")
    stored: StoredLimits = {}
    for name, given in checks.items("limits", limits.items(), checks.MAX_RESOURCES):
        resource = checks.text("a resource name in limits", name)
        argument = f"limits[{resource!r}]"
        listed: Sequence[object] = given if isinstance(given, list | tuple) else [given]
        if not listed:
            raise InvalidInputError(argument, "is an empty list; None removes a limit")
        periods = stored[resource] = {}
        for each in listed:
            limit = _as_limit(argument, each)
            if limit.period in periods:
                raise InvalidInputError(argument, f"has two limits for the {limit.period} window")
            periods[str(limit.period)] = None if limit.amount is None else _fields(limit)
    return stored


def _as_limit(argument: str, given: object) -> Limit:
    if isinstance(given, Limit):
        return given
    return Limit(None if given is None else checks.amount(argument, given))


def _fields(limit: Limit) -> dict[str, Any]:
    return {
        "amount": limit.amount,
        "tz": limit.tz,
        "anchor": limit.anchor and limit.anchor.isoformat(),
        "alert_at": list(limit.alert_at),
    }


def merged(current: StoredLimits, changes: StoredLimits) -> StoredLimits:
    """`current` with only the (resource, period) pairs named in `changes` replaced or removed."""
    result = dict(current)
    for resource, periods in changes.items():
        combined = result.pop(resource, {}) | periods
        if kept := {per: fields for per, fields in combined.items() if fields is not None}:
            result[resource] = dict(kept)
    return result


def restored_limit(per: str, fields: Mapping[str, Any]) -> Limit:
    anchor = fields["anchor"] and date.fromisoformat(fields["anchor"])
    return Limit(fields["amount"], per, fields["tz"], anchor, fields["alert_at"])
