"""`record`: usage that has already happened, which nothing refuses."""

from datetime import timedelta
from itertools import count, permutations

import pytest

from budgetstore import (
    Allowance,
    BudgetOverflowError,
    Concurrent,
    ConflictError,
    HistoryPrunedError,
    InvalidInputError,
    Limit,
    Record,
)
from budgetstore.testing import Clock
from tests.contract.helpers import MAX, expect, raises, utc
from tests.contract.wallets import FEBRUARY, MARCH, invoices, lots, refund, use

LAST_OF_JANUARY, NUMBERS = utc("2030-01-31"), count()


@pytest.fixture
def clock():
    return Clock(utc("2030-01-01"))


def customer(store, name="acme", **options):
    return store.create_budget(name, limits={"cost": Allowance(1_000, "month", **options)})


def record(budget, amount, at=LAST_OF_JANUARY):
    return budget.record({"cost": amount}, request_id=f"job-{next(NUMBERS)}", at=at).hold_id


def test_what_does_not_fit_a_limit_is_owed(store):
    acme = store.create_budget("acme", limits={"cost": [Limit(100, "month"), Concurrent(20)]})
    hold_id = record(acme.child("team"), 130, at=None)
    expect(store.hold(hold_id), realized={"cost": 100}, owed={"cost": 30}, disposition="reconciled")
    refund(store, hold_id, 90)
    assert acme.remaining("cost") == 10


def test_it_counts_in_the_windows_and_reports_of_its_time(store, clock):
    limits = [Limit(100, "month"), Limit(500, "year"), Limit(80, rolling=timedelta(days=3))]
    acme, project = store.create_budget("acme", limits={"cost": limits}), store.create_budget("p")
    clock.set(utc("2030-02-02"))
    use(acme, 10)
    acme.record({"cost": 60}, request_id="a", at=LAST_OF_JANUARY, also=[project], tags={"k": "v"})
    record(acme, 70, at=utc("2030-01-05"))
    windows = acme.snapshot().resources["cost"].windows
    assert [window.remaining for window in windows] == [10, 90, 360]
    [january] = acme.history("cost")
    expect(january, consumed=100, owed=30)
    [row] = project.spending(by="day", tags={"k": "v"})
    assert (row.key, row.amounts) == ((LAST_OF_JANUARY,), {"cost": 60})
    assert store.events(budget="p", kind="consume")[0].admitted_at == LAST_OF_JANUARY


def test_a_suspended_or_cancelled_budget_is_still_charged(store):
    acme = customer(store)
    acme.suspend()
    record(acme, 10, at=None)
    acme.cancel()
    record(acme, 20, at=None)
    assert acme.balance("cost").available == 970


def test_a_repeat_is_a_replay_whatever_its_time(store, clock):
    acme = customer(store)
    clock.set(FEBRUARY)
    commands = [Record(acme, {"cost": 5}, request_id="a", at=at) for at in (LAST_OF_JANUARY, None)]
    assert [each.replayed for each in store.apply(commands)] == [False, True]
    with raises(ConflictError):
        acme.record({"cost": 6}, request_id="a")
    assert (invoices(acme), acme.remaining("cost")) == ([(1, 5, 0)], 1_000)


def test_what_lapsed_pays_first_in_whichever_order_the_calls_arrive(store, clock):
    steps = [lambda b: use(b, 10), lambda b: record(b, 100), lambda b: record(b, 200)]
    orders = {customer(store, f"c{n}", rollover=500): s for n, s in enumerate(permutations(steps))}
    for budget in orders:
        use(budget, 200)
    clock.set(utc("2030-02-03"))
    for budget, order in orders.items():
        for step in order:
            step(budget)
        assert budget.balance("cost").available == 1_490


