"""A hold settles under the terms that admitted it, whatever changes while it is open."""

from datetime import date, timedelta

import pytest

from budgetstore import Allowance, Commit, SetPlan, Spend
from budgetstore.testing import Clock
from tests.contract.helpers import DAY, expect, utc
from tests.contract.wallets import FEBRUARY, MARCH, invoices, lots, overrun, refund, use

LAST_MINUTE = FEBRUARY - timedelta(minutes=1)


@pytest.fixture
def clock():
    return Clock(utc("2030-01-15"))


@pytest.fixture
def acme(store):
    store.define_plan("pro", {"cost": Allowance(1_000, per="month", rollover=500)})
    store.define_plan("free", {"cost": Allowance(50, per="month")})
    store.define_plan("yearly", {"cost": Allowance(20, per="year")})
    return store.create_budget("acme", plan="pro")


@pytest.mark.parametrize(("actual", "left"), [(900, 0), (30, 20), (0, 50)])
@pytest.mark.parametrize("pack", [0, 500])
def test_a_downgrade_makes_no_debt_and_spares_the_pack(acme, pack, actual, left):
    acme.credit("cost", pack, request_id="pack")
    hold = acme.spend({"cost": 900})
    acme.set_plan("free")
    assert acme.remaining("cost") == pack
    hold.commit({"cost": actual})
    expect(acme.balance("cost"), debt=0, available=left + pack)
    assert dict(lots(acme)).get("pack", 0) == pack


def test_what_it_was_charged_counts_against_the_next_upgrade(acme):
    hold = acme.spend({"cost": 900})
    acme.set_plan("free")
    hold.commit_all()
    acme.set_plan("pro")
    assert acme.remaining("cost") == 100


def test_a_lease_that_was_used_before_a_downgrade_spares_the_pack(acme):
    acme.credit("cost", 500, request_id="pack")
    with acme.lease({"cost": 1_000}) as lease:
        lease.consume({"cost": 900})
        acme.set_plan("free")
    expect(acme.balance("cost"), debt=0, available=500)


def test_a_hold_admitted_after_the_change_has_the_new_terms_even_at_that_instant(acme):
    acme.credit("cost", 500, request_id="pack")
    before = acme.spend({"cost": 900})
    acme.set_plan("free")
    after = acme.spend({"cost": 400})
    after.commit_all()
    before.release()
    assert lots(acme) == [(None, 50), ("pack", 100)]


def test_one_batch_tells_the_holds_before_a_change_from_those_after(store, acme):
    acme.credit("cost", 500, request_id="pack")
    first, _, second = store.apply(
        [Spend(acme, {"cost": 900}), SetPlan(acme, "free"), Spend(acme, {"cost": 400})]
    )
    store.apply([Commit(second.hold_id, {"cost": 400}), Commit(first.hold_id, {"cost": 900})])
    expect(acme.balance("cost"), debt=0, available=100)


def test_a_plan_with_another_period_leaves_the_old_allowance_to_pay(acme):
    hold = acme.spend({"cost": 900})
    acme.set_plan("yearly")
    assert acme.remaining("cost") == 20
    hold.commit_all()
    expect(acme.balance("cost"), debt=0, available=20)


def test_a_hold_is_still_charged_to_its_lots_once_the_plan_has_no_allowance(acme):
    hold = acme.spend({"cost": 900})
    acme.set_plan(None)
    hold.commit({"cost": 950}, overage="charge")
    acme.set_plan("pro")
    expect(acme.balance("cost"), debt=0, available=100)


def test_what_rolled_over_pays_before_a_pack_that_now_expires_sooner(acme, clock):
    acme.credit("cost", 500, request_id="pack", expires=utc("2030-02-10"))
    clock.set(LAST_MINUTE)
    hold = acme.spend({"cost": 900})
    clock.set(FEBRUARY)
    assert acme.remaining("cost") == 1_600
    hold.commit_all()
    assert lots(acme) == [("pack", 500), (None, 1_100)]


def test_a_downgrade_at_the_reset_leaves_the_new_month_whole(acme, clock):
    acme.set_plan("free", at=FEBRUARY)
    clock.set(LAST_MINUTE)
    hold = acme.spend({"cost": 900})
    clock.set(FEBRUARY)
    hold.commit_all()
    expect(acme.balance("cost"), debt=0, available=50)


