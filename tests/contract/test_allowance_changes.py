"""A new billing day, plan or override: what an allowance then has, carries and remembers."""

from datetime import date, timedelta

import pytest

from budgetstore import Allowance, Consume, InvalidInputError, Limit, Record, Reserve, SetLimits
from budgetstore.testing import Clock
from tests.contract.helpers import expect, nothing_written, raises, utc
from tests.contract.wallets import FEBRUARY, MARCH, lots, overrun, refund, use

PRO = Allowance(1_000, per="month", rollover=500, alert_below=(200,))


@pytest.fixture
def clock():
    return Clock(utc("2030-01-05"))


@pytest.fixture
def acme(store):
    store.define_plan("pro", {"cost": PRO})
    return store.create_budget("acme", plan="pro")


def bill_on(store, day):
    store.create_budget("acme", anchor=date(2030, 1, day), if_exists="update")


def alerts(store):
    return [event.details["balance"] for event in store.events(kind="threshold")]


def test_a_new_billing_day_begins_a_period_that_is_full(store, acme, clock):
    use(acme, 1_000)
    clock.set(utc("2030-01-20"))
    bill_on(store, 20)
    expect(acme.snapshot().resources["cost"], remaining=1_000, resets_at=utc("2030-02-20"))


def test_a_new_zone_counts_what_was_drawn_since_its_midnight(store, clock):
    daily = store.create_budget("daily", limits={"cost": Allowance(100, per="day")})
    use(daily, 70)
    clock.set(utc("2030-01-05T16:00"))  # Tokyo's day began an hour ago
    use(daily, 30)
    daily.set_limits({"cost": Allowance(100, per="day", tz="Asia/Tokyo")})
    assert daily.remaining("cost") == 70
    daily.set_limits({"cost": Allowance(100, per="day", tz=None)})
    assert daily.remaining("cost") == 0


def test_a_moved_period_does_not_count_what_a_pack_paid(store, acme, clock):
    acme.credit("cost", 500, request_id="pack")
    use(acme, 900)
    clock.set(utc("2030-01-15"))
    use(acme, 400)
    bill_on(store, 10)
    assert lots(acme) == [(None, 900), ("pack", 200)]


def test_a_new_billing_day_splits_the_months_use_at_its_first_instant(store, acme, clock):
    use(acme, 100)
    clock.set(utc("2030-01-10"))
    use(acme, 300)
    clock.set(utc("2030-01-15"))
    bill_on(store, 10)
    expect(acme.snapshot().resources["cost"].windows[0], consumed=300, remaining=700)
    [first_part] = acme.history("cost")
    expect(first_part, resets_at=utc("2030-01-10"), limit=1_000, consumed=100)


def test_a_new_billing_day_may_move_only_the_end_of_the_period(store, acme, clock):
    bill_on(store, 31)
    clock.set(utc("2030-03-05"))  # a period began on 28 February, under either billing day
    use(acme, 1_400)
    bill_on(store, 28)
    assert acme.remaining("cost") == 100
    clock.set(utc("2030-03-28"))
    assert acme.remaining("cost") == 1_100


def test_a_moved_period_counts_all_that_two_periods_paid(store, acme, clock):
    for day, amount in (("2030-01-25", 1_000), ("2030-02-05", 800)):
        clock.set(utc(day))
        use(acme, amount)
    bill_on(store, 20)
    acme.set_limits({"cost": Allowance(2_500, per="month")})
    assert acme.remaining("cost") == 700


def test_a_moved_period_keeps_rollover_that_a_running_call_does_not_need(store, acme, clock):
    hold = acme.spend({"cost": 900}, ttl=timedelta(days=99))
    clock.set(utc("2030-02-10"))
    bill_on(store, 10)
    hold.commit({"cost": 650})
    assert acme.remaining("cost") == 1_350


