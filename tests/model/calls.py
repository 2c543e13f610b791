"""Single calls, each written twice: for the store, and for the model."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import budgetstore as lib
from tests.model.model import SECONDS, Hold, Refused

# Names that look alike, need escaping, or sort differently by locale and by code point.
ORG, OTHER = "Z:%", "é\U0001f4b8"
PATHS = (ORG, f"{ORG}/a_'", f'{ORG}/A\\"', f"{ORG}/a_'/e\u0301 ", OTHER)
GRANTS = (
    lib.Grant("g:%3A", max_invocations=6, max_total_cost=25),
    lib.Grant("G\uffff#2", grant_index=1, max_total_cost=60),
    lib.Grant("\u2028ß"),
)
RESOURCES = ("cost", "tokens", "invocations")
SIZES = (3, 0, 1, 2, 5, 8, 13)
METHODS = {
    lib.Authorize: "authorize",
    lib.Capture: "capture",
    lib.Release: "release",
    lib.Reverse: "reverse",
    lib.CancelBeforeDispatch: "cancel_before_dispatch",
    lib.Reconcile: "reconcile",
    lib.MarkReserved: "mark_reserved",
    lib.Correct: "correct",
    lib.Consume: "consume",
    lib.SetLimits: "set_limits",
    lib.TopUp: "top_up",
    lib.Commit: "commit",
    lib.Grow: "grow",
}


def moment(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def figure(hold, amounts):
    return amounts.get("cost", 0) if hold.grant else dict(amounts)


@dataclass
class Call:
    real: partial | Callable  # a command's class with its arguments, or a function of a store
    modelled: Callable  # raises Refused, or returns the hold that it made, if any
    hold: Hold | None = None
    replays: bool = True

    @property
    def command(self):
        return self.real() if isinstance(self.real, partial) else None

    def send(self, store):
        """The call's result or its error, by way of the method that a user would call."""
        try:
            if not isinstance(self.real, partial):
                return self.real(store)
            kind, arguments = self.real.func, [*self.real.args]
            if kind in (lib.Commit, lib.Grow):
                store = store.attach(arguments.pop(0))
            elif kind in (lib.Consume, lib.SetLimits, lib.TopUp):
                store = store.budget(arguments.pop(0))
            return getattr(store, METHODS[kind])(*arguments, **self.real.keywords)
        except lib.BudgetStoreError as error:
            return error

    def expected(self):
        try:
            self.hold = self.modelled() or self.hold
        except Refused as refusal:
            return refusal.args
        return ("ok",)


def answer(result):
    """A result of the store's, in the model's terms."""
    refusal = getattr(result, "denial", result)
    if isinstance(refusal, lib.Denial | lib.BudgetExceededError):
        return "denied", refusal.scope, refusal.resource
    if isinstance(result, lib.InvariantError):
        return ("InvariantError",)
    return (type(result).__name__,) if isinstance(result, Exception) else ("ok",)


class Calls:
    """Makes calls up. `pick` chooses one item of a sequence."""

    def __init__(self, model):
        self.model = model
        self.pick = None
        self._count = 0

    def new_id(self):
        self._count += 1
        return f"{self._count}:\u00a0%#é"

    def amounts(self, hold=None):
        if hold and self.pick((False, True)):
            return {name: self.pick((n, n // 2, n + 4)) for name, n in hold.held.items()}
        if hold and hold.grant:
            return {"cost": self.pick(SIZES)}
        names = self.pick((["cost"], ["cost", "tokens"], ["tokens"]))
        return {name: self.pick(SIZES) for name in names}

    def admission(self, kinds=("authorize", "consume", "spend", "reserve", "spend a grant")):
        kind, request_id, ttl = self.pick(kinds), self.new_id(), self.pick((None, 60, 4_000))
        if kind in ("authorize", "spend a grant"):
            grant, path = self.pick(GRANTS), self.pick((None, *PATHS))
            name, paths = grant.capability_id, [path] if path else []
            amounts = {"cost": self.pick(SIZES)}
            options = {"exposure": amounts["cost"], "budget": path, "ttl": ttl}
        else:
            name, paths = None, [self.pick(PATHS), *self.pick(([], [], [OTHER], PATHS[1:3]))]
            amounts = self.amounts()
            options = {"request_id": request_id, "also": paths[1:]}
        if kind == "consume":
            amounts, ttl = {resource: n or 1 for resource, n in amounts.items()}, None

        def modelled():
            nothing = kind == "reserve" and not any(amounts.values())
            hold = self.model.admit(request_id, name, paths, amounts, ttl, never_refused=nothing)
            if ttl is None and kind not in ("authorize", "consume"):
                hold.until, hold.implied = self.model.now + SECONDS["day"], True
            if kind not in ("authorize", "reserve"):
                self.model.capture(hold)
            if kind == "consume":
                self.model.reconcile(hold, amounts)
            return hold

        def for_a_handle(store):
            if name:
                return store.spend(grant, request_id, **options)
            return getattr(store.budget(paths[0]), kind)(amounts, ttl=ttl, **options)

        if kind == "authorize":
            return Call(partial(lib.Authorize, grant, request_id, **options), modelled)
        if kind == "consume":
            return Call(partial(lib.Consume, paths[0], amounts, **options), modelled)
        return Call(for_a_handle, modelled, replays=False)

    def step(self, hold, *, commands_only=False):
        """Any step at all, whether or not the hold can take it."""
        amounts, named = self.amounts(hold), {"event_id": self.new_id()}
        given, until = figure(hold, amounts), self.model.now + self.pick((60, 4_000))
        overage = self.pick(("charge", "raise", "waive"))
        steps = {
            "commit": (partial(lib.Commit, hold.id, given, overage=overage), amounts, overage),
            "capture": (partial(lib.Capture, hold.id, **named),),
            "release": (partial(lib.Release, hold.id, given, **named), amounts),
            "reverse": (partial(lib.Reverse, hold.id, **named),),
            "cancel_before_dispatch": (partial(lib.CancelBeforeDispatch, hold.id, **named),),
            "reconcile": (partial(lib.Reconcile, hold.id, given, **named), amounts),
            "mark_reserved": (partial(lib.MarkReserved, hold.id, moment(until), **named), until),
            "correct": (partial(lib.Correct, hold.id, given, reason="«refund»", **named), amounts),
            "grow": (partial(lib.Grow, hold.id, amounts, **named), amounts),
        }
        if not commands_only:
            steps["withdraw"] = (lambda store: store.attach(hold.id).release(),)
        likely = ["commit", "commit"] if hold.state == "open" or hold.reaped else ["correct"] * 4
        name = self.pick([*likely, *steps])
        real, *arguments = steps[name]
        return Call(real, partial(getattr(self.model, name), hold, *arguments), hold)

    def limit_change(self):
        key = self.pick(PATHS), self.pick(RESOURCES), self.pick([*SECONDS])
        amount = self.pick((10, None, 0, 4, 20, 45))
        alert_at = self.pick(((), (50, 100))) if amount else ()
        per = None if key[2] == "lifetime" else key[2]
        limits = {key[1]: lib.Limit(amount, per=per, alert_at=alert_at)}
        command = partial(lib.SetLimits, key[0], limits, event_id=self.new_id())
        return Call(command, partial(self.model.set_limit, *key, amount, alert_at))

    def top_up(self):
        path, resource, per = self.pick([key for key in self.model.limits if key[0] in PATHS])
        amount = self.pick((1, 7))
        command = partial(lib.TopUp, path, resource, amount, request_id=self.new_id(), per=per)
        return Call(command, partial(self.model.top_up, path, resource, per, amount))
