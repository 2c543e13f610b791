"""A balance that a clock far ahead has written says so, and can be put right."""

from datetime import timedelta

import pytest

from budgetstore import Allowance, ClockError, Limit
from budgetstore.testing import Clock
from tests.contract.helpers import DAY, expect, nothing_written, raises, utc
from tests.contract.wallets import FEBRUARY, MARCH, invoices, lots, overrun, refund, use

YEAR = timedelta(days=365)


@pytest.fixture
def clock():
    return Clock(utc("2030-01-15"))


@pytest.fixture
def acme(store, clock):
    acme = store.create_budget("acme", limits={"cost": Allowance(100, per="month")})
    acme.credit("cost", 5_000, request_id="pack", expires=clock() + YEAR)
    return acme


@pytest.fixture
def ahead(open_store, clock):
    return open_store(clock=lambda: clock() + timedelta(days=400))


def test_it_names_the_clock_and_a_rewind_brings_back_the_pack_and_the_resets(
    store, acme, ahead, clock
):
    use(ahead.budget("acme"), 1)
    with nothing_written(store):
        for call in (lambda: use(acme, 1), acme.snapshot, lambda: acme.balance("cost")):
            with raises(ClockError, "rewind", now=clock(), other=utc("2031-02-01")):
                call()
    acme.rewind()
    assert lots(acme) == [(None, 99), ("pack", 5_000)]
    with nothing_written(store):
        acme.rewind()
    clock.set(FEBRUARY)
    assert acme.remaining("cost") == 5_100
    clock.set(utc("2031-02-02"))  # the period that the wrong clock was in
    use(acme, 10)
    assert lots(acme) == [(None, 90)]
    assert [(each.starts_at, each.consumed) for each in acme.history("cost")] == [
        (utc("2030-01-01"), 1)
    ]


def test_settlements_credits_and_revokes_that_came_meanwhile_all_stand(store, acme, ahead, clock):
    acme.credit("cost", 70, request_id="disputed", expires=clock() + YEAR)
    use(acme, 20)
    hold = acme.spend({"cost": 10}, ttl=999 * DAY)
    wrong = use(ahead.budget("acme"), 60)
    hold.commit({"cost": 40}, overage="charge")
    acme.credit("cost", 300, request_id="another", expires=clock() + YEAR / 2)
    acme.revoke("disputed")
    acme.rewind()
    assert lots(acme) == [("another", 280), ("pack", 5_000)]
    refund(store, wrong, 30)
    assert acme.remaining("cost") == 5_310


def test_refunds_and_new_terms_wait_for_the_rewind(store, acme, ahead):
    store.define_plan("big", {"cost": Allowance(900, per="year")})
    hold_id = use(acme, 60)
    use(ahead.budget("acme"), 1)
    with nothing_written(store):
        for call in (
            lambda: refund(store, hold_id, 0),
            lambda: acme.set_plan("big"),
            lambda: acme.set_plan("big", restart=True, event_id="upgrade"),
            lambda: store.create_budget("acme", plan="big", if_exists="update"),
            lambda: acme.set_limits({"cost": Allowance(50, per="month")}),
        ):
            with raises(ClockError):
                call()
    acme.rewind()
    refund(store, hold_id, 0)
    assert acme.remaining("cost") == 5_099


def test_debt_that_future_periods_paid_is_owed_again(store, ahead):
    member = store.create_budget("member", limits={"cost": Allowance(100, per="month")})
    hold_id = overrun(member, 100, 400)
    use(ahead.budget("member"), 1)
    member.rewind()
    expect(member.balance("cost"), debt=301, available=0)
    member.credit("cost", 500, request_id="pack")
    refund(store, hold_id, 150)
    assert lots(member) == [("pack", 199 + 250)]


def test_debt_that_a_late_commit_cancelled_meanwhile_is_not_owed_again(store, open_store, clock):
    member = store.create_budget("member", limits={"cost": Allowance(100, per="month")})
    refund(store, overrun(member, 100, 170), 140)
    member.credit("cost", 640, request_id="disputed")
    abandoned = member.spend({"cost": 600}, ttl=60)
    member.revoke("disputed", debt=True)
    clock.advance(61)
    store.reap_expired()
    open_store(clock=lambda: MARCH).budget("member").consume({"other": 1})  # two months pay 200
    abandoned.commit({"cost": 450})
    member.rewind()
    assert member.balance("cost").debt == 40 + 450