def test_a_moved_period_counts_the_debt_that_each_upgrade_paid(store, acme, clock):
    overrun(acme, 1_000, 1_400)
    clock.set(utc("2030-01-15"))
    for amount in (1_070, 1_250, 2_000):
        acme.set_limits({"cost": Allowance(amount, per="month")})
    bill_on(store, 10)
    assert acme.remaining("cost") == 1_600


def test_a_moved_period_counts_the_debt_that_a_settlement_or_a_refund_paid(store, acme, clock):
    early, hold = use(acme, 100), acme.spend({"cost": 300}, ttl=timedelta(days=99))
    overrun(acme, 600, 800)
    clock.set(utc("2030-01-15"))
    hold.commit({"cost": 250})
    refund(store, early, 30)
    bill_on(store, 10)
    assert acme.remaining("cost") == 1_000 - 50 - 70 - 80  # the new period pays the last 80


def test_a_child_that_is_moved_as_it_resets_counts_the_debt_that_the_reset_paid(store, clock):
    ann = store.create_budget("acme").child("ann", limits={"cost": PRO})
    overrun(ann, 1_000, 1_400)
    clock.set(FEBRUARY)
    bill_on(store, 25)
    assert ann.remaining("cost") == 600


def test_a_moved_period_counts_no_debt_that_was_paid_before_it_began(store, acme, clock):
    overrun(acme, 1_000, 1_000 + 1_000 + 1_000 + 400)
    clock.set(utc("2030-04-01"))  # the third payment is made by the change itself
    bill_on(store, 25)
    assert acme.remaining("cost") == 600
    bill_on(store, 1)
    clock.set(utc("2030-04-10"))
    bill_on(store, 5)
    assert acme.remaining("cost") == 1_000


def test_a_moved_period_counts_the_debt_that_was_paid_in_it(store, acme, clock):
    overrun(acme, 1_000, 1_400)
    clock.set(utc("2030-02-10"))
    bill_on(store, 25)
    assert acme.remaining("cost") == 600


def test_a_moved_period_pays_no_more_debt_than_its_idle_month_had(store, acme, clock):
    overrun(acme, 1_000, 9_400)
    clock.set(utc("2030-06-10"))
    bill_on(store, 25)
    assert acme.balance("cost").debt == 8_400 - 5 * 1_000


@pytest.mark.parametrize("called", ["2030-01-05", "2030-01-12"])
def test_a_later_billing_day_does_not_count_debt_that_was_refunded(store, acme, clock, called):
    clock.set(utc(called))
    hold_id = overrun(acme, 1_000, 1_600)
    clock.set(utc("2030-01-15"))
    acme.set_limits({"cost": Allowance(2_000, per="month")})
    refund(store, hold_id, 1_150)
    bill_on(store, 10)
    used = 150 if called < "2030-01-10" else 1_150
    expect(acme.snapshot().resources["cost"], consumed=used, remaining=2_000 - used)


def move_to(store, zone):
    store.create_budget("acme", tz=zone, if_exists="update")


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Paris"])
def test_a_new_zone_forgives_no_debt_that_the_reset_paid(store, acme, clock, zone):
    overrun(acme, 1_000, 1_900)
    clock.set(utc("2030-02-10"))
    move_to(store, zone)
    assert acme.remaining("cost") == 100


@pytest.mark.parametrize(
    ("at", "zone", "left"),
    [("2030-01-31T20:00", "Asia/Tokyo", 1_300), ("2030-02-01T02:00", "America/New_York", 300)],
)
def test_a_new_zone_that_crosses_the_reset_rolls_over_once(store, acme, clock, at, zone, left):
    use(acme, 700)
    clock.set(utc(at))
    move_to(store, zone)
    assert acme.remaining("cost") == left
    clock.set(utc("2030-02-10"))
    assert acme.remaining("cost") == 1_300