@pytest.mark.parametrize("still_open", [False, True])
@pytest.mark.parametrize(("change", "left"), [({"plan": "free"}, 50), ({"tz": "CET"}, 1_100)])
def test_what_rolled_over_for_a_hold_is_no_use_of_the_new_month(
    store, acme, clock, change, left, still_open
):
    clock.set(FEBRUARY - timedelta(hours=2))
    hold = acme.spend({"cost": 900}, ttl=99 * DAY)
    clock.set(utc("2030-02-10"))
    steps = [hold.commit_all, lambda: store.create_budget("acme", if_exists="update", **change)]
    for step in steps[::-1] if still_open else steps:
        step()
    expect(acme.snapshot().resources["cost"], remaining=left, consumed=0, reserved=0)


def test_a_hold_that_the_pack_admitted_leaves_the_new_month_whole(acme, clock):
    acme.credit("cost", 500, request_id="pack")
    use(acme, 1_000)
    clock.set(LAST_MINUTE)
    hold = acme.spend({"cost": 100})
    clock.set(FEBRUARY)
    hold.commit_all()
    assert lots(acme) == [(None, 1_000), ("pack", 400)]


@pytest.mark.parametrize(("anchor", "while_open", "after"), [(10, 100, 700), (20, 1_000, 1_000)])
def test_a_period_that_moves_counts_an_open_hold_by_its_admission(
    store, acme, clock, anchor, while_open, after
):
    hold = acme.spend({"cost": 900}, ttl=99 * DAY)
    clock.set(utc("2030-01-25"))
    store.create_budget("acme", anchor=date(2030, 1, anchor), if_exists="update")
    assert acme.remaining("cost") == while_open
    hold.commit({"cost": 300})
    expect(acme.balance("cost"), debt=0, available=after)


def test_a_moved_period_counts_each_open_hold_until_it_settles_or_the_period_ends(
    store, acme, clock
):
    first, second = (acme.spend({"cost": held}, ttl=99 * DAY) for held in (600, 300))
    clock.set(utc("2030-01-25"))
    store.create_budget("acme", anchor=date(2030, 1, 15), if_exists="update")
    expect(acme.snapshot().resources["cost"], limit=1_000, reserved=900, remaining=100)
    first.commit({"cost": 250})
    assert (acme.remaining("cost"), lots(acme)) == (450, [(None, 750)])
    acme.set_limits({"cost": Allowance(900, per="month")})
    assert acme.remaining("cost") == 350
    clock.set(utc("2030-02-15"))
    second.commit_all()
    assert acme.remaining("cost") == 900 + 350


@pytest.mark.parametrize("has_company", [False, True])
@pytest.mark.parametrize(("amount", "left"), [(50, 50 - 35), (60, 60 - 25), (100, 100)])
def test_a_month_that_lapsed_pays_an_overage_though_its_allowance_had_changed(
    acme, clock, amount, left, has_company
):
    acme.set_plan("free")
    hold = acme.spend({"cost": 10}, ttl=99 * DAY)
    acme.set_limits({"cost": Allowance(amount, per="month")})
    other = acme.spend({"cost": 7}, ttl=99 * DAY) if has_company else use(acme, 7)
    clock.set(FEBRUARY)
    hold.commit({"cost": 78}, overage="charge")
    if has_company:
        other.commit_all()
    assert acme.remaining("cost") == left
    assert invoices(acme) == [(1, min(amount, 78 + 7), 0)]


def test_a_pack_that_expired_after_the_reset_pays_an_overage_unless_revoked(acme, clock):
    acme.set_plan("free")
    acme.credit("cost", 30, request_id="pack", expires=utc("2030-02-03"))
    hold = acme.spend({"cost": 10}, ttl=99 * DAY)
    clock.set(utc("2030-02-05"))
    acme.revoke("pack", 12)
    hold.commit({"cost": 75}, overage="charge")
    assert acme.remaining("cost") == 50 - (75 - 50 - 18)


def bill_on_the_tenth(store):
    store.create_budget("acme", anchor=date(2030, 1, 10), if_exists="update")