def test_the_whole_order_of_payers(store, clock):
    acme = customer(store, rollover=500, postpaid=70)
    acme.credit("cost", 40, request_id="expired", expires=utc("2030-02-02"), priority=200)
    acme.credit("cost", 60, request_id="kept", priority=200)
    use(acme, 200)
    clock.set(FEBRUARY)
    acme.credit("cost", 5, request_id="too late, and gone", expires=utc("2030-02-02"))
    acme.credit("cost", 25, request_id="today's", priority=1)
    clock.set(utc("2030-02-03"))
    record(acme, 300 + 40)
    assert lots(acme) == [("today's", 25), (None, 1_500), ("kept", 60)]
    record(acme, 500 + 59)
    assert lots(acme) == [("today's", 25), (None, 1_000), ("kept", 1)]
    record(acme, 1 + 70)
    assert (lots(acme), invoices(acme)) == ([("today's", 25), (None, 1_000)], [(1, 1_170, 70)])
    hold_id = record(acme, 1_025 + 9)
    expect(acme.balance("cost"), lots=(), debt=9, postpaid=0)
    expect(store.hold(hold_id), realized={"cost": 1_025}, owed={"cost": 9})


def test_a_pack_pays_for_usage_from_its_start_until_just_before_its_expiry(store, clock):
    acme = store.create_budget("acme", limits={"cost": Allowance(0)})
    bought, starts, expires = (utc(f"2030-01-{day}") for day in (10, 15, 20))
    clock.set(bought)
    acme.credit("cost", 40, request_id="at once", expires=expires, priority=200)
    acme.credit("cost", 70, request_id="booked", starts=starts, expires=expires)
    clock.set(FEBRUARY)
    acme.credit("cost", 100, request_id="today's")
    for amount, at, left in ((60, starts, 100), (3, expires, 97), (45, bought, 92)):
        record(acme, amount, at)
        assert lots(acme) == [("today's", left)]


def test_an_expired_pack_that_was_revoked_pays_nothing(store, clock):
    acme = store.create_budget("acme", limits={"cost": Allowance(0)})
    acme.credit("cost", 100, request_id="pack", expires=FEBRUARY)
    hold_id = use(acme, 100)
    acme.revoke("pack")
    clock.set(MARCH)
    refund(store, hold_id, 20)
    record(acme, 30)
    assert acme.balance("cost").debt == 30


def test_the_postpaid_room_pays_before_a_pack_that_was_bought_later(store, clock):
    acme = customer(store, postpaid=70)
    use(acme, 1_000)
    clock.set(utc("2030-01-20"))
    acme.credit("cost", 25, request_id="pack")
    record(acme, 80, at=utc("2030-01-10"))
    assert (lots(acme), acme.balance("cost").postpaid) == ([("pack", 15)], 70)


def test_a_period_takes_back_no_more_rollover_than_it_passed_on(store, clock):
    acme = customer(store, rollover=100, postpaid=50)
    use(acme, 900)
    clock.set(FEBRUARY)
    acme.set_limits({"cost": Allowance(1_000, "month", rollover=30)})
    record(acme, 70 + 30)
    clock.set(MARCH)  # February passes on 30 of its own
    record(acme, 20)
    assert (acme.balance("cost").available, invoices(acme)) == (1_030, [(1, 1_020, 20)])


def test_a_period_takes_back_no_rollover_from_another_allowance(store, clock):
    monthly = Allowance(1_000, "month", rollover=400, postpaid=70, priority=1)
    acme = store.create_budget(
        "acme", limits={"cost": [monthly, Allowance(10, "day", rollover=30)]}
    )
    clock.set(FEBRUARY)
    use(acme, 1_400)
    record(acme, 600 + 10 + 50, at=utc("2030-01-01"))  # January lapsed 600, and that day kept 10
    assert lots(acme) == [(None, 30)]
    assert acme.history("cost", per="month")[0].postpaid == 50


def test_rollover_pays_from_each_allowance_that_took_it_over(store, clock):
    quarterly, yearly = (
        Allowance(300, "quarter", rollover=150),
        Allowance(900, "year", rollover=220),
    )
    store.define_plan("monthly", {"cost": Allowance(1_000, "month", rollover=500)})
    store.define_plan("longer", {"cost": [quarterly, yearly]})
    acme = store.create_budget("acme", plan="monthly")
    use(acme, 500)
    clock.set(utc("2030-02-10"))
    acme.set_plan("longer")  # 130 of January's 500 lapses
    assert lots(acme) == [(None, 450), (None, 1_120)]
    record(acme, 130 + 150 + 80)
    assert lots(acme) == [(None, 300), (None, 1_040)]
    record(acme, 1_000 + 25, at=utc("2030-02-05"))
    assert lots(acme) == [(None, 275), (None, 1_040)]