def test_a_zone_that_brings_the_reset_forward_rolls_over_what_its_midnight_left(store, acme, clock):
    for at, amount in (("2030-02-05", 1_100), ("2030-02-28T20:00", 60)):
        clock.set(utc(at))
        use(acme, amount)
    move_to(store, "Asia/Tokyo")
    assert acme.remaining("cost") == 1_000 + 400 - 60


@pytest.mark.parametrize(
    ("cost", "at", "zone", "left"),
    [
        (70, "2030-01-05T17:00", "Asia/Shanghai", 130),  # 8 hours early: the next day
        (70, "2030-01-05T17:00", "Asia/Tokyo", 100),  # 9 hours early: a new start
        (70, "2030-01-06T01:00", "America/Los_Angeles", 30),  # 8 hours late: the day before
        (140, "2030-01-06T12:00", "America/Los_Angeles", 60),  # the same day, which paid debt
    ],
)
def test_a_day_that_shifts_by_up_to_a_third_is_still_that_day(store, clock, cost, at, zone, left):
    clock.set(utc("2030-01-05T12:00"))
    acme = store.create_budget("acme", limits={"cost": Allowance(100, per="day", rollover=50)})
    overrun(acme, 10, cost)
    clock.set(utc(at))
    move_to(store, zone)
    assert acme.remaining("cost") == left


def test_an_upgrade_that_brings_the_reset_forward_rolls_over_from_the_old_amount(acme, clock):
    use(acme, 700)
    clock.set(utc("2030-01-31T20:00"))
    acme.set_limits({"cost": Allowance(2_000, per="month", tz="Asia/Tokyo")})
    assert acme.remaining("cost") == 2_300


def test_a_billing_day_that_is_put_back_leaves_what_there_was(store, acme, clock):
    clock.set(utc("2030-01-25"))
    use(acme, 500)
    clock.set(utc("2030-02-05"))
    use(acme, 1_200)
    clock.set(utc("2030-02-10"))
    for day, left in ((10, 1_300), (1, 300), (20, 300), (1, 300), (3, 300), (1, 300)):
        bill_on(store, day)
        assert acme.remaining("cost") == left


def test_a_new_zone_keeps_rollover_that_was_spent_for_a_refund(store, acme, clock):
    clock.set(utc("2030-02-05"))
    hold_id = use(acme, 1_200)
    move_to(store, "Asia/Tokyo")
    assert acme.remaining("cost") == 300
    refund(store, hold_id, 0)
    assert acme.remaining("cost") == 1_500


def test_a_zone_that_undoes_a_reset_keeps_the_last_periods_rollover(store, acme, clock):
    clock.set(utc("2030-02-05"))
    use(acme, 1_200)
    clock.set(utc("2030-03-01T02:00"))
    move_to(store, "America/Los_Angeles")
    assert acme.remaining("cost") == 300
    clock.set(utc("2030-03-02"))
    assert acme.remaining("cost") == 1_300


def test_a_zone_that_is_put_back_rolls_nothing_over_from_a_spent_month(store, acme, clock):
    use(acme, 1_000)
    clock.set(utc("2030-02-01T01:00"))
    use(acme, 400)
    move_to(store, "America/Los_Angeles")
    move_to(store, "UTC")
    assert acme.remaining("cost") == 600


def test_at_a_scheduled_downgrade_only_the_new_allowance_pays_debt(store, acme, clock):
    store.define_plan("small", {"cost": Allowance(300, per="month")})
    acme.set_plan("small", at=MARCH)
    overrun(acme, 1_000, 1_000 + 1_000 + 450)
    clock.set(MARCH)
    assert acme.balance("cost").debt == 150


def test_a_plan_with_no_allowance_carries_nothing(acme, clock):
    acme.set_plan(None, at=FEBRUARY)
    clock.set(utc("2030-02-10"))
    acme.set_plan("pro")
    assert acme.remaining("cost") == 1_000