@pytest.mark.parametrize(("amount", "actual"), [(1_000, 350), (1_000, 40), (700, 350), (700, 40)])
def test_a_new_billing_day_forgives_no_debt_while_a_call_is_running(acme, amount, actual):
    hold = acme.spend({"cost": 350})
    overrun(acme, 600, 820)
    acme.set_limits({"cost": Allowance(amount, per="month", anchor=date(2030, 1, 10))})
    hold.commit({"cost": actual})
    debt, left = max(0, actual + 820 - 1_000), max(0, amount - actual - 820)
    expect(acme.balance("cost"), debt=debt, available=left)


def test_what_a_call_gives_back_to_a_moved_period_is_not_also_kept_for_another(store, acme):
    released, running = acme.spend({"cost": 600}), acme.spend({"cost": 300})
    bill_on_the_tenth(store)
    released.release()
    use(acme, 700)
    running.commit({"cost": 450}, overage="charge")
    assert acme.balance("cost").debt == 150


@pytest.mark.parametrize("priority", [1, 200])
def test_a_call_stays_reserved_in_a_moved_period_when_another_is_released(store, acme, priority):
    use(acme, 970)
    acme.credit("cost", 40, request_id="pack", priority=priority)
    released, _ = acme.spend({"cost": 45}), acme.spend({"cost": 25})
    bill_on_the_tenth(store)
    released.release()
    assert acme.remaining("cost") == 30 + 40 - 25


def test_late_usage_leaves_a_running_call_its_part_of_a_moved_period(store, acme, clock):
    acme.set_plan("free")
    hold = acme.spend({"cost": 45}, ttl=99 * DAY)
    bill_on_the_tenth(store)
    clock.set(utc("2030-02-12"))
    acme.record({"cost": 20}, request_id="late", at=utc("2030-01-20"))
    hold.commit_all()
    assert acme.remaining("cost") == 50 - 15


@pytest.mark.parametrize(("actual", "late", "left"), [(0, 40, 50), (30, 20, 50), (30, 25, 45)])
def test_late_usage_gets_what_a_call_left_of_a_moved_period_that_ended(
    store, acme, clock, actual, late, left
):
    acme.set_plan("free")
    hold = acme.spend({"cost": 45}, ttl=99 * DAY)
    bill_on_the_tenth(store)
    clock.set(utc("2030-02-12"))
    hold.commit({"cost": actual})
    acme.record({"cost": late}, request_id="late", at=utc("2030-01-20"))
    assert acme.remaining("cost") == left


def test_late_usage_and_an_overage_share_a_moved_period_that_ended(store, acme, clock):
    acme.set_plan("free")
    released, running = (acme.spend({"cost": n}, ttl=99 * DAY) for n in (40, 10))
    bill_on_the_tenth(store)
    clock.set(utc("2030-02-12"))
    released.release()
    acme.record({"cost": 30}, request_id="late", at=utc("2030-01-20"))
    running.commit({"cost": 45}, overage="charge")
    assert acme.remaining("cost") == 50 + 50 - 30 - 45


def test_an_overage_gets_what_lapsed_though_another_call_was_refunded_and_recorded_again(
    store, acme, clock
):
    acme.set_plan("free")
    wrong, hold = use(acme, 20), acme.spend({"cost": 10}, ttl=99 * DAY)
    acme.set_limits({"cost": Allowance(80, per="month")})
    clock.set(FEBRUARY)
    refund(store, wrong, 0)
    acme.record({"cost": 15}, request_id="right", at=utc("2030-01-20"))
    hold.commit({"cost": 70}, overage="charge")
    assert acme.remaining("cost") == 80 - (70 - 60)  # the 5 more that came back is not usable


@pytest.mark.parametrize(
    ("held", "actual", "carried"),
    [(700, 700, 300), (700, 100, 500), (700, 0, 500), (100, 450, 500), (100, 800, 200)],
)
def test_a_zone_that_ends_the_month_rolls_over_only_what_a_running_call_leaves(
    store, acme, clock, held, actual, carried
):
    hold = acme.spend({"cost": held}, ttl=99 * DAY)
    clock.set(LAST_MINUTE)
    store.create_budget("acme", tz="Asia/Tokyo", if_exists="update")
    hold.commit({"cost": actual}, overage="charge")
    assert acme.remaining("cost") == 1_000 + carried


