"""A hold settles under the terms that admitted it.

Settling just after a change, a reset or an expiry leaves nobody worse off than just before it.
"""

from collections import Counter
from functools import partial

from tests.properties.histories import ANN, BUDGETS, CHANGES, ORG, PLANS, SECOND, Author
from tests.properties.seated import SEAT_CHANGES, Seated


class Straddling(Author):
    """Keeps to one seat and its balances, so that the last change concerns the last hold."""

    allowances = (20, 100, 100, 100, 200, 300)
    last_changes = ("define_plan", "move", "set_limits", "set_calendar", None, None)

    def budget(self):
        return self.pick(*[ANN] * 7, ORG)

    def cost(self):
        return self.pick(10, 30, 45, 60)

    def plan(self):
        return self.pick(*(plan for plan in PLANS if plan != self.anns_plan), None)

    def choose_shapes(self):
        periods = [self.short, self.long, self.pick(None, self.length * 2)]
        return [("Allowance", {"per": per}) for per in periods]

    def straddle(self):
        """A commit and, one second later, a change of terms or a boundary."""
        change = self.pick(*self.last_changes)
        self.allowances = (0, 20, 20, 300)  # mostly less than is held
        instant = self.now + SECOND if change else self.next_boundary()
        if not change and self.chance(0.4):
            self.move(at=instant)
        self.now = instant - SECOND
        self.settle(shares=(1, 1, 0.5))
        self.now = instant
        if change:
            getattr(self, change)()
        for budget in BUDGETS:
            self.add("balance", budget)
        return self.steps


class StraddlingWithSeats(Seated, Straddling):
    last_changes = ("restart", "restart", "set_seats", None)


def write(seed, kind=Straddling, changes=CHANGES):
    author = kind(seed)
    weights = {"consume": 2, "hold": 2, "credit": 6, "overrun": 1, "revoke": 0.5}
    author.write(author.pick(2, 5, 9), weights | dict.fromkeys(changes, 0.5))
    author.hold()
    return author.straddle()


def postponed(history):
    """The history with its last commit a second later. Shrinking may have left none to move."""
    steps = [step for step in history if step.call != "balance"]
    readings = history[len(steps) :]
    change = [steps.pop()] if steps and steps[-1].call in CHANGES | SEAT_CHANGES else []
    if steps and readings:
        *earlier, last = steps
        within_its_hold = last.call == "commit" and "overage" not in last.options
        if within_its_hold and last.at + SECOND == readings[0].at:
            return [*earlier, *change, last._replace(at=readings[0].at), *readings]
    return history


def assets(balance):
    """Figures of which more is better. An allowance's lot is known by when it ends."""
    held = Counter({"available": balance["available"], "less debt": -balance["debt"]})
    for lot in balance["lots"]:
        held[lot["request_id"] or f"allowance until {lot['expires']}"] += lot["remaining"]
    return held


def check(history, play):
    for step, before, after in zip(history, play(history), play(postponed(history)), strict=True):
        if step.call == "balance" and "error" not in before:
            before, after = assets(before), assets(after)
            if lost := before - after:
                raise AssertionError(
                    f"{step.subject} loses {dict(lost)} if the last commit comes a second later\n"
                    f"before: {dict(before)}\nafter: {dict(after)}"
                )


def test_a_hold_settles_under_the_terms_that_admitted_it(hunt):
    must_see = [*CHANGES, "credit", "lease", "hold across a change", "hold across a reset"]
    hunt(write, check, usually=20, must_see=must_see)


def test_a_hold_settles_under_the_terms_that_admitted_it_with_seats(hunt):
    with_seats = partial(write, kind=StraddlingWithSeats, changes=CHANGES | SEAT_CHANGES)
    hunt(with_seats, check, usually=12, must_see=[*SEAT_CHANGES, "hold across a reset"])