def test_a_moved_period_counts_calls_of_the_same_batch(store, acme, clock):
    ann = acme.child("ann", limits={"cost": Allowance(500, per="month")})
    clock.set(utc("2030-01-10"))
    earlier = Record(acme, {"cost": 7}, request_id="earlier", at=utc("2030-01-09"))
    calls = [Consume(acme, {"cost": 300}), Consume(ann, {"cost": 40}), Reserve(acme, {"cost": 25})]
    moved = {"cost": Allowance(1_000, per="month", anchor=date(2030, 1, 10))}
    store.apply([earlier, *calls, SetLimits(acme, moved)])
    expect(acme.snapshot().resources["cost"].windows[0], consumed=340, reserved=25, remaining=635)


def test_debt_from_the_same_batch_is_still_debt_in_a_moved_period(store, acme, clock):
    clock.set(utc("2030-01-15"))
    moved = {"cost": Allowance(1_000, per="month", anchor=date(2030, 1, 10))}
    store.apply([Record(acme, {"cost": 1_200}, request_id="job"), SetLimits(acme, moved)])
    expect(acme.balance("cost"), available=0, debt=200)


@pytest.mark.parametrize("zones", [["CET"], ["EST"], ["EST", "MST"], ["EST", "Asia/Tokyo"]])
def test_new_zones_keep_a_payment_of_debt_until_its_call_is_refunded(store, clock, zones):
    member = store.create_budget("member", limits={"cost": Allowance(100, "month")})
    hold = member.spend({"cost": 100})
    hold.commit({"cost": 160}, overage="charge")
    clock.set(utc("2030-02-10"))
    for zone in zones:
        member.set_limits({"cost": Allowance(100, "month", tz=zone)})
        assert member.remaining("cost") == 40
    store.correct(hold.id, {"cost": 115}, event_id="refund", reason="overcharged")
    expect(member.snapshot().resources["cost"], limit=100, consumed=15, remaining=85)


# Tokyo's February also has January's last call, and New York's lacks February's first.
@pytest.mark.parametrize(("zone", "shift"), [("Asia/Tokyo", -7), ("America/New_York", 11)])
def test_a_new_zone_does_not_charge_again_the_debt_that_was_refunded(store, clock, zone, shift):
    member = store.create_budget("member", limits={"cost": Allowance(100, "month")})
    hold = member.spend({"cost": 93}, ttl=30 * 86_400)
    clock.set(utc("2030-01-31T20:00"))
    member.consume({"cost": 7})
    hold.commit({"cost": 93 + 60}, overage="charge")
    clock.set(utc("2030-02-01T02:00"))
    member.consume({"cost": 11})
    clock.set(utc("2030-02-10"))
    refund(store, hold.id, 93 + 40)
    assert member.remaining("cost") == 100 - 40 - 11
    member.set_limits({"cost": Allowance(100, "month", tz=zone)})
    assert member.remaining("cost") == 100 - 40 - 11 + shift


@pytest.mark.parametrize(("zone", "shift"), [("Asia/Tokyo", 0), ("America/New_York", 11)])
def test_a_new_zone_forgives_nothing_that_the_month_paid_for_an_earlier_call(
    store, clock, zone, shift
):
    member = store.create_budget("member", limits={"cost": Allowance(100, "month")})
    clock.set(utc("2030-01-31T12:00"))
    hold = member.spend({"cost": 100})
    clock.set(utc("2030-02-01T02:00"))
    member.consume({"cost": 11})
    hold.commit({"cost": 125}, overage="charge")
    clock.set(utc("2030-02-10"))
    member.set_limits({"cost": Allowance(100, "month", tz=zone)})
    assert member.remaining("cost") == 100 - 25 - 11 + shift


