"""Limits on a resource, and the form in which they are stored."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import date, timedelta
from typing import Any, ClassVar, Literal, Self, assert_never

from budgetstore.errors import InvalidInputError
from budgetstore.values import calendars, checks, credits, limit_names
from budgetstore.values.calendars import LEFT_OUT
from budgetstore.values.checks import Duration
from budgetstore.values.credits import Allowance
from budgetstore.vocabulary import LimitKind, Per, Period

MAX_LIMITS = 16  # the most limits on one resource of one budget

Fields = dict[str, Any]
DEFAULTS: Fields = {"tz": None, "anchor": None, "alert_at": []}
# When a budget's own limit leaves out one of these options, the plan's value applies. `tz` and
# `anchor` are not listed, since for them a stored None already means that.
_INHERITABLE = ("alert_at", "rollover", "priority", "alert_below", *credits.LATER_DEFAULTS)
_INHERITS = "inherits"  # in a change of limits, lists the options to inherit from the plan again
# How a `Limit`'s windows are placed. A fixed length with an anchor counts as "calendar".
Form = Literal["lifetime", "calendar", "first_use", "rolling"]


@dataclass(frozen=True, slots=True)
class Limit:
    """At most `amount`: in total, in each window of `per`, or in any span as long as `rolling`.

    `per` is a calendar period in the zone `tz`, or a length of time that starts at first use.
    `anchor` is a date or an instant from which windows follow each other. `alert_at` lists the
    percentages at which a threshold event is written. With `enforce=False` the limit only warns.
    With `per_seat=True` the amount is multiplied by the budget's seats.

    An amount of None removes the limit. An option that is left out keeps its value, or the plan's.
    """

    amount: int | None
    per: Per | Duration | None = None
    tz: str | None = LEFT_OUT
    anchor: date | None = LEFT_OUT
    alert_at: Sequence[int] = LEFT_OUT
    _: KW_ONLY
    rolling: Duration | None = None
    enforce: bool = True
    per_seat: bool = LEFT_OUT
    period: str = field(init=False, repr=False, compare=False)  # its counters' `per`
    name: str = field(init=False, repr=False, compare=False)
    form: Form = field(init=False, repr=False, compare=False)
    _named: tuple[str, ...] = field(init=False, repr=False, compare=False)
    _inherited: tuple[str, ...] = field(init=False, repr=False, compare=False, default=())

    def __post_init__(self) -> None:
        options = (*DEFAULTS, "per_seat")
        named = {name: v for name in options if (v := getattr(self, name)) is not LEFT_OUT}
        per = Period.LIFETIME if self.per is None else limit_names.checked_per(self.per)
        checked = {
            "amount": _amount(self.amount),
            "per": None if per is Period.LIFETIME else per,
            "tz": calendars.zone_name(named.get("tz")),
            "anchor": calendars.checked_anchor(named.get("anchor")),
            "alert_at": _percentages(named.get("alert_at", ())),
            "enforce": checks.instance("enforce", self.enforce, bool),
            "per_seat": checks.instance("per_seat", named.get("per_seat", False), bool),
            "period": limit_names.name_of(per),
            "_named": tuple(named),
        }
        if self.rolling is not None:
            length = limit_names.checked_length("rolling", self.rolling)
            if checked["per"] or checked["anchor"]:
                raise InvalidInputError("rolling", "has no fixed windows, so no `per` or `anchor`")
            checked["rolling"] = length
            checked["period"] = limit_names.name_of(length, limit_names.ROLLING)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        object.__setattr__(self, "form", self._form())
        object.__setattr__(self, "name", ("" if self.enforce else limit_names.TRIAL) + self.period)

    def _form(self) -> Form:
        if self.per is None:
            return "lifetime" if self.rolling is None else "rolling"
        unanchored_length = isinstance(self.per, timedelta) and self.anchor is None
        return "first_use" if unanchored_length else "calendar"

    def under(self, tz: str | None, anchor: date | None) -> Self:
        """A copy with the budget's zone and anchor as defaults. A fixed length takes no anchor."""
        if self.per is None:
            return self
        inherited = None if isinstance(self.per, timedelta) else anchor
        return replace(self, tz=self.tz or tz, anchor=self.anchor or inherited)

    def stored(self) -> Fields:
        anchor, alert_at = calendars.stored_anchor(self.anchor), list(self.alert_at)
        options = {"tz": self.tz, "anchor": anchor, "alert_at": alert_at, "per_seat": self.per_seat}
        return {"amount": self.amount} | {name: options[name] for name in self._named}

    @classmethod
    def restored(cls, name: str, fields: Fields) -> Self:
        kind, per = limit_names.parse_name(name)
        rolling = per if kind is LimitKind.ROLLING and isinstance(per, timedelta) else None
        return cls(
            fields["amount"],
            None if rolling else per,
            fields.get("tz"),
            calendars.restored_anchor(fields.get("anchor")),
            fields.get("alert_at", ()),
            rolling=rolling,
            enforce=not name.startswith(limit_names.TRIAL),
            per_seat=fields.get("per_seat", LEFT_OUT),
        )