def test_rollover_that_was_cut_pays_only_for_usage_from_before_the_cut(store, clock):
    acme = customer(store, rollover=100)
    for day, rollover in ((10, 60), (20, 0)):  # 40 lapses, and then 60
        clock.set(utc(f"2030-02-{day}"))
        acme.set_limits({"cost": Allowance(1_000, "month", rollover=rollover)})
    for amount, day, left in ((25, 5, 1_000), (64, 15, 996), (22, 5, 989)):
        record(acme, amount, at=utc(f"2030-02-{day:02}"))
        assert acme.remaining("cost") == left


def test_each_rollover_that_one_change_cut_pays_for_its_own_period(store, clock):
    both = [Allowance(10, "day", rollover=30), Allowance(100, "month", rollover=60)]
    acme = store.create_budget("acme", limits={"cost": both})
    clock.set(utc("2030-02-01T12:00"))
    cut = [Allowance(10, "day", rollover=0), Allowance(100, "month", rollover=0)]
    acme.set_limits({"cost": cut})
    record(acme, (10 + 30) + 100 + 7)  # all that the day and January had, and 7 of today's
    assert acme.remaining("cost") == 10 + 100 - 7


def test_rollover_pays_once_for_usage_from_before_a_new_billing_day(store, clock):
    acme = customer(store, rollover=500)
    clock.set(utc("2030-02-10"))
    acme.set_limits({"cost": Allowance(1_000, "month", rollover=200, anchor=clock())})
    for amount, left in ((1_000 + 250, 1_200), (50 + 120, 1_080), (80 + 30, 970)):
        record(acme, amount, at=utc("2030-02-05"))
        assert acme.remaining("cost") == left


def test_it_may_take_the_last_of_what_rolled_over(store, clock):
    acme = customer(store, rollover=400)
    clock.set(FEBRUARY)
    use(acme, 1_000)
    record(acme, 600 + 400)
    expect(acme.balance("cost"), available=0, debt=0)


def test_a_removed_allowance_pays_what_it_had_with_its_rollover_and_no_more(store, clock):
    acme = customer(store, rollover=400)
    clock.set(utc("2030-02-10"))
    acme.set_limits({"cost": [Allowance(None, "month"), Allowance(20, "year")]})
    record(acme, 1_400 + 7, at=utc("2030-02-05"))
    assert acme.remaining("cost") == 13


def test_what_lapsed_pays_only_once_however_many_resets_follow(store, clock):
    acme = customer(store)
    for month in (2, 3, 6):
        clock.set(utc(f"2030-0{month}-02"))
        record(acme, 400)
    assert (acme.remaining("cost"), invoices(acme)) == (800, [(1, 1_000, 0)])


def test_an_idle_period_pays_only_its_own_share(store, clock):
    acme = customer(store, rollover=2_500, postpaid=50)
    clock.set(utc("2030-12-01"))  # February lapsed nothing, March 500, and each later month 1,000
    record(acme, 1_000, at=utc("2030-07-10"))
    assert acme.balance("cost").available == 3_500
    record(acme, 600, at=utc("2030-03-10"))
    assert acme.balance("cost").available == 3_400
    record(acme, 2_030, at=utc("2030-02-10"))
    assert acme.balance("cost").available == 1_400
    assert invoices(acme) == [(2, 2_030, 30), (3, 600, 0), (7, 1_000, 0)]
    assert [period.limit for period in acme.history("cost")] == [3_500, 3_000, 2_000]