@pytest.mark.parametrize("today", ["2030-02-11", "2030-03-02"])
def test_late_usage_between_two_zones_midnights_costs_no_later_month(store, clock, today):
    member = store.create_budget("member", limits={"cost": Allowance(100, "month")})
    clock.set(utc("2030-02-10"))
    member.set_limits({"cost": Allowance(100, "month", tz="EST")})
    clock.set(utc(today))
    member.record({"cost": 10}, at=utc("2030-02-01T02:00"), request_id="between")
    assert member.remaining("cost") == 100
    member.record({"cost": 20}, at=utc("2030-02-05"), request_id="february")
    clock.set(utc("2030-03-03"))
    assert member.remaining("cost") == 100
    assert [period.consumed for period in member.history("cost")] == [20, 10]


@pytest.mark.parametrize(
    ("zones", "periods"),
    [
        (["EST", "UTC"], [30 + 11, 20 + 7]),
        (["EST", "UTC", "EST"], [30, 11, 20 + 7]),
        (["EST", "Asia/Tokyo"], [30 + 11 + 7, 20]),
        (["Asia/Tokyo", "UTC"], [30 + 11, 7, 20]),
    ],
)
def test_history_lists_each_call_once_after_new_zones(store, acme, clock, zones, periods):
    for at, amount in (("01-05", 20), ("01-31T20:00", 7), ("02-01T02:00", 11), ("02-10", 30)):
        clock.set(utc(f"2030-{at}"))
        use(acme, amount)
    for zone in zones:
        move_to(store, zone)
    clock.set(utc("2030-03-03"))
    assert [period.consumed for period in acme.history("cost")] == periods


def test_history_lists_a_month_once_though_a_new_zone_undid_its_reset(store, acme, clock):
    use(acme, 700)
    clock.set(utc("2030-02-01T02:00"))
    move_to(store, "EST")
    clock.set(utc("2030-02-10"))
    [january] = acme.history("cost")
    expect(january, resets_at=utc("2030-02-01T05:00"), consumed=700)


def test_a_rewind_keeps_the_use_of_a_month_that_a_wrong_clock_moved_west(store, clock):
    member = store.create_budget("member", limits={"cost": Allowance(100, "month")})
    clock.set(utc("2030-02-03"))
    member.consume({"cost": 30})
    clock.set(utc("2030-02-20"))
    member.set_limits({"cost": Allowance(100, "month", tz="EST")})
    clock.set(utc("2030-02-03"))
    member.rewind()
    assert member.remaining("cost") == 70


def test_a_new_zone_counts_once_a_call_that_both_months_paid_for(store, clock):
    member = store.create_budget("member", limits={"cost": Allowance(100, "month")})
    member.consume({"cost": 80})
    clock.set(utc("2030-01-31T23:00"))
    hold = member.spend({"cost": 20})
    clock.set(utc("2030-02-01T01:00"))
    hold.commit({"cost": 45}, overage="charge")
    member.set_limits({"cost": Allowance(100, "month", tz="Asia/Tokyo")})
    expect(member.snapshot().resources["cost"], limit=100, consumed=45, remaining=55)


def test_a_call_that_outlasts_a_new_billing_day_and_its_reset_is_not_also_rolled_over(store, clock):
    limits = {"cost": Allowance(100, "month", rollover=60)}
    member = store.create_budget("member", limits=limits)
    first = member.spend({"cost": 38}, ttl=40 * 86_400)
    store.create_budget("member", anchor=date(2030, 1, 3), if_exists="update")
    second = member.spend({"cost": 15}, ttl=40 * 86_400)
    clock.set(utc("2030-02-04"))
    first.commit_all()
    second.commit_all()
    assert member.remaining("cost") == 100 + (100 - 38 - 15)


def test_a_refund_returns_to_a_moved_period_only_if_that_counts_its_call(store, acme, clock):
    earlier = use(acme, 100)
    clock.set(utc("2030-01-15"))
    later = use(acme, 300)
    bill_on(store, 10)
    refund(store, earlier, 0)
    assert acme.remaining("cost") == 700
    refund(store, later, 100)
    assert acme.remaining("cost") == 900
    corrections = store.events(kind="correction")
    assert [event.details["draws"][0]["returned"] for event in corrections] == [0, 200]