def test_debt_that_was_paid_before_the_wrong_clock_stays_paid(store, ahead):
    member = store.create_budget("member", limits={"cost": Allowance(100, per="month")})
    overrun(member, 100, 130)
    member.credit("cost", 50, request_id="pack")
    use(ahead.budget("member"), 4)
    member.rewind()
    expect(member.balance("cost"), debt=0, available=16)


def test_a_pack_that_paid_debt_before_its_start_is_whole_again_until_then(store, ahead, clock):
    member = store.create_budget("member", limits={"cost": Allowance(100, per="month")})
    member.credit("cost", 70, request_id="pack", starts=utc("2030-01-25"))
    overrun(member, 100, 190)
    use(ahead.budget("member"), 4)
    member.rewind()
    expect(member.snapshot().resources["cost"].windows[0], consumed=100, owed=94)
    [pack] = member.balance("cost").upcoming
    expect(pack, amount=70, remaining=70)
    clock.set(FEBRUARY)
    assert (lots(member), invoices(member)) == ([(None, 76)], [(1, 170, 0)])


def test_verify_accepts_a_pack_that_pays_the_same_debt_again_after_a_rewind(store, ahead):
    shop = store.create_budget("shop", limits={"cost": Allowance(0, per="month")})
    overrun(shop, 0, 12)
    ahead.budget("shop").credit("cost", 50, request_id="pack")
    shop.rewind()
    assert (lots(shop), store.verify().problems) == ([("pack", 38)], [])


def test_the_books_have_the_calls_and_packs_and_none_of_the_early_lapses(store, ahead, clock):
    shop = store.create_budget("shop", limits={"cost": Allowance(0)})
    shop.credit("cost", 30, request_id="pack", expires=MARCH, price=600)
    use(shop, 29)
    ahead.budget("shop").credit("cost", 50, request_id="second", price=1_500)
    shop.credit("cost", 7, request_id="third", price=280)
    shop.rewind()
    assert lots(shop) == [("pack", 1), ("second", 50), ("third", 7)]
    books = store.credit_report("cost").total
    expect(books, opening=0, granted=0, credited=87, used=-29, lapsed=0, closing=58)
    expect(books, paid=2_380, earned=580, deferred=1_800)


@pytest.mark.parametrize("settled_meanwhile", [0, 1, 2])
def test_last_month_still_pays_for_its_running_calls(store, ahead, clock, settled_meanwhile):
    member = store.create_budget("member", limits={"cost": Allowance(100, per="month")})
    use(member, 20)
    holds = [member.spend({"cost": amount}, ttl=999 * DAY) for amount in (30, 25)]
    clock.set(FEBRUARY)
    use(member, 10)
    use(ahead.budget("member"), 1)
    for hold in holds[:settled_meanwhile]:
        hold.commit_all()
    member.rewind()
    for hold in holds[settled_meanwhile:]:
        assert member.remaining("cost") == 89
        hold.commit_all()
    member.record({"cost": 32}, request_id="late", at=utc("2030-01-20"))  # January has 25 left
    assert member.remaining("cost") == 82


@pytest.mark.parametrize("rollover", [500, 50_000])
@pytest.mark.parametrize("settled_meanwhile", [1, 2, 3])
def test_rollover_still_pays_for_last_months_running_calls(
    store, ahead, clock, rollover, settled_meanwhile
):
    saver = store.create_budget(
        "saver", limits={"cost": Allowance(1_000, "month", rollover=rollover)}
    )
    holds = [saver.spend({"cost": amount}, ttl=999 * DAY) for amount in (600, 200, 70)]
    clock.set(FEBRUARY)
    holds[0].commit_all()
    use(ahead.budget("saver"), 1)
    for hold in holds[1:settled_meanwhile]:
        hold.commit_all()
    saver.rewind()
    for hold in holds[settled_meanwhile:]:
        hold.commit_all()
    assert saver.remaining("cost") == 1_000 + 130 - 1
    if settled_meanwhile == 1:
        assert invoices(saver) == [(1, 870, 0)]


def test_postpaid_use_of_a_future_month_is_owed_and_not_also_billed(store, ahead):
    member = store.create_budget("member", limits={"cost": Allowance(100, "month", postpaid=60)})
    hold = member.spend({"cost": 108}, ttl=999 * DAY)
    use(ahead.budget("member"), 130)
    hold.commit_all()  # 8 of it is January's postpaid use
    member.rewind()
    expect(member.balance("cost"), debt=130, postpaid=8)
    books = store.credit_report("cost").total
    expect(books, opening=0, granted=100, used=-238, billed=8, lapsed=0, closing=-130)