def test_two_idle_periods_each_have_their_own_allowance_and_room(store, clock):
    acme = customer(store, rollover=300, postpaid=50)
    use(acme, 1_000)
    clock.set(utc("2030-04-01"))
    record(acme, 700 + 300 + 20, at=utc("2030-02-10"))
    record(acme, 1_000 + 30, at=MARCH)
    assert acme.balance("cost").available == 1_000
    assert invoices(acme) == [(1, 1_000, 0), (2, 1_020, 20), (3, 1_030, 30)]
    clock.set(utc("2030-05-01"))
    record(acme, 25, at=utc("2030-02-11"))  # February has only the rest of its room
    assert invoices(acme)[1] == (2, 1_045, 45)


def test_an_idle_period_that_went_to_pay_debt_has_nothing_for_it(store, clock):
    acme = customer(store)
    record(acme, 9_000, at=None)  # the debt takes all of February to September
    clock.set(utc("2030-12-01"))
    record(acme, 300, at=utc("2030-06-10"))
    assert acme.remaining("cost") == 700


def test_usage_from_before_a_downgrade_is_paid_by_the_larger_allowance(store, clock):
    acme = customer(store)
    acme.credit("cost", 500, request_id="pack")
    clock.set(utc("2030-01-20"))
    acme.set_limits({"cost": Allowance(50, "month")})
    record(acme, 900, at=utc("2030-01-19"))
    assert lots(acme) == [("pack", 500)]
    record(acme, 30, at=utc("2030-01-20"))
    assert lots(acme) == [("pack", 470)]


def test_a_downgrade_in_a_period_that_has_ended_applies_from_its_instant(store, clock):
    acme = customer(store)
    clock.set(utc("2030-01-20"))
    acme.set_limits({"cost": Allowance(50, "month")})
    clock.set(FEBRUARY)
    record(acme, 900, at=utc("2030-01-19"))
    record(acme, 30, at=utc("2030-01-20"))
    assert acme.remaining("cost") == 20


def test_the_larger_allowance_has_its_rollover_but_not_what_a_running_call_holds(store, clock):
    acme = customer(store, rollover=500)
    acme.credit("cost", 400, request_id="pack")
    clock.set(utc("2030-02-20"))
    hold = acme.spend({"cost": 600})
    acme.set_limits({"cost": Allowance(50, "month")})
    record(acme, 900 + 70, at=utc("2030-02-10"))
    hold.commit({"cost": 600})
    assert (lots(acme), acme.balance("cost").debt) == ([("pack", 330)], 0)


def test_it_does_not_push_a_running_call_from_a_pack_into_postpaid_use(store, clock):
    acme = customer(store, postpaid=70)
    acme.credit("cost", 60, request_id="pack")
    use(acme, 1_000)
    clock.set(FEBRUARY)
    hold = acme.spend({"cost": 1_000 + 45})
    record(acme, 15 + 35)
    hold.commit({"cost": 1_045})
    assert (acme.balance("cost").postpaid, invoices(acme)) == (0, [(1, 1_050, 35)])


def test_it_leaves_a_running_call_what_that_holds(store, clock):
    acme = customer(store)
    hold = acme.spend({"cost": 600})
    clock.set(FEBRUARY)
    record(acme, 450)
    hold.commit({"cost": 600})
    expect(acme.balance("cost"), available=950, debt=0)


def test_a_customer_who_moves_in_brings_this_periods_usage(store, clock):
    clock.set(utc("2030-01-20"))
    acme = customer(store)
    record(acme, 300, at=utc("2030-01-05"))
    assert acme.remaining("cost") == 700
    clock.set(FEBRUARY)
    record(acme, 650, at=utc("2030-01-06"))
    assert acme.remaining("cost") == 1_000


@pytest.mark.parametrize("order", [list, reversed])
def test_usage_from_before_the_budget_was_made_is_paid_by_todays_lots(store, clock, order):
    acme, made_at = store.create_budget("acme"), clock()
    clock.set(FEBRUARY)
    acme.set_limits({"cost": Allowance(1_000, "month")})
    for amount, at in order([(40, utc("2029-12-31")), (300, made_at)]):
        record(acme, amount, at)
    assert acme.remaining("cost") == 960


