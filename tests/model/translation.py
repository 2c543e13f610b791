"""Between the model's words and the library's. A call is the name of a `Judge` method, and its
arguments."""

from datetime import timedelta
from functools import partial

import budgetstore as lib
from tests.model.calls import moment
from tests.model.judge import Seen
from tests.model.model import Refused
from tests.model.terms import Key

ADMISSIONS = {"consume": lib.Consume, "reserve": lib.Reserve, "spend": lib.Spend}
METHODS = {
    **{command: name for name, command in ADMISSIONS.items()},
    lib.Commit: "commit",
    lib.Grow: "grow",
    lib.Reverse: "reverse",
    lib.CancelBeforeDispatch: "cancel_before_dispatch",
    lib.Correct: "correct",
    lib.Free: "free",
    lib.Credit: "credit",
    lib.Revoke: "revoke",
    lib.SetLimits: "set_limits",
    lib.SetPlan: "set_plan",
    lib.Suspend: "suspend",
    lib.Resume: "resume",
}


def declared(key, term):
    """The library's limit. With no term, it removes that one."""
    amount, per = term and term.amount, key.per
    per = timedelta(seconds=per) if isinstance(per, int) else per
    if key.kind == "concurrent":
        return lib.Concurrent(amount)
    if key.kind == "balance":
        return lib.Allowance(amount, per=per, **(term.options if term else {}))
    if key.kind == "rolling":
        return lib.Limit(amount, rolling=per, enforce=key.enforced)
    return lib.Limit(amount, per=per, enforce=key.enforced)


def declared_plan(terms):
    limits = {}
    for key, term in terms.items():
        limits.setdefault(key.resource, []).append(declared(key, term))
    return limits


def key_of(resource, figures, enforced):
    """The model's name for the limit that a `Window` or a `Denial` is about."""
    kind, per = str(figures.kind), figures.per
    if kind == "allowance":
        return Key(resource, "balance")
    if isinstance(per, timedelta):
        kind = "rolling" if kind == "rolling" else "first_use"
        return Key(resource, kind, int(per.total_seconds()), enforced)
    if kind == "periodic":
        return Key(resource, "calendar", str(per), enforced)
    return Key(resource, kind, None, enforced)


def command_for(call, name):
    """A command's class with its arguments. `name` is its request id or event id."""
    match call:
        case "admit", how, (path, *also), amounts, ttl:
            ttl = {} if how == "consume" else {"ttl": ttl}
            return partial(ADMISSIONS[how], path, amounts, request_id=name, also=also, **ttl)
        case "grow", hold_id, amounts:
            return partial(lib.Grow, hold_id, amounts, event_id=name)
        case "commit", hold_id, actual, overage:
            return partial(lib.Commit, hold_id, actual, overage=overage)
        case "give_back", hold_id, captured:
            return partial(lib.CancelBeforeDispatch if captured else lib.Reverse, hold_id)
        case "refund", hold_id, actual:
            return partial(lib.Correct, hold_id, actual, event_id=name, reason="refund")
        case "free", (path, *also), resource, amount:
            return partial(lib.Free, path, {resource: amount}, request_id=name, also=also)
        case "credit", path, resource, lot, amount, priority, starts, expires:
            dates = {"starts": starts and moment(starts), "expires": expires and moment(expires)}
            options = {"request_id": lot, "priority": priority, **dates}
            return partial(lib.Credit, path, resource, amount, **options)
        case "revoke", path, lot:
            return partial(lib.Revoke, path, lot)
        case "set_limit", path, key, term:
            return partial(lib.SetLimits, path, {key.resource: declared(key, term)})
        case "set_plan", path, plan, at:
            return partial(lib.SetPlan, path, plan, at=at and moment(at))
        case "suspend", path, suspended:
            return partial(lib.Suspend if suspended else lib.Resume, path)


def send(store, command):
    """The result or the error, by way of the method that a user would call."""
    kind, (first, *rest) = command.func, command.args
    try:
        if kind in (lib.Commit, lib.Grow):
            target = store.attach(first)
        elif kind in (lib.Reverse, lib.CancelBeforeDispatch, lib.Correct):
            target, rest = store, command.args
        else:
            target = store.budget(first)
        return getattr(target, METHODS[kind])(*rest, **command.keywords)
    except lib.BudgetStoreError as error:
        return error


def seen_in(result):
    def named(denials, enforced):
        denials = sorted(denials, key=lambda each: -each.remaining)  # the tighter of an overlap
        return {(d.scope, key_of(d.resource, d, enforced)): d.remaining for d in denials}

    refusal = getattr(result, "denial", result)
    if isinstance(refusal, lib.Denial | lib.BudgetExceededError):
        return Seen(blockers=named(refusal.blockers, True))
    if isinstance(result, Exception):
        return Seen(error=type(result).__name__)
    warnings = named(result.warnings, False)
    if isinstance(result, lib.Decision):
        return Seen(bool(result.commit_index), hold_id=result.hold_id, warnings=warnings)
    return Seen(True, hold_id=result.id, warnings=warnings)


def is_reaping(event):
    return "reaper" in event.details and event.kind != "capture"


def judge_in_order(model, answered, events):
    """Takes calls with their results, in the order decided, and the events that they wrote."""
    reapings = [event for event in events if is_reaping(event)]
    charges = [e for e in events if e.kind in ("reconcile", "correction") and not is_reaping(e)]
    for call, result in answered:
        seen, index = seen_in(result), getattr(result, "commit_index", 0)
        if len(answered) == 1:
            index = events[-1].commit_index + 1 if events else 0
        if call[0] == "commit":
            settlement = next(event for event in charges if event.hold_id == call[1])
            seen.realized, index = settlement.realized, settlement.commit_index
        while reapings and reapings[0].commit_index < index:
            model.reap(reapings.pop(0).hold_id)
        try:
            getattr(model, call[0])(seen, *call[1:])
            expected = None
        except Refused as refusal:
            [expected] = refusal.args
        if expected:
            assert isinstance(result, getattr(lib, expected)), (call, result)
        else:
            assert seen.error is None, (call, result)
    for event in reapings:
        model.reap(event.hold_id)
