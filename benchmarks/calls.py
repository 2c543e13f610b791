"""Every public call, each as the work to time and whatever has to happen before it."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from inspect import isawaitable
from statistics import median
from typing import Any

from benchmarks.filling import tenant
from benchmarks.harness import COST, GRANT, PLENTY, new_id
from budgetstore import Allowance, Authorize, Limit
from budgetstore.rules.ledger.facts import Facts

AMOUNTS = {"cost": 10, "tokens": 100}
_SEAT = Allowance(10**6, per="month", rollover=10**5, postpaid=10**5, per_seat=True)


async def settled(result: Any) -> Any:
    return await result if isawaitable(result) else result


async def prepare(store: Any) -> None:
    limits = {"cost": Limit(PLENTY, per="month"), "tokens": PLENTY}
    org = await settled(store.create_budget("org", limits=limits, if_exists="keep"))
    team = await settled(org.child("team", if_exists="keep"))
    await settled(store.define_plan("pro", {"cost": _SEAT}))
    for _ in range(100):  # so that every first page is full
        await settled(store.authorize(GRANT, new_id(), budget=team))


def script(store: Any, accounts: int, *, joined: bool = False) -> Any:
    """A generator of (name, call), which is sent each call's result. An empty name is not timed."""
    team, soon = store.budget("org/team"), datetime.now(UTC) + timedelta(days=1)
    cold = tenant(int(new_id(), 16) % accounts)
    call_id, earlier = new_id(), datetime.now(UTC) - timedelta(days=32)

    hold_id = (yield "authorize", lambda: store.authorize(GRANT, new_id())).hold_id
    yield "mark_reserved", lambda: store.mark_reserved(hold_id, soon)
    yield "release", lambda: store.release(hold_id, 1, event_id=new_id())
    yield "capture", lambda: store.capture(hold_id)
    yield "reconcile", lambda: store.reconcile(hold_id, COST)
    yield "reconcile, replayed", lambda: store.reconcile(hold_id, COST)
    yield "correct", lambda: store.correct(hold_id, 1, event_id=new_id(), reason="refund")
    yield "authorize, refused", lambda: store.authorize(GRANT, new_id(), exposure=11)
    # A handle would remember all of a small database's grants, and few of a large one's.
    memory = store._executor.context.memory
    memory.learn(Facts(memory.facts.fence, {cold.terms.account: None}))
    hold_id = (yield "authorize, cold grant", lambda: store.authorize(cold, new_id())).hold_id
    yield "reverse", lambda: store.reverse(hold_id)
    hold_id = (
        yield "authorize under a tree", lambda: store.authorize(GRANT, new_id(), budget=team)
    ).hold_id
    yield "", lambda: store.capture(hold_id)
    yield "cancel_before_dispatch", lambda: store.cancel_before_dispatch(hold_id)
    yield "apply, 10 commands", lambda: store.apply([Authorize(GRANT, new_id()) for _ in range(10)])
    if not joined:
        hold = yield "spend on a grant", lambda: store.spend(GRANT, new_id())
        yield "commit on a grant", lambda: hold.commit(COST)
    yield "consume", lambda: team.consume(AMOUNTS)
    hold = yield "reserve", lambda: team.reserve(AMOUNTS)
    yield "grow", lambda: hold.grow(AMOUNTS)
    yield "extend", lambda: hold.extend(60)
    yield "commit on a tree", lambda: hold.commit(AMOUNTS)
    if not joined:
        hold = yield (
            "reserve, with a wait that is not needed",
            lambda: team.reserve(AMOUNTS, wait=1),
        )
        yield "", lambda: hold.commit(AMOUNTS)
    yield "consume, acting", lambda: store.acting("ann", "why").budget("org/team").consume(AMOUNTS)
    child = yield "child", lambda: team.child(new_id(), limits={"cost": 10})
    yield "set_limits", lambda: child.set_limits({"cost": Limit(5, per="day")})
    yield "top_up", lambda: child.top_up("cost", 1, request_id="top-up", per="day")
    yield "cancel", lambda: child.cancel()
    member = yield "create_budget", lambda: store.create_budget(new_id(), limits={"rows": 10})
    yield "", lambda: member.consume({"rows": 2})
    yield "free", lambda: member.free({"rows": 1}, request_id="freed")
    yield "set_plan", lambda: member.set_plan("pro")
    yield "credit", lambda: member.credit("cost", 10, request_id="pack")
    yield "balance", lambda: member.balance("cost")
    yield "record", lambda: member.record({"cost": 1}, request_id=call_id)
    yield "record, last month", lambda: member.record({"cost": 1}, request_id="late", at=earlier)
    yield "set_seats", lambda: member.set_seats(3)
    yield "set_plan, restarting", lambda: member.set_plan("pro", restart=True, event_id=new_id())
    yield "rewind, nothing to undo", lambda: member.rewind()
    yield "balance, past", lambda: member.balance("cost", at=earlier)
    yield "statement", lambda: member.statement("cost")
    yield "holds of a request id", lambda: store.holds(request_id=call_id)
    yield "events of a request id", lambda: store.events(request_id=call_id)
    yield "revoke", lambda: member.revoke("pack")
    yield "suspend", lambda: member.suspend()
    yield "resume", lambda: member.resume()
    yield "limits", lambda: member.limits()
    yield "spending of a budget", lambda: member.spending(by="day")
    yield "plans", lambda: store.plans()
    yield "define_resource, unchanged", lambda: store.define_resource("rows", decimals=0)
    yield "resources", lambda: store.resources()
    yield "usage", lambda: store.usage(cold)
    yield "hold", lambda: store.hold(hold_id)
    yield "remaining", lambda: team.remaining("cost")
    yield "snapshot", lambda: team.snapshot()
    yield "history", lambda: team.history("cost")
    yield "usages, 50", lambda: store.usages(limit=50)
    yield "holds, 50 open", lambda: store.holds(disposition="open", limit=50)
    yield "events, 50", lambda: store.events(limit=50)
    yield "events, 50 of a grant", lambda: store.events(grant=GRANT, limit=50)
    yield "events, 50 of a budget", lambda: store.events(budget="org", limit=50)
    yield "events, 50 refused", lambda: store.events(allowed=False, limit=50)
    yield "events, 50 top-ups", lambda: store.events(kind="top_up", limit=50)
    yield "holds, 50 reversed", lambda: store.holds(disposition="reversed", limit=50)
    yield "children, 50", lambda: team.children(limit=50)
    yield "budgets, 50", lambda: store.budgets(limit=50)
    yield "snapshots, 50", lambda: store.snapshots(budget="org", limit=50)
    yield "snapshots, a search", lambda: store.snapshots(search="tea", limit=50)
    yield "snapshots, fullest 10", lambda: store.snapshots(order="use", limit=10)
    yield "spending, top 10", lambda: team.spending(by="budget", top=10)
    yield "credit_report", lambda: store.credit_report("cost")
    yield "events of a hold", lambda: store.events(hold_id=hold_id)
    yield "follow, 50", lambda: store.follow(limit=50)
    if not joined:
        yield "check", lambda: store.check()
        yield "erase", lambda: member.erase(request_id=new_id())
        yield "reap_expired, none due", lambda: store.reap_expired()
        yield "reap_orphaned, none due", lambda: store.reap_orphaned({}, older_than=86_400)


class Timings:
    def __init__(self) -> None:
        self._seconds: dict[str, list[float]] = {}

    async def run(self, steps: Any, after_each: Callable[[], Any] = lambda: None) -> None:
        result = None
        while True:
            try:
                name, call = steps.send(result)
            except StopIteration:
                return
            started = time.perf_counter()
            result = await settled(call())
            await settled(after_each())
            if name:
                self._seconds.setdefault(name, []).append(time.perf_counter() - started)

    def microseconds(self) -> dict[str, float]:
        return {name: median(times) * 1e6 for name, times in self._seconds.items()}
