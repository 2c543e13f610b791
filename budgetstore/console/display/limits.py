"""Naming limits, whichever record they come in."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from budgetstore import Allowance, Concurrent, Denial, Limit, LimitKind, Period, Window
from budgetstore.console.display.amounts import Units
from budgetstore.console.display.times import length

Declared = Limit | Concurrent | Allowance

_HOW_OFTEN = {Period.MINUTE: "per-minute", Period.DAY: "daily"}


@dataclass(frozen=True)
class Rule:
    """What tells one of a resource's limits from the others."""

    kind: LimitKind
    per: Period | timedelta = Period.LIFETIME
    enforced: bool = True

    @classmethod
    def of(cls, limit: Declared | Window | Denial) -> Self:
        match limit:
            case Window():
                return cls(limit.kind, limit.per, limit.enforced)
            case Denial():
                return cls(limit.kind or LimitKind.LIFETIME, limit.per or Period.LIFETIME)
            case Concurrent():
                return cls(LimitKind.CONCURRENT)
            case Allowance():
                return cls(LimitKind.ALLOWANCE, _period(limit.per))
        if limit.rolling:
            return cls(LimitKind.ROLLING, _period(limit.rolling), limit.enforce)
        kind = LimitKind.PERIODIC if limit.per else LimitKind.LIFETIME
        return cls(kind, _period(limit.per), limit.enforce)

    @classmethod
    def from_key(cls, key: str) -> Self:
        """Raises ValueError or OverflowError for a text that is not a key."""
        *prefixes, last = key.split(":")
        if last == LimitKind.CONCURRENT:
            return cls(LimitKind.CONCURRENT)
        per = timedelta(seconds=int(last)) if last.isdigit() else Period(last)
        usual = LimitKind.LIFETIME if per is Period.LIFETIME else LimitKind.PERIODIC
        kind = next((kind for kind in LimitKind if kind in prefixes), usual)
        return cls(kind, per, "trial" not in prefixes)

    @property
    def key(self) -> str:
        """For a link or a form, in the style of events: "month", or "trial:rolling:3600"."""
        if self.kind is LimitKind.CONCURRENT:
            return self.kind
        per = int(self.per.total_seconds()) if isinstance(self.per, timedelta) else self.per
        kind = f"{self.kind}:" if self.kind in (LimitKind.ALLOWANCE, LimitKind.ROLLING) else ""
        return f"{'' if self.enforced else 'trial:'}{kind}{per}"

    @property
    def name(self) -> str:
        """Such as "monthly limit"."""
        noun = "allowance" if self.kind is LimitKind.ALLOWANCE else "limit"
        noun = noun if self.enforced else f"trial {noun}"
        if self.kind is LimitKind.CONCURRENT:
            return "limit on calls in progress"
        if isinstance(self.per, timedelta):
            which = "any" if self.kind is LimitKind.ROLLING else "every"
            return f"{noun} for {which} {length(self.per)}"
        if self.per is Period.LIFETIME:
            return "prepaid balance" if self.kind is LimitKind.ALLOWANCE else f"total {noun}"
        return f"{_HOW_OFTEN.get(self.per, f'{self.per}ly')} {noun}"

    def declare(self, amount: int | None) -> Declared:
        """This limit with a new amount. Its other options are left out, which keeps them."""
        match self.kind:
            case LimitKind.CONCURRENT:
                return Concurrent(amount)
            case LimitKind.ALLOWANCE:
                return Allowance(amount, self.per)
            case LimitKind.ROLLING if isinstance(self.per, timedelta):
                return Limit(amount, rolling=self.per, enforce=self.enforced)
        return Limit(amount, self.per, enforce=self.enforced)


def _period(per: str | float | timedelta | None) -> Period | timedelta:
    return per if isinstance(per, timedelta) else Period(str(per or Period.LIFETIME))


def options(units: Units, resource: str, limit: Declared) -> Iterator[str]:
    """A phrase for each option that is switched on."""
    if isinstance(limit, Concurrent):
        return
    if isinstance(limit, Allowance):
        if limit.rollover:
            yield f"Up to {units.figure(resource, limit.rollover)} rolls over"
        if limit.postpaid:
            yield f"Up to {units.figure(resource, limit.postpaid)} more of postpaid use"
        if levels := [units.figure(resource, each) for each in limit.alert_below]:
            yield f"Alerts at {', '.join(levels)} left"
        if limit.priority != Allowance(0).priority:
            yield f"Priority {limit.priority}"
    else:
        if limit.alert_at:
            yield f"Alerts at {', '.join(f'{percent}%' for percent in limit.alert_at)}"
        if not limit.enforce:
            yield "Warns, and never refuses"
    if limit.anchor:
        yield f"Counted from {limit.anchor.day} {limit.anchor:%b %Y}"
    if limit.tz:
        yield f"Resets in {limit.tz} time"