@pytest.mark.parametrize("days", [[10], [3, 10]])
def test_a_new_billing_day_keeps_no_rollover_that_a_running_call_spends(store, acme, clock, days):
    clock.set(utc("2030-02-05"))
    hold = acme.spend({"cost": 1_200}, ttl=99 * DAY)
    clock.set(utc("2030-02-16"))
    for day in days:
        store.create_budget("acme", anchor=date(2030, 1, day), if_exists="update")
    hold.commit_all()
    assert acme.remaining("cost") == 1_000 + 300


def test_calls_from_before_different_changes_each_keep_their_own_credit(store, clock):
    wallet = store.create_budget("wallet", limits={"cost": Allowance(0)})
    for day, amount in ((20, 100), (25, 70), (28, 2)):
        wallet.credit("cost", amount, request_id=f"{day}", expires=utc(f"2030-01-{day}"))
    wallet.credit("cost", 500, request_id="pack")
    holds = []
    for day, held in ((19, 130), (24, 90), (27, 7)):
        clock.set(utc(f"2030-01-{day}"))
        holds.append(wallet.spend({"cost": held}, ttl=99 * DAY))
    clock.set(FEBRUARY)
    assert wallet.balance("cost").available == 672 - 227
    expect(wallet.snapshot().resources["cost"], limit=500, reserved=48 + 7)  # the pack's part
    for hold, left in zip(holds, (500, 452, 445), strict=True):
        hold.commit_all()
        assert (lots(wallet), wallet.remaining("cost")) == ([("pack", left)], 445)


def test_calls_that_are_running_from_two_months_add_nothing_to_the_third(acme, clock):
    acme.set_plan("free")
    for held, reset in ((10, FEBRUARY), (15, MARCH)):
        acme.spend({"cost": held}, ttl=99 * DAY)
        clock.set(reset)
    assert acme.remaining("cost") == 50


def test_a_month_counts_its_own_calls_and_what_it_pays_of_an_earlier_one(store, acme, clock):
    acme.set_plan("free")
    acme.credit("cost", 500, request_id="pack")
    hold = acme.spend({"cost": 50}, ttl=99 * DAY)
    clock.set(FEBRUARY)
    hold.commit({"cost": 57}, overage="charge")
    later = use(acme, 60)
    assert acme.snapshot().resources["cost"].consumed == 7 + 60
    for hold_id in (later, hold.id):
        refund(store, hold_id, 0)
    expect(acme.snapshot().resources["cost"], consumed=0, remaining=550)


def test_a_call_that_grew_and_a_newer_one_share_a_pack_that_expires(store, clock):
    wallet = store.create_budget("wallet", limits={"cost": Allowance(0)})
    for name, amount, expires in (("trial", 10, FEBRUARY), ("small", 60, MARCH)):
        wallet.credit("cost", amount, request_id=name, expires=expires)
    wallet.credit("cost", 500, request_id="pack")
    older = wallet.spend({"cost": 10}, ttl=99 * DAY)
    clock.set(FEBRUARY)
    older.grow({"cost": 40})
    newer = wallet.spend({"cost": 35}, ttl=99 * DAY)
    clock.set(MARCH)
    older.commit_all()
    newer.commit_all()
    assert lots(wallet) == [("pack", 485)]


def test_what_was_set_aside_pays_debt_once_its_call_is_released(acme):
    hold = acme.spend({"cost": 1_000})
    overrun(acme, 0, 30)
    acme.set_limits({"cost": Allowance(1_000, per="month", rollover=0)})
    assert acme.balance("cost").debt == 30
    hold.release()
    assert (acme.balance("cost").debt, lots(acme)) == (0, [(None, 970)])


def test_rollover_leaves_out_calls_from_before_and_after_a_change(acme, clock):
    first = acme.spend({"cost": 300}, ttl=99 * DAY)
    acme.set_limits({"cost": Allowance(950, per="month")})
    second = acme.spend({"cost": 400}, ttl=99 * DAY)
    clock.set(FEBRUARY)
    for hold in (first, second):
        assert acme.remaining("cost") == 950 + 250
        hold.commit_all()
    assert lots(acme) == [(None, 950 + 250)]