def test_a_fixed_length_that_the_wrong_clock_began_starts_at_the_rewind(store, ahead, clock):
    use(ahead.create_budget("made", limits={"cost": Allowance(100, per=timedelta(days=30))}), 5)
    store.budget("made").rewind()
    cost = store.budget("made").snapshot().resources["cost"]
    expect(cost, remaining=95, resets_at=utc("2030-02-14"))


def owe_for_two_calls(store, clock):
    """A budget that owes 600 for a reaped hold, and then 300 for another call."""
    member = store.create_budget("member", limits={"cost": Allowance(100, per="month")})
    use(member, 100)
    member.credit("cost", 600, request_id="disputed")
    abandoned = member.spend({"cost": 600}, ttl=60)
    member.revoke("disputed")
    clock.advance(61)
    store.reap_expired()
    return member, abandoned, overrun(member, 0, 300)


@pytest.mark.parametrize("pack", [0, 1_000])
@pytest.mark.parametrize("days", [70, 150, 400], ids=["unpaid", "partly paid", "paid"])
def test_a_late_commit_under_a_wrong_clock_cancels_only_its_own_debt(
    store, open_store, clock, days, pack
):
    member, abandoned, other = owe_for_two_calls(store, clock)
    open_store(clock=lambda: clock() + timedelta(days)).budget("member").consume({"other": 1})
    abandoned.commit({"cost": 450})
    member.credit("cost", pack, request_id="pack")
    member.rewind()
    assert member.balance("cost").net == pack - 450 - 300
    refund(store, other, 0)
    assert member.balance("cost").net == pack - 450


def test_a_rewind_that_was_itself_ahead_is_rewound_too(store, open_store, ahead, clock):
    member, abandoned, other = owe_for_two_calls(store, clock)
    use(ahead.budget("member"), 7)
    abandoned.commit({"cost": 450})
    in_july = open_store(clock=lambda: utc("2030-07-15")).budget("member")
    in_july.rewind()
    assert in_july.balance("cost").debt == 450 + 300 + 7 - 6 * 100
    member.rewind()
    assert member.balance("cost").debt == 450 + 300 + 7
    refund(store, other, 0)
    clock.set(FEBRUARY)
    assert member.balance("cost").debt == 450 + 7 - 100
    assert member.statement("cost").opening == 0


def test_after_two_rewinds_each_month_pays_once_for_its_late_and_running_calls(
    store, open_store, ahead, clock
):
    member = store.create_budget("member", limits={"cost": Allowance(100, "month", postpaid=9)})
    member.credit("cost", 25, request_id="pack", expires=FEBRUARY, priority=200)
    first, second = (member.spend({"cost": amount}, ttl=999 * DAY) for amount in (13, 17))
    january = clock()
    clock.set(utc("2030-02-10"))
    first.commit_all()
    use(ahead.budget("member"), 7)
    in_april = open_store(clock=lambda: utc("2030-04-15")).budget("member")
    in_april.rewind()
    use(in_april, 4)
    member.rewind()
    member.record({"cost": 70 + 25 + 9 + 11}, request_id="late", at=january)
    second.commit_all()
    assert member.remaining("cost") == 100 + 9 - 7 - 4 - 11
    assert invoices(member) == [(1, 100 + 25 + 9, 9)]


def test_the_periods_that_really_passed_still_roll_over(store, ahead, clock):
    saver = store.create_budget("saver", limits={"cost": Allowance(100, "month", rollover=900)})
    use(saver, 30)
    clock.set(utc("2030-04-15"))
    use(ahead.budget("saver"), 1)
    saver.rewind()
    assert saver.remaining("cost") == 369


def test_a_budget_that_the_wrong_clock_made_is_rewound_from_below(store, ahead, clock):
    made = ahead.create_budget("made", limits={"cost": Allowance(100, per="month")})
    use(made.child("ann"), 5)
    store.budget("made/ann").rewind()
    expect(store.budget("made").snapshot().resources["cost"], remaining=95, resets_at=FEBRUARY)