def test_an_override_keeps_the_plans_rollover_and_alerts(store, acme, clock):
    acme.set_limits({"cost": Allowance(3_000, per="month")})
    use(acme, 2_900)
    assert alerts(store) == [100]
    clock.set(FEBRUARY)
    assert acme.remaining("cost") == 3_100


def test_an_override_of_a_limit_follows_the_plans_alerts_as_they_are_revised(store):
    store.define_plan("team", {"cost": Limit(100, per="month", alert_at=(50,))})
    team = store.create_budget("team", plan="team", limits={"cost": Limit(200, per="month")})
    use(team, 100)
    store.define_plan("team", {"cost": Limit(100, per="month", alert_at=(50, 90))})
    use(team, 80)
    assert [event.details["percent"] for event in store.events(kind="threshold")] == [50, 90]


def test_an_override_may_switch_an_option_off_and_be_put_back(acme, clock):
    acme.set_limits({"cost": Allowance(3_000, per="month")})
    as_they_were = acme.limits()
    acme.set_limits({"cost": Allowance(3_000, per="month", rollover=0)})
    clock.set(FEBRUARY)
    assert acme.remaining("cost") == 3_000
    acme.set_limits(as_they_were)
    clock.set(MARCH)
    assert acme.remaining("cost") == 3_500


@pytest.mark.parametrize(("rollover", "left"), [(0, 100), (30, 130), (9_000, 600)])
@pytest.mark.parametrize("delay", [timedelta(), timedelta(days=3)])
def test_the_incoming_plan_caps_what_is_carried(store, acme, clock, rollover, left, delay):
    store.define_plan("small", {"cost": Allowance(100, per="month", rollover=rollover)})
    acme.set_plan("small", at=FEBRUARY + delay)
    clock.set(utc("2030-02-10"))
    assert acme.remaining("cost") == left


@pytest.mark.parametrize(("rollover", "left"), [(600, 1_250), (20, 1_220), (0, 1_200)])
def test_what_was_carried_follows_a_move_to_another_period(store, acme, clock, rollover, left):
    store.define_plan("yearly", {"cost": Allowance(1_200, per="year", rollover=rollover)})
    use(acme, 950)
    clock.set(utc("2030-02-10"))
    acme.set_plan("yearly")
    assert acme.remaining("cost") == left
    acme.set_plan("pro")
    assert acme.remaining("cost") == left - 200


@pytest.mark.parametrize(("spent", "left"), [(0, 1_200 + 510), (40 + 1_350, 1_200 + 150)])
def test_a_new_allowance_takes_over_unspent_rollover_up_to_one_cap(store, clock, spent, left):
    store.define_plan("short", {"cost": [PRO, Allowance(10, per="day", rollover=30)]})
    store.define_plan("yearly", {"cost": Allowance(1_200, per="year", rollover=510)})
    acme = store.create_budget("acme", plan="short")
    clock.set(utc("2030-02-10"))
    use(acme, spent)
    acme.set_plan("yearly")
    assert acme.remaining("cost") == left


def test_an_expiry_gives_its_alert_by_the_next_write(store, acme, clock):
    use(acme, 900)
    acme.credit("cost", 500, request_id="pack", expires=utc("2030-01-10"))
    clock.set(utc("2030-01-20"))
    acme.consume({"other": 1})
    use(acme, 100)
    assert alerts(store) == [100, 100]  # the pack had armed it again


def test_a_revoke_and_a_downgrade_each_give_an_alert(store, acme):
    store.define_plan("small", {"cost": Allowance(150, per="month", alert_below=(200,))})
    acme.set_plan("small")
    acme.credit("cost", 500, request_id="pack")
    acme.revoke("pack")
    assert alerts(store) == [150, 150]