@dataclass(frozen=True, slots=True)
class Concurrent:
    """At most `amount` in open holds at once, or that much `per_seat`. None removes the limit."""

    amount: int | None
    _: KW_ONLY
    per_seat: bool = LEFT_OUT
    name: ClassVar[str] = LimitKind.CONCURRENT.value
    _named: tuple[str, ...] = field(init=False, repr=False, compare=False)
    _inherited: tuple[str, ...] = field(init=False, repr=False, compare=False, default=())

    def __post_init__(self) -> None:
        is_named = self.per_seat is not LEFT_OUT
        per_seat = is_named and checks.instance("per_seat", self.per_seat, bool)
        object.__setattr__(self, "per_seat", per_seat)
        object.__setattr__(self, "_named", ("per_seat",) if is_named else ())
        object.__setattr__(self, "amount", _amount(self.amount))

    def under(self, tz: str | None, anchor: date | None) -> Self:
        return self

    def stored(self) -> Fields:
        return {"amount": self.amount} | {name: getattr(self, name) for name in self._named}

    @classmethod
    def restored(cls, name: str, fields: Fields) -> Self:
        return cls(fields["amount"], per_seat=fields.get("per_seat", LEFT_OUT))


Declared = Limit | Concurrent | Allowance
Limits = Mapping[str, int | Declared | Sequence[int | Declared] | None]
# resource -> a limit's name -> its fields, or None where the limit is being removed
StoredLimits = dict[str, dict[str, Fields | None]]


class ResourceLimits(dict[str, Declared]):
    """One resource's limits by name, with the subsets that every call needs worked out once."""

    def __init__(self, by_name: Mapping[str, Declared]) -> None:
        super().__init__(by_name)
        self.ceilings = [limit for limit in self.values() if isinstance(limit, Limit)]
        self.windowed = [limit for limit in self.ceilings if limit.form != "lifetime"]
        self.has_alerts = any(limit.alert_at for limit in self.ceilings)


NO_LIMITS = ResourceLimits({})


def _class_and_defaults(name: str) -> tuple[type[Declared], Mapping[str, Any]]:
    """Raises ValueError for a name that this release does not know."""
    kind, _ = limit_names.parse_name(name)
    match kind:
        case LimitKind.LIFETIME | LimitKind.PERIODIC | LimitKind.ROLLING:
            return Limit, DEFAULTS
        case LimitKind.CONCURRENT:
            return Concurrent, {}
        case LimitKind.ALLOWANCE:
            return Allowance, credits.DEFAULTS
        case _:
            assert_never(kind)


def _amount(given: int | None) -> int | None:
    return None if given is None else checks.amount("amount", given)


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
        by_name = stored[resource] = {}
        for each in checks.items(argument, listed, 2 * MAX_LIMITS):  # removals count here too
            limit = _declared(argument, each)
            if limit.name in by_name:
                raise InvalidInputError(argument, f"has two limits for the {limit.name} window")
            by_name[limit.name] = None if limit.amount is None else _as_change(limit)
    return stored


def _as_change(limit: Declared) -> Fields:
    inherited = limit._inherited
    fields = {name: value for name, value in limit.stored().items() if name not in inherited}
    return fields | ({_INHERITS: list(inherited)} if inherited else {})


def as_set(limit: Declared, fields: Fields) -> Declared:
    """Mark the options that a stored limit inherits, so that setting it again inherits them."""
    inherited = tuple(name for name in _INHERITABLE if hasattr(limit, name) and name not in fields)
    if inherited:
        limit = copy(limit)
        object.__setattr__(limit, "_inherited", inherited)
    return limit


def _declared(argument: str, given: object) -> Declared:
    if isinstance(given, Declared):
        return given
    return Limit(None if given is None else checks.amount(argument, given))


def merged(current: StoredLimits, changes: StoredLimits, *, inheriting: bool) -> StoredLimits:
    """Apply `changes` to `current`. Limits and options that they do not name stay as they are.

    A new limit gets the default for each option that it leaves out, unless `inheriting` is true.
    """
    result = dict(current)
    for resource, by_name in changes.items():
        kept = dict(result.pop(resource, {}))
        for name, fields in by_name.items():
            old = kept.pop(name, None)
            if fields is not None:
                kept[name] = _changed(old or _defaults(name, inheriting), fields)
        if len(kept) > MAX_LIMITS:
            raise InvalidInputError(f"limits[{resource!r}]", f"would be over {MAX_LIMITS} limits")
        if kept:
            result[resource] = kept
    return result


def _defaults(name: str, inheriting: bool = False) -> Fields:
    with suppress(ValueError):  # a limit of an unknown kind is refused later, when it is parsed
        defaults = _class_and_defaults(name)[1].items()
        return {key: value for key, value in defaults if not (inheriting and key in _INHERITABLE)}
    return {}


def _changed(old: Fields, given: Fields) -> Fields:
    dropped = (_INHERITS, *given.get(_INHERITS, ()))
    new = {name: value for name, value in (old | given).items() if name not in dropped}
    if "anchor" in old and calendars.same_anchor(old["anchor"], new["anchor"], new.get("tz")):
        new["anchor"] = old["anchor"]
    return new


def same_limits(recorded: StoredLimits, given: StoredLimits) -> bool:
    """Whether two sets of limits mean the same, though older releases also stored defaults."""
    first, second = (
        {(resource, name): each[resource][name] for resource in each for name in each[resource]}
        for each in (recorded, given)
    )
    return first.keys() == second.keys() and all(
        _same(name, first[resource, name], second[resource, name]) for resource, name in first
    )


def _same(name: str, recorded: Fields | None, given: Fields | None) -> bool:
    if recorded is None or given is None:
        return recorded is given
    old, new = (
        {**_defaults(name), **credits.LATER_DEFAULTS, **_changed({}, each)}
        | {"tz": each.get("tz") or "UTC"}
        for each in (recorded, given)
    )
    return old.keys() == new.keys() and _changed(old, new) == old


def restored_limit(name: str, fields: Fields) -> Declared:
    return _class_and_defaults(name)[0].restored(name, fields)
