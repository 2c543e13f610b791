"""How full a limit is, where its pace leads, and the state that this leaves a budget in."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from budgetstore import Balance, LimitKind, Snapshot, Window
from budgetstore.console.display.limits import Declared, Rule

NEAR = 0.8  # the share of a limit from which a budget is near it
_TOO_EARLY = 0.1  # until this share of a period has passed, a pace would be mostly noise
_TICK = timedelta(microseconds=1)


class Pace(NamedTuple):
    total: int  # what will have been spent by the reset
    runs_out_at: datetime | None


@dataclass(frozen=True)
class Meter:
    resource: str
    window: Window

    @property
    def rule(self) -> Rule:
        return Rule.of(self.window)

    @property
    def spent(self) -> int:
        return self.window.consumed + self.window.owed

    @property
    def percent(self) -> int:
        """Rounded down, so that only a limit with no room shows 100%."""
        limit = self.window.limit
        return min(100, self.window.used * 100 // limit) if limit else 100

    @property
    def tone(self) -> str:
        if not self.window.enforced:
            return "quiet"
        return "bad" if self.percent == 100 else "warn" if self.percent >= NEAR * 100 else "fine"

    def width(self, amount: int) -> str:
        """How much of the bar an amount takes."""
        limit = self.window.limit
        return f"{min(1, amount / limit) if limit else 1:.2%}"

    def pace(self, now: datetime) -> Pace | None:
        """What comes of spending at this period's average rate until the reset."""
        window, spent = self.window, self.spent
        start, end, limit = window.starts_at, window.resets_at, window.limit
        if not (start and end and limit and 0 < spent < limit) or window.kind is LimitKind.ROLLING:
            return None
        if not _TOO_EARLY <= (now - start) / (end - start) < 1:
            return None
        total = spent * ((end - start) // _TICK) // ((now - start) // _TICK)
        return Pace(total, start + (now - start) * (limit / spent) if total > limit else None)


def beyond_allowance(window: Window, balance: Balance) -> list[str]:
    """What makes the meter of a balance larger than its allowance."""
    has_postpaid = balance.postpaid or (window.remaining or 0) > balance.available
    extras = {
        "rollover": any(lot.carried for lot in balance.lots),
        "credit": any(lot.request_id for lot in balance.lots),
        "postpaid use": has_postpaid,
    }
    return [name for name, applies in extras.items() if applies]


def granted(allowance: Declared, budget: Snapshot) -> int:
    """What an allowance gives in each period."""
    return (allowance.amount or 0) * (budget.seats if allowance.per_seat else 1)


def meters(budget: Snapshot) -> list[Meter]:
    """Every limit that binds a budget: its own before its ancestors', and the fullest first."""
    found = [Meter(name, w) for name, each in budget.resources.items() for w in each.windows]
    return sorted(found, key=lambda m: (-len(m.window.scope), not m.window.enforced, -m.percent))


def tightest(budget: Snapshot) -> Meter | None:
    return Meter(*found) if (found := budget.tightest) else None


class State(NamedTuple):
    label: str
    tone: str


def state(budget: Snapshot, now: datetime) -> State:
    if budget.cancelled:
        return State("Cancelled", "quiet")
    if budget.deadline and budget.deadline <= now:
        return State("Ended", "quiet")
    if budget.suspended:
        return State("Suspended", "bad")
    if any(each.balance and each.balance.debt for each in budget.resources.values()):
        return State("In debt", "bad")
    meter = tightest(budget)
    if meter and meter.tone != "fine":
        return State("At limit" if meter.tone == "bad" else "Near limit", meter.tone)
    return State("Active", "good")