def test_an_allowance_that_is_added_pays_for_earlier_usage_in_its_period(store, clock):
    acme = store.create_budget("acme", limits={"cost": Allowance(0)})
    clock.set(utc("2030-01-20"))
    acme.set_limits({"cost": Allowance(1_000, "month")})
    clock.set(FEBRUARY)
    record(acme, 300, at=utc("2030-01-05"))
    assert acme.remaining("cost") == 1_000


def test_usage_from_when_there_was_no_allowance_draws_nothing(store, clock):
    acme = store.create_budget("acme")
    clock.set(FEBRUARY)
    acme.set_limits({"cost": Allowance(1_000, "month")})
    record(acme, 300)
    assert acme.remaining("cost") == 1_000
    clock.set(MARCH)
    acme.set_limits({"cost": Allowance(None, "month")})
    record(acme, 1_200, at=FEBRUARY)
    assert (acme.balance("cost").debt, invoices(acme)) == (0, [(2, 1_000, 0)])


def test_bad_input_writes_nothing(store, clock):
    acme = customer(store)
    record(acme, 1, at=clock() + timedelta(seconds=30))  # another machine's clock, a little ahead
    before = store.events()
    with raises(InvalidInputError, "in the future"):
        record(acme, 1)
    with raises(InvalidInputError, "at"):
        record(acme, 1, at=clock().replace(tzinfo=None))
    with raises(InvalidInputError, "request_id"):
        acme.record({"cost": 1}, request_id=None)
    with raises(InvalidInputError, "costs"):
        acme.record({"costs": 1}, request_id="a")
    with raises(BudgetOverflowError):
        record(acme, MAX, at=None)
    assert store.events() == before


def test_a_pruned_time_is_refused(store, clock):
    acme = customer(store)
    clock.set(LAST_OF_JANUARY)
    use(acme, 1)
    clock.set(MARCH)
    store.prune(FEBRUARY)
    with raises(HistoryPrunedError):
        record(acme, 1, at=utc("2030-01-30"))
    record(acme, 7, at=FEBRUARY)
    assert invoices(acme) == [(1, 1, 0), (2, 7, 0)]


def test_what_a_late_refund_gave_back_pays_for_the_corrected_usage(store, clock):
    acme = customer(store)
    hold_id = use(acme, 1_000)
    clock.set(FEBRUARY)
    refund(store, hold_id, 0)
    record(acme, 900)
    assert acme.remaining("cost") == 1_000


@pytest.mark.parametrize(("now", "left"), [("2030-01-25", 0), ("2030-03-01", 1_000)])
def test_a_refund_to_a_pack_that_was_used_up_and_has_expired_pays_too(store, clock, now, left):
    acme = customer(store)
    used_at, expires = utc("2030-01-10"), utc("2030-01-20")
    acme.credit("cost", 100, request_id="pack", expires=expires)
    clock.set(used_at)
    hold_id = use(acme, 100 + 1_000)
    clock.set(utc("2030-01-25"))
    refund(store, hold_id, 0)
    clock.set(utc(now))
    record(acme, 8, at=expires)  # too late for the pack, so January's allowance pays
    record(acme, 100 + 1_000, at=used_at)
    assert acme.balance("cost").net == left - 8


def test_the_largest_postpaid_cap_leaves_room_in_idle_periods_and_for_packs(store, clock):
    acme = customer(store, postpaid=MAX)
    clock.set(utc("2030-06-02"))
    record(acme, 1_500, at=MARCH)
    acme.credit("cost", 100, request_id="pack")
    expect(acme.history("cost")[0], consumed=1_500, postpaid=500)
    assert acme.balance("cost").available == 1_100


def test_a_records_event_does_not_grow_with_the_periods_reopened_before_it(store, clock):
    acme = store.create_budget("acme", limits={"cost": Allowance(10, "day")})
    clock.set(MARCH)
    days = [FEBRUARY - timedelta(days=n) for n in range(1, 30)]
    for at in (*days, *days):
        record(acme, 5, at)
    sizes = [len(repr(event.details)) for event in store.events(kind="balance")[-58:]]
    assert max(sizes) < 1.2 * sizes[0]
    assert [each.consumed for each in acme.history("cost")] == [10] * 29
    assert acme.remaining("cost") == 10