def test_only_new_credit_or_a_reset_arms_an_alert_again(store, acme, clock):
    use(acme, 799)
    for number in range(3):
        refund(store, use(acme, 1), 0)
        acme.credit("cost", 0, request_id=f"nothing-{number}")
    assert alerts(store) == [200]
    clock.set(FEBRUARY)
    use(acme, 1_100)
    assert alerts(store) == [200, 101]


def test_history_has_each_period_that_was_used(store, acme, clock):
    acme.credit("cost", 500, request_id="pack")
    refunded = use(acme, 200)
    hold = acme.spend({"cost": 50}, ttl=timedelta(days=99))
    clock.set(utc("2030-03-05"))
    hold.commit({"cost": 30})
    refund(store, refunded, 190)
    use(acme, 1_600)
    expect(acme.snapshot().resources["cost"].windows[0], starts_at=MARCH, consumed=1_600)
    clock.set(utc("2030-06-05"))
    with nothing_written(store):
        march, january = acme.history("cost")
    expect(march, kind="allowance", per="month", starts_at=MARCH, limit=1_500, consumed=1_600)
    expect(january, resets_at=FEBRUARY, limit=1_000, consumed=220, remaining=780)
    assert acme.history("cost", before=march.resets_at) == [january]
    assert (acme.history("cost", limit=1), acme.history("cost", per="day")) == ([march], [])


def test_history_has_each_idle_period_that_paid_debt(acme, clock):
    overrun(acme, 1_000, 4_500)
    clock.set(utc("2030-09-05"))
    paid = [(window.starts_at.month, window.consumed) for window in acme.history("cost")]
    assert paid == [(5, 500), (4, 1_000), (3, 1_000), (2, 1_000), (1, 1_000)]


def test_a_credit_that_has_expired_is_refused_unless_it_is_a_replay(store, acme, clock):
    acme.credit("cost", 5, request_id="early", expires=FEBRUARY)
    clock.set(FEBRUARY)
    with nothing_written(store):
        assert acme.credit("cost", 5, request_id="early", expires=FEBRUARY).replayed
        with raises(InvalidInputError, "has passed", argument="expires"):
            acme.credit("cost", 5, request_id="late", expires=FEBRUARY)


def test_crediting_a_child_names_the_budget_that_has_the_balance(acme):
    ann = acme.child("team").child("ann")
    with raises(InvalidInputError, "draw on the balance of 'acme', so use that budget$"):
        ann.credit("cost", 5, request_id="pack")
    with raises(InvalidInputError, "balance of 'acme'"):
        ann.balance("cost")


def test_a_larger_allowance_arms_an_alert_though_it_is_all_used(store, acme):
    acme.credit("cost", 500, request_id="pack", priority=200)
    use(acme, 1_000)
    acme.set_limits({"cost": Allowance(100, per="month")})
    refund(store, use(acme, 400), 0)
    acme.set_limits({"cost": Allowance(900, per="month")})
    use(acme, 350)
    assert alerts(store) == [100, 150]


def test_a_downgrade_that_pays_debt_does_not_arm_an_alert(store, acme):
    acme.credit("cost", 300, request_id="pack", priority=200)
    acme.spend({"cost": 1_000})
    acme.spend({"cost": 300})
    acme.set_limits({"cost": Allowance(100, per="month")})
    overrun(acme, 0, 250)
    acme.set_limits({"cost": Allowance(50, per="month")})
    assert acme.balance("cost").debt == 0
    acme.revoke("pack")
    assert alerts(store) == [150]


def test_rollover_pays_an_earlier_call_though_a_downgrade_left_nothing(acme, clock):
    use(acme, 700)
    running = acme.spend({"cost": 300}, ttl=timedelta(days=99))
    clock.set(FEBRUARY)
    use(acme, 900)
    acme.set_limits({"cost": Allowance(100, per="month", rollover=0)})
    running.commit({"cost": 300})
    acme.set_limits({"cost": PRO})
    assert acme.remaining("cost") == 100