@pytest.mark.parametrize(("kind", "options"), [(Limit, {}), (Allowance, {"rollover": 500})])
def test_a_scheduled_move_that_came_early_waits_again(store, ahead, clock, kind, options):
    store.define_plan("pro", {"cost": kind(1_000, per="month", **options)})
    store.define_plan("free", {"cost": kind(50, per="year")})
    member, control = (store.create_budget(name, plan="pro") for name in ("member", "control"))
    clock.set(FEBRUARY)
    for budget in (member, control):
        use(budget, 10)
        budget.set_plan("free", at=MARCH)
    ahead.budget("member").consume({"other": 1})
    member.rewind()
    for plan in ("pro", "free"):
        assert member.snapshot().plan == plan
        assert member.remaining("cost") == control.remaining("cost")
        clock.set(MARCH)


@pytest.fixture
def pro(store):
    store.define_plan("pro", {"cost": Allowance(1_000, per="month", rollover=500)})
    store.define_plan("free", {"cost": Allowance(100, per="month")})
    store.define_plan("yearly", {"cost": Allowance(9_000, per="year")})
    return store.create_budget("pro", plan="pro")


def test_a_new_zone_counts_the_wrong_call_only_once(store, pro, ahead, clock):
    use(ahead.budget("pro"), 400)
    pro.rewind()
    for at, zone, left in (("2030-01-20", "Asia/Tokyo", 600), ("2030-06-10", "UTC", 1_500)):
        clock.set(utc(at))
        store.create_budget("pro", tz=zone, if_exists="update")
        assert pro.remaining("cost") == left


def test_a_hold_that_future_rollover_paid_is_charged_again(pro, ahead):
    hold = pro.spend({"cost": 900}, ttl=999 * DAY)
    use(ahead.budget("pro"), 1)
    hold.commit({"cost": 900})
    pro.rewind()
    assert pro.remaining("cost") == 99


@pytest.mark.parametrize("days", [12, 400])
@pytest.mark.parametrize(("plan", "then"), [("free", 20), ("yearly", 9_000)])
def test_a_move_in_mid_period_that_came_early_is_undone(open_store, pro, clock, days, plan, then):
    clock.set(FEBRUARY)
    pro.set_plan(plan, at=utc("2030-02-11"))
    use(open_store(clock=lambda: clock() + timedelta(days)).budget("pro"), 80)
    pro.rewind()
    assert pro.remaining("cost") == 1_420
    clock.advance(11 * DAY)
    assert pro.remaining("cost") == then


def test_a_new_billing_day_that_came_early_does_not_end_the_month(store, open_store, pro):
    store.define_plan("later", {"cost": Allowance(700, per="month", anchor=utc("2030-01-20"))})
    pro.set_plan("later", at=utc("2030-01-20"))
    use(open_store(clock=lambda: utc("2030-01-25")).budget("pro"), 80)
    pro.rewind()
    pro.set_plan("pro")
    expect(pro.snapshot().resources["cost"], remaining=920, resets_at=FEBRUARY)


def test_a_call_that_was_charged_again_counts_once_when_the_billing_day_does_move(
    store, open_store, pro, clock
):
    store.define_plan("later", {"cost": Allowance(700, per="month", anchor=utc("2030-01-20"))})
    pro.set_plan("later", at=utc("2030-01-20"))
    use(open_store(clock=lambda: utc("2030-01-25")).budget("pro"), 80)
    pro.rewind()
    assert pro.remaining("cost") == 920
    clock.set(utc("2030-01-21"))
    assert pro.remaining("cost") == 700


def test_a_billing_day_that_the_wrong_clock_set_counts_its_call_once(store, open_store, clock):
    bob = store.create_budget("bob", limits={"cost": Allowance(100, per="month")})
    early = open_store(clock=lambda: utc("2030-01-25")).budget("bob")
    early.set_limits({"cost": Allowance(100, per="month", anchor=utc("2030-01-05"))})
    use(early, 30)
    bob.rewind()
    assert bob.remaining("cost") == 70


def test_postpaid_use_is_billed_though_the_wrong_clock_moved_its_month_and_back(
    store, open_store, clock
):
    def from_day(day):
        return {"cost": Allowance(100, per="month", postpaid=50, anchor=utc(f"2030-01-{day:02}"))}

    bob = store.create_budget("bob", limits=from_day(10))
    use(bob, 130)
    early = open_store(clock=lambda: utc("2030-01-25")).budget("bob")
    early.set_limits(from_day(5))
    early.set_limits(from_day(10))
    bob.rewind()
    assert (bob.balance("cost").postpaid, bob.remaining("cost")) == (30, 20)
    clock.set(MARCH)
    assert [period.postpaid for period in bob.history("cost")] == [30]