def test_a_call_of_this_month_is_this_months_use_though_there_is_rollover(acme, clock):
    clock.set(FEBRUARY)
    hold = acme.spend({"cost": 300})
    acme.set_limits({"cost": Allowance(2_000, per="month")})
    hold.commit_all()
    acme.set_limits({"cost": Allowance(400, per="month", rollover=0)})
    assert acme.remaining("cost") == 100


def test_a_new_priority_at_the_reset_leaves_a_running_call_in_the_old_month(acme, clock):
    hold = acme.spend({"cost": 200}, ttl=99 * DAY)
    clock.set(FEBRUARY)
    acme.set_limits({"cost": Allowance(1_000, per="month", priority=1)})
    acme.set_limits({"cost": Allowance(900, per="month")})
    use(acme, 30)
    hold.commit_all()
    expect(acme.snapshot().resources["cost"], consumed=30, remaining=1_370, resets_at=MARCH)


def test_an_allowance_that_was_removed_pays_a_running_call_before_a_promotion(acme):
    acme.credit("cost", 60, request_id="promotion", priority=1)
    hold = acme.spend({"cost": 100})
    acme.set_plan("yearly")
    hold.commit({"cost": 55})  # 40 of it from the month's allowance
    assert lots(acme) == [("promotion", 45), (None, 20)]


def test_a_pack_that_expires_under_a_call_pays_debt_at_once(store, clock):
    wallet = store.create_budget("wallet", limits={"cost": Allowance(0, per="month")})
    wallet.credit("cost", 40, request_id="pack", expires=utc("2030-01-20"))
    hold = wallet.spend({"cost": 40}, ttl=99 * DAY)
    overrun(wallet, 0, 100)
    clock.set(utc("2030-01-25"))
    expect(wallet.snapshot().resources["cost"].windows[0], consumed=40, owed=60)
    hold.commit({"cost": 10})
    assert [line.amount for line in wallet.statement("cost").lines] == [40, -110]
    store.create_budget("wallet", anchor=date(2030, 1, 18), if_exists="update")
    expect(wallet.snapshot().resources["cost"].windows[0], consumed=40, owed=70)


def test_any_number_of_lots_that_lapse_in_turn_still_pay(store, clock):
    wallet = store.create_budget("wallet", limits={"cost": Allowance(0)})
    for n in range(1, 126):
        wallet.credit("cost", 80, request_id=f"{n}", expires=clock() + timedelta(minutes=n))
    hold = wallet.spend({"cost": 10_000})
    clock.advance(timedelta(hours=20))
    wallet.credit("cost", 0, request_id="a write that journals the expiries")
    hold.commit_all()
    expect(wallet.balance("cost"), debt=0, lots=())


@pytest.mark.parametrize("held", [500, 800])
@pytest.mark.parametrize("calendar", [{"tz": "Asia/Tokyo"}, {"anchor": date(2030, 1, 15)}])
def test_a_new_calendar_leaves_a_promotion_first_in_the_order_of_use(store, acme, calendar, held):
    acme.credit("cost", 500, request_id="promotion", expires=LAST_MINUTE)
    hold = acme.spend({"cost": held})
    store.create_budget("acme", if_exists="update", **calendar)
    assert acme.remaining("cost") == 1_500 - held
    hold.commit({"cost": 500})
    assert lots(acme) == [(None, 1_000)]


@pytest.mark.parametrize("settles_first", [False, True])
@pytest.mark.parametrize("actual", [0, 900])
def test_rollover_for_a_hold_outlasts_a_spell_on_another_plan(acme, clock, actual, settles_first):
    hold = acme.spend({"cost": 900}, ttl=99 * DAY)
    clock.set(FEBRUARY)
    acme.set_plan("yearly")
    if settles_first:
        hold.commit({"cost": actual})
    acme.set_plan("free")
    if not settles_first:
        hold.commit({"cost": actual})
    assert acme.remaining("cost") == 50


def test_a_hold_pays_once_for_rollover_that_another_allowance_took_over(store, acme, clock):
    store.define_plan("annual", {"cost": Allowance(2_000, per="year", rollover=500)})
    clock.set(FEBRUARY)
    use(acme, 900)
    hold = acme.spend({"cost": 300})
    acme.set_plan("annual")
    assert acme.remaining("cost") == 2_300
    hold.commit({"cost": 300})
    assert acme.remaining("cost") == 2_300
