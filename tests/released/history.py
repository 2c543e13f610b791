"""The calls that made the stored files. See the README."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from budgetstore import (
    Authority,
    BudgetExceededError,
    BudgetStore,
    Grant,
    Limit,
    ReservationExceededError,
    UnknownResourceError,
)

START = datetime(2025, 3, 3, 12, tzinfo=UTC)
NOW = START + timedelta(days=8)
ODD = "a:b%3A 'c' \"d\" \\ é日本#2"
SEARCH = Grant("search", max_invocations=50, max_cost_per_invocation=20, max_total_cost=500)
ODD_GRANT = Grant(ODD, grant_index=7, max_total_cost=2**63 - 1)
ONCE = Grant("once", max_invocations=1, max_total_cost=10)
WORKER = Authority("worker", "lease:1", 1)
MONTHLY = Limit(1000, per="month", tz="Asia/Tokyo", anchor=date(2025, 1, 31), alert_at=(1, 10))
ACME_LIMITS = {"cost": [5000, MONTHLY, Limit(300, per="day", tz="America/New_York")]}
TEAM_LIMITS = {"tokens": [Limit(90, per="hour"), Limit(900, per="week", anchor=date(2025, 1, 1))]}


def write(store, clock):
    """Returns what a program would have kept: cursors, and the ids that the store made."""
    clock.set(START)
    acme = store.create_budget("acme", limits=ACME_LIMITS)
    acme.child("team", limits=TEAM_LIMITS).child(ODD)
    store.create_budget(ODD, limits={ODD: Limit(100, per="year", alert_at=(50,)), "cost": 400})
    kept = {"stale_cursor": store.follow().cursor}
    _write_what_is_pruned(store, kept)
    store.follow()
    clock.advance(timedelta(days=7))
    store.prune(clock())
    _settle_grants(store)
    _settle_trees(store, kept)
    kept["cursor"] = store.follow().cursor
    kept["cursor_after"] = store.events()[-1].commit_index
    _reap(store, clock)
    store.follow()
    clock.set(NOW)
    _change_limits(store)
    _leave_open(store)
    _use_other_authorities(store, clock)
    return kept


def _write_what_is_pruned(store, kept):
    team, odd = store.budget("acme/team"), store.budget(ODD)
    store.spend(SEARCH, "pruned", budget=team).commit(4)
    store.spend(Grant("all-pruned"), "pruned", exposure=3).commit(2)
    store.authorize(SEARCH, "pruned-refusal", exposure=21)
    store.authorize(ODD_GRANT, "pruned", exposure=5, event_id="pruned-event")
    store.reverse(ODD_GRANT.hold_id("pruned"))
    team.consume({"cost": 6, "tokens": 8}, request_id="pruned", also=[odd])
    with suppress(ReservationExceededError):
        odd.spend({ODD: 2}, request_id="pruned").commit({ODD: 5})
    kept["pruned_made_hold"] = team.consume({"cost": 1}).hold_id


def _settle_grants(store):
    store.spend(SEARCH, "paid", budget=f"acme/team/{ODD}").commit(7)
    store.correct(SEARCH.hold_id("paid"), 6, event_id="refund", reason=ODD)
    hold_id = store.authorize(SEARCH, "stepwise").hold_id
    store.release(hold_id, 5, event_id="cheaper")
    store.capture(hold_id)
    store.reconcile(hold_id, 9)
    store.release(store.authorize(SEARCH, "released").hold_id, 20, event_id="all-of-it")
    store.reverse(store.authorize(SEARCH, "reversed").hold_id)
    store.cancel_before_dispatch(store.spend(SEARCH, "cancelled").id)
    store.spend(SEARCH, "retried").release()
    store.spend(SEARCH, "retried").commit(3)
    store.spend(Grant("free"), "nothing")
    with suppress(ReservationExceededError):
        store.spend(SEARCH, "overage", exposure=2, budget="acme").commit(5)
    store.spend(SEARCH, "charged-overage", exposure=2).commit(5, overage="charge")
    store.spend(ODD_GRANT, ODD, exposure=2**62).commit(2**62 - 1)
    store.authorize(SEARCH, "refused", exposure=21)
    store.authorize(Grant("never", max_invocations=0), "refused")
    store.authorize(ODD_GRANT, "refused-by-tree", exposure=401, budget=ODD)


def _settle_trees(store, kept):
    team, odd = store.budget("acme/team"), store.budget(ODD)
    team.consume({"cost": 120, "tokens": 30, "zero": 0}, request_id="used", also=[odd])
    kept["made_hold"] = team.consume({"tokens": 1}).hold_id
    with suppress(BudgetExceededError):
        team.consume({"tokens": 91}, request_id="refused", also=[odd])
    for _ in range(2):
        team.reserve({"cost": 1}, request_id="retried").release()
    hold = team.reserve({"cost": 2, "tokens": 5}, request_id="retried")
    hold.grow({"cost": 1}, event_id="more")
    with suppress(BudgetExceededError):
        hold.grow({"tokens": 1000}, event_id="too-much-more")
    hold.commit({"cost": 3})
    odd.spend({ODD: 10}, request_id=ODD).commit({ODD: 130}, overage="charge")
    with suppress(ReservationExceededError):
        team.spend({"cost": 2}, request_id="overage").commit({"cost": 4})
    with suppress(UnknownResourceError):
        team.spend({"cost": 2}, request_id="unknown").commit({"cost": 1, "other": 3})
    refunded = team.consume({"cost": 9}, request_id="refunded").hold_id
    store.correct(refunded, {"cost": 4}, event_id="tree-refund", reason="goodwill")


def _reap(store, clock):
    team = store.budget("acme/team")
    store.spend(SEARCH, "reaped", ttl=1)
    late = store.spend(SEARCH, "late", ttl=1, budget=team)
    late_release = store.spend(SEARCH, "late-release", ttl=1)
    team.spend({"cost": 4}, request_id="reaped", ttl=1)
    team.reserve({"cost": 4}, request_id="reaped-unused", ttl=1)
    late_tree = team.reserve({"cost": 4}, request_id="late", ttl=1)
    store.authorize(SEARCH, "orphan")
    store.spend(SEARCH, "known-orphan")
    displaced = store.attach(store.authorize(ONCE, "displaced", exposure=10).hold_id)
    clock.advance(timedelta(hours=1))
    store.reap_expired()
    store.reap_orphaned({SEARCH.hold_id("known-orphan"): 11}, older_than=60)
    late.commit(8)
    late_release.release()
    late_tree.commit({"cost": 3})
    store.spend(ONCE, "successor", exposure=8).commit(8)
    displaced.commit(6, overage="charge")


def _change_limits(store):
    acme = store.budget("acme")
    acme.top_up("cost", 50, request_id="boost", per="month")
    acme.top_up("cost", 70, request_id="prepaid", per="lifetime")
    moved = store.create_budget("moved", limits={"cost": Limit(100, per="month"), "gone": 1})
    moved.top_up("cost", 25, request_id="carried")
    moved.consume({"cost": 110}, request_id="used")
    moved.set_limits({"cost": Limit(100, per="month", tz="Europe/Paris")}, event_id="new-zone")
    moved.set_limits({"gone": None})
    acme.child("ended", deadline=NOW + timedelta(days=3650), limits={"cost": 5}).cancel()
    store.create_budget("idle")


def _leave_open(store):
    team = store.budget("acme/team")
    store.authorize(SEARCH, "open", ttl=60)
    store.spend(SEARCH, "open-captured", budget=team)
    store.release(store.authorize(SEARCH, "open-part").hold_id, 5, event_id="part")
    store.mark_reserved(SEARCH.hold_id("open-part"), NOW + timedelta(days=1))
    team.reserve({"cost": 10, "tokens": 20}, request_id="open", also=[ODD, "moved"], ttl=60)
    team.spend({"cost": 1}, request_id="open-retried").release()
    team.spend({"cost": 1}, request_id="open-retried").extend(600, event_id="longer")


def _use_other_authorities(store, clock):
    owner = BudgetStore(store.engine, clock=clock)
    owner.claim("primary")
    owner.spend(SEARCH, "owned").commit(1)
    owner.spend(SEARCH, "adopted")
    owner.unclaim()
    worker = BudgetStore(store.engine, clock=clock, authority=WORKER)
    worker.spend(SEARCH, "theirs")