@pytest.mark.parametrize(("monthly", "pack"), [(100, 0), (0, 100)])
def test_what_the_wrong_clock_refunded_can_pay_a_later_overage(store, ahead, clock, monthly, pack):
    bob = store.create_budget("bob", limits={"cost": Allowance(monthly, per="month")})
    if pack:
        bob.credit("cost", pack, request_id="pack", expires=FEBRUARY)
    refund(ahead, use(bob, 60), to=0)
    bob.rewind()
    hold = bob.spend({"cost": 10}, ttl=99 * DAY)
    bob.set_limits({"cost": Allowance(monthly + 1, per="month")})
    clock.set(FEBRUARY)
    hold.commit({"cost": 100}, overage="charge")
    assert bob.balance("cost").net == monthly + 1


def test_a_move_that_is_minutes_away_is_undone_too(pro, ahead, clock):
    pro.set_plan("free", at=clock() + timedelta(minutes=5))
    use(ahead.budget("pro"), 30)
    pro.rewind()
    assert pro.remaining("cost") == 970
    clock.advance(300)
    assert pro.remaining("cost") == 70


def test_a_rewind_keeps_a_plan_that_was_chosen_since_the_early_move(store, ahead):
    for name, amount in (("free", 50), ("pro", 400), ("max", 900)):
        store.define_plan(name, {"cost": Limit(amount, per="month")})
    member = store.create_budget("member", plan="pro")
    member.set_plan("free", at=MARCH)
    ahead.budget("member").consume({"other": 1})
    member.set_plan("max")
    member.rewind()
    assert member.remaining("cost") == 900


def test_an_allowance_that_the_wrong_clock_set_applies_from_today(acme, ahead):
    use(acme, 30)
    ahead.budget("acme").set_limits({"cost": Allowance(400, per="month")})
    acme.rewind()
    assert lots(acme) == [(None, 370), ("pack", 5_000)]


def test_a_removed_allowance_still_remembers_what_was_used(pro, ahead):
    pro.set_plan("yearly")
    use(pro, 9_000)
    pro.set_plan("free")
    use(ahead.budget("pro"), 1)
    pro.rewind()
    pro.set_plan("yearly")
    assert pro.remaining("cost") == 0


def test_a_new_billing_day_counts_no_payment_that_a_rewind_undid(store, ahead, clock):
    member = store.create_budget("member", limits={"cost": Allowance(100, per="month")})
    overrun(member, 100, 130)
    use(ahead.budget("member"), 1)
    member.rewind()
    clock.set(utc("2030-01-20"))
    member.set_limits({"cost": Allowance(100, per="month", anchor=clock())})
    assert member.remaining("cost") == 100 - 31


def test_a_refund_does_not_bring_back_a_period_that_a_rewind_undid(store, open_store, ahead, clock):
    member = store.create_budget("member", limits={"cost": Allowance(100, per="month")})
    wrong = use(ahead.budget("member"), 7)
    use(open_store(clock=lambda: clock() + timedelta(days=440)).budget("member"), 1)
    member.rewind()
    clock.advance(400 * DAY)
    refund(store, wrong, 0)
    use(member, 20)
    assert lots(member) == [(None, 80)]
    assert member.statement("cost", since=utc("2031-02-02")).opening == 100


def test_after_a_rewind_late_usage_gets_what_its_period_had_left(store, ahead, clock):
    member = store.create_budget("member", limits={"cost": Allowance(100, per="month")})
    member.credit("cost", 25, request_id="pack", expires=FEBRUARY, priority=200)
    january, february = clock(), utc("2030-02-10")
    clock.set(february)
    member.record({"cost": 40}, request_id="before", at=january)
    use(ahead.budget("member"), 7)
    member.rewind()
    member.record({"cost": 60 + 25 + 11}, request_id="after", at=january)
    assert member.remaining("cost") == 100 - 7 - 11
    clock.set(MARCH)
    member.record({"cost": 82 + 5}, request_id="february", at=february)
    assert member.remaining("cost") == 95


def test_a_clock_that_is_a_little_behind_or_missed_no_reset_goes_on(open_store, acme, clock):
    next_week = open_store(clock=lambda: clock() + timedelta(days=7))
    next_week.budget("acme").credit("cost", 1, request_id="more")
    use(acme, 1)
    clock.set(FEBRUARY)
    use(acme, 1)
    clock.advance(-600)
    use(acme, 1)
    assert acme.remaining("cost") == 5_099
