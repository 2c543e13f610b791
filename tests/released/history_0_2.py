"""The calls that made release 0.2.0's files: those of 0.1.0, and one of each that it added."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from budgetstore import Allowance, BudgetExceededError, Concurrent, Grant, Limit
from tests.released import history

START = datetime(2025, 2, 10, 12, tzinfo=UTC)
MARCH = datetime(2025, 3, 12, 12, tzinfo=UTC)  # after the calls of 0.1.0, which prune February
RESET = datetime(2025, 4, 1, tzinfo=UTC)
NOW = RESET + timedelta(minutes=30)
YEAR = timedelta(days=365)
AHEAD = "ahead"  # the budget that a wrong clock wrote to
PRO = {"cost": Allowance(1000, per="month", rollover=500, alert_below=(200,))}
KINDS = {
    "calls": Limit(100, rolling=timedelta(hours=24), alert_at=(50,)),
    "tokens": Limit(100, per=timedelta(hours=5)),
    "runs": Concurrent(3),
    "cost": [Limit(1000, per="quarter"), Limit(10, per="day", enforce=False)],
}
TAGS = {"model": "small", "odd": history.ODD}


def write(store, clock):
    """Returns what a program would have kept: cursors, and the ids that the store made."""
    clock.set(START)
    _write_what_is_pruned(store)
    kept = history.write(store, clock)
    clock.set(MARCH)
    _start_plans(store)
    _use_lots(store, kept)
    _run_into_debt(store, kept)
    _use_allowances(store)
    _free_stock(store)
    _erase_a_person(store)
    clock.set(RESET - timedelta(minutes=30))
    _hold_over_the_reset(store, kept)
    _use_each_kind_of_limit(store, kept)
    clock.set(NOW)
    _write_after_the_reset(store)
    _leave_members_behind(store)
    _write_from_a_wrong_clock(store, clock)
    return kept


def _wallet(store, name, *allowances):
    return store.create_budget(name, limits={"cost": list(allowances)})


def _write_what_is_pruned(store):
    rolled = _wallet(store, "rolled", Allowance(100, per="month", rollover=50))
    rolled.credit("cost", 10, request_id="spent-in-february", priority=1)
    rolled.consume({"cost": 80}, request_id="pruned", tags=TAGS)
    kinds = store.create_budget("kinds", limits=KINDS)
    kinds.consume({"calls": 5, "tokens": 5}, request_id="pruned")
    disk = store.create_budget("disk", limits={"bytes": Limit(1000, alert_at=(80,))})
    disk.child("photos").spend({"bytes": 1}).commit({"bytes": 1100}, overage="charge")


def _start_plans(store):
    store.define_plan("seat", {"cost": Limit(100, per="month", alert_at=(50,))})
    store.define_plan("free", {"cost": Allowance(100, per="month")})
    store.define_plan("pro", PRO | {"calls": Limit(50, per="month", alert_at=(80,))})
    store.define_plan("team", {"cost": Limit(5000, per="month")}, each_child="seat")
    store.create_budget("org", plan="team", tz="Asia/Tokyo", anchor=date(2025, 1, 20))
    for name in ("ann", "bob"):
        seat = store.budget(f"org/{name}")
        seat.consume({"cost": 60}, request_id="first-use", tags={"seat": name})
    store.create_budget("member", plan="pro").consume({"cost": 850, "calls": 1})
    special = store.create_budget("overridden", plan="pro")
    special.set_limits({"cost": Allowance(3000, per="month"), "calls": Limit(70, per="month")})
    special.consume({"cost": 2900, "calls": 60})
    moved = store.create_budget("downgraded", plan="pro")
    moved.consume({"cost": 30})
    moved.set_plan("free", at=MARCH + timedelta(days=1), event_id="downgrade")
    store.create_budget("upgraded", plan="free").set_plan("pro", event_id="upgrade")
    store.create_budget("planless", plan="free").set_plan(None)
    paused = store.create_budget("paused", limits={"cost": 10})
    paused.suspend()
    paused.resume(event_id="paid")
    paused.suspend("the invoice is overdue", event_id="overdue")


def _use_lots(store, kept):
    lots = _wallet(store, "lots", Allowance(0, alert_below=(600,)))
    lots.credit("cost", 30, request_id="spent", priority=1)
    lots.credit("cost", 40, request_id="lapsed", priority=2, expires=MARCH + timedelta(days=1))
    lots.credit("cost", 500, request_id="live", expires=MARCH + YEAR)
    lots.credit("cost", 70, request_id="revoked", priority=200)
    lots.credit("cost", 90, request_id="upcoming", starts=NOW + timedelta(days=10))
    kept["drew_on_two_lots"] = lots.consume({"cost": 45}, request_id="two-lots").hold_id
    lots.revoke("revoked")
    refunded = _wallet(store, "refunded", Allowance(0))
    refunded.credit("cost", 20, request_id="first")
    refunded.credit("cost", 100, request_id="second")
    kept["refunded"] = refunded.child("ann").consume({"cost": 50}, request_id="call").hold_id
    store.correct(kept["refunded"], {"cost": 15}, event_id="wallet-refund", reason="billed twice")
    store.spend(Grant("wallet"), "call", exposure=9, budget=refunded, tags=TAGS).commit(2)
    store.budget("org/ann").consume({"cost": 1}, request_id="shared", also=[refunded])
    with suppress(BudgetExceededError):
        refunded.consume({"cost": 1000}, request_id="refused", tags=TAGS)


def _run_into_debt(store, kept):
    for name in ("unpaid", "partly-paid"):
        wallet = _wallet(store, name, Allowance(0, alert_below=(20,)))
        wallet.credit("cost", 100, request_id="pack")
        hold = wallet.spend({"cost": 90}, request_id="overran")
        hold.commit({"cost": 130}, overage="charge", tags={"outcome": "long"})
        kept[name] = hold.id
    wallet.credit("cost", 10, request_id="too-little")


def _use_allowances(store):
    store.budget("rolled").consume({"cost": 110}, request_id="march")
    several = _wallet(
        store,
        "several",
        Allowance(5, per="day", priority=1),
        Allowance(100, per="month", tz="Europe/Paris", anchor=date(2025, 1, 15)),
        Allowance(7, per=timedelta(days=30)),
        Allowance(20),
    )
    several.consume({"cost": 25})
    removed = _wallet(store, "removed", Allowance(100, per="month"))
    removed.credit("cost", 50, request_id="kept")
    removed.consume({"cost": 110})
    removed.set_limits({"cost": Allowance(None, per="month")})
    removed.consume({"cost": 1000})


def _free_stock(store):
    photos = store.budget("disk/photos")
    photos.free({"bytes": 1100}, request_id="delete-all")
    upload = photos.consume({"bytes": 600}, request_id="upload")
    photos.free({"bytes": 500}, request_id="delete-some")
    store.correct(upload.hold_id, {"bytes": 200}, event_id="smaller", reason="compressed")
    photos.consume({"bytes": 300}, request_id="kept")


def _erase_a_person(store):
    person = store.budget("org").child("eve@example.com", limits={"tokens": Allowance(10)})
    person.credit("tokens", 5, request_id="eve-pack")
    person.consume({"cost": 7, "tokens": 12}, request_id="eve-chat", tags={"topic": "health"})
    person.erase(request_id="ticket")


def _hold_over_the_reset(store, kept):
    period = _wallet(store, "claimed-period", Allowance(100, per="month"))
    credit = _wallet(store, "claimed-credit", Allowance(0))
    credit.credit("cost", 100, request_id="promotion", expires=RESET)
    credit.credit("cost", 500, request_id="pack")
    idle = _wallet(store, "claimed-idle", Allowance(100, per="month"))
    for wallet in (period, credit, idle):
        kept[wallet.path] = wallet.spend({"cost": 80}, request_id="open").id


def _use_each_kind_of_limit(store, kept):
    kinds = store.budget("kinds")
    kinds.consume({"calls": 60, "tokens": 40, "cost": 25}, request_id="warned", tags=TAGS)
    kept["running"] = kinds.spend({"runs": 1}, request_id="running").id
    with kinds.lease({"calls": 10}, tags={"by": "lease"}) as lease:
        for _ in range(3):
            lease.consume({"calls": 4})
    kinds.top_up("tokens", 15, request_id="kept")
    kinds.top_up("tokens", 30, request_id="charged-back")
    kinds.revoke("charged-back")


def _write_after_the_reset(store):
    """Each write journals the resets, expiries and plan changes that were due on its budget."""
    for name in ("rolled", "lots", "several", "claimed-period", "claimed-credit", "downgraded"):
        store.budget(name).consume({"cost": 1}, request_id="april")
    store.budget("kinds").consume({"calls": 1}, request_id="april")
    leaving = store.create_budget("leaving", plan="pro")
    leaving.set_plan("free", at=datetime(2025, 5, 1, tzinfo=UTC), event_id="notice")


def _leave_members_behind(store):
    """Of the two seats, only Ann's writes after its plan and its parent's calendar change."""
    for name in ("ann", "bob"):
        store.budget(f"org/{name}").top_up("cost", 50, request_id="boost")
    for amount in (120, 150):
        store.define_plan("seat", {"cost": Limit(amount, per="month", alert_at=(50,))})
    store.create_budget("org", anchor=date(2025, 1, 25), if_exists="update")
    store.budget("org/ann").consume({"cost": 5}, request_id="caught-up")


def _write_from_a_wrong_clock(store, clock):
    ahead = _wallet(store, AHEAD, Allowance(100, per="month"))
    ahead.credit("cost", 5000, request_id="pack", expires=NOW + YEAR)
    clock.set(NOW + timedelta(days=400))
    ahead.consume({"cost": 1}, request_id="wrong-clock")
    clock.set(NOW)
