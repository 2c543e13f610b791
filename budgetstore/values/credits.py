"""Allowances, and what `budget.balance` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any, Self

from budgetstore.errors import InvalidInputError
from budgetstore.values import calendars, checks, limit_names
from budgetstore.values.calendars import LEFT_OUT
from budgetstore.values.checks import Duration
from budgetstore.vocabulary import Per, Period

MAX_LOTS = 1_000  # the most unspent credits that one balance may have
MAX_ALERTS = 100
DEFAULT_PRIORITY = 100

DEFAULTS: Mapping[str, Any] = {
    "tz": None,
    "anchor": None,
    "rollover": 0,
    "priority": DEFAULT_PRIORITY,
    "alert_below": [],
}
# Release 0.2 lacks these options, so a limit stores them only if they were given.
LATER_DEFAULTS: Mapping[str, Any] = {"postpaid": 0, "per_seat": False}


@dataclass(frozen=True, slots=True)
class Allowance:
    """Gives a budget a balance, and adds `amount` to it in each period of `per`, or just once.

    What is unused at a reset lapses, except that up to `rollover` in all is carried over. Lots with
    the lowest `priority` number are spent first. `alert_below` lists the balances at which a
    threshold event is written. Once all credit is used, up to `postpaid` more is admitted in each
    period, to be billed. `per`, `tz` and `anchor` are as for a `Limit`.
    With `per_seat=True`, `amount` and `rollover` are multiplied by the budget's seats.

    An amount of None removes the allowance. An option left out keeps its value, or the plan's.
    """

    amount: int | None
    per: Per | Duration | None = None
    tz: str | None = LEFT_OUT
    anchor: date | None = LEFT_OUT
    rollover: int = LEFT_OUT
    priority: int = LEFT_OUT
    alert_below: Sequence[int] = LEFT_OUT
    postpaid: int = field(default=LEFT_OUT, kw_only=True)
    per_seat: bool = field(default=LEFT_OUT, kw_only=True)
    name: str = field(init=False, repr=False, compare=False)
    _named: tuple[str, ...] = field(init=False, repr=False, compare=False)
    _inherited: tuple[str, ...] = field(init=False, repr=False, compare=False, default=())

    def __post_init__(self) -> None:
        options = {**DEFAULTS, **LATER_DEFAULTS}
        named = {name: v for name in options if (v := getattr(self, name)) is not LEFT_OUT}
        given = options | named
        per = Period.LIFETIME if self.per is None else limit_names.checked_per(self.per)
        levels = checks.items("alert_below", given["alert_below"], MAX_ALERTS)
        checked = {
            "amount": None if self.amount is None else checks.amount("amount", self.amount),
            "per": None if per is Period.LIFETIME else per,
            "tz": calendars.zone_name(given["tz"]),
            "anchor": calendars.checked_anchor(given["anchor"]),
            "rollover": checks.amount("rollover", given["rollover"]),
            "priority": checks.amount("priority", given["priority"]),
            "alert_below": tuple(sorted({checks.amount("alert_below", n) for n in levels})),
            "per_seat": checks.instance("per_seat", given["per_seat"], bool),
            "postpaid": checks.amount("postpaid", given["postpaid"]),
            "name": limit_names.ALLOWANCE + limit_names.name_of(per),
            "_named": tuple(named),
        }
        if checked["rollover"] and checked["per"] is None:
            raise InvalidInputError("rollover", "needs a `per`: what is granted once never lapses")
        if checked["postpaid"] and checked["per"] is None:
            raise InvalidInputError("postpaid", "needs a `per`, which is the period to bill")
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def under(self, tz: str | None, anchor: date | None) -> Self:
        """A copy that takes the budget's time zone and anchor where it has none of its own."""
        if self.per is None:
            return self
        unused = {name: LEFT_OUT for name in LATER_DEFAULTS if not getattr(self, name)}
        return replace(self, tz=self.tz or tz, anchor=self.anchor or anchor, **unused)

    def stored(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in self._named} | {
            "anchor": calendars.stored_anchor(self.anchor),
            "alert_below": list(self.alert_below),
        }
        return {"amount": self.amount} | {name: options[name] for name in self._named}

    @classmethod
    def restored(cls, name: str, fields: Mapping[str, Any]) -> Self:
        anchor = calendars.restored_anchor(fields.get("anchor"))
        _, per = limit_names.parse_name(name.removeprefix(limit_names.POSTPAID))
        return cls(**{**DEFAULTS, **fields, "anchor": anchor, "per": per})


@dataclass(frozen=True, slots=True)
class Lot:
    """A credit, or an allowance's current period, in which case `request_id` is None.

    Events name the lot by `id` in their `draws`. `carried` is the part of `amount` that rolled
    over. `price` is what was paid for a credit.
    """

    request_id: str | None
    amount: int
    remaining: int
    expires: datetime | None
    priority: int
    starts: datetime | None
    carried: int
    id: str
    price: int = 0


@dataclass(frozen=True, slots=True)
class Balance:
    """A balance. `available` is what `lots` have left, less `reserved` and `debt`, or else 0.

    `lots` are in the order in which they are spent. `upcoming` are the lots yet to start.
    `postpaid` is what has been used beyond the lots in this period, and is to be billed.
    `net` is the lots less debt, whatever is reserved. That is a statement's balance.
    """

    available: int
    reserved: int
    debt: int
    lots: tuple[Lot, ...]
    upcoming: tuple[Lot, ...]
    postpaid: int = 0
    net: int = field(default=0, compare=False)
