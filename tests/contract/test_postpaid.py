"""Postpaid: use beyond all credit, up to a cap for each period, to be billed afterwards."""

from datetime import date, timedelta

import pytest

from budgetstore import Allowance, BudgetExceededError, InvalidInputError
from budgetstore.testing import Clock
from tests.contract.helpers import expect, raises, utc
from tests.contract.wallets import FEBRUARY, MARCH, invoices, lots, overrun, refund, use


@pytest.fixture
def clock():
    return Clock(utc("2030-01-15"))


@pytest.fixture
def acme(store):
    return store.create_budget("acme", limits={"cost": Allowance(1_000, "month", postpaid=500)})


def test_postpaid_comes_after_every_lot_and_resets_with_the_period(acme, clock):
    acme.credit("cost", 200, request_id="pack", priority=2**63 - 1)
    expect(acme.balance("cost"), available=1_200, postpaid=0)
    assert acme.remaining("cost") == 1_700
    use(acme, 1_450)
    expect(acme.balance("cost"), available=0, postpaid=250, debt=0, lots=())
    assert acme.remaining("cost") == 250
    clock.set(FEBRUARY)
    expect(acme.balance("cost"), available=1_000, postpaid=0)
    assert acme.remaining("cost") == 1_500
    [january] = acme.history("cost")
    expect(january, kind="allowance", limit=1_000, consumed=1_450, postpaid=250)


def test_the_cap_counts_open_holds(acme):
    use(acme, 1_100)
    hold = acme.spend({"cost": 300})
    with raises(BudgetExceededError, remaining=100, reason="in_flight", retry_at=FEBRUARY):
        use(acme, 101)
    hold.commit({"cost": 50})
    use(acme, 350)
    with raises(BudgetExceededError, remaining=0, reason="exhausted"):
        use(acme, 1)
    assert acme.balance("cost").postpaid == 500


def test_no_later_pack_or_allowance_repays_it(acme):
    use(acme, 1_200)
    acme.credit("cost", 100, request_id="pack")
    acme.set_limits({"cost": Allowance(1_050, "month")})
    expect(acme.balance("cost"), available=150, postpaid=200)
    use(acme, 160)
    expect(acme.balance("cost"), available=0, postpaid=210)


def test_an_overage_past_the_cap_is_debt_which_the_next_room_does_not_pay(acme, clock):
    overrun(acme, 1_400, 2_800)
    expect(acme.balance("cost"), postpaid=500, debt=1_300)
    clock.set(FEBRUARY)
    expect(acme.balance("cost"), available=0, postpaid=0, debt=300)
    assert acme.remaining("cost") == 200
    clock.set(utc("2031-01-01"))
    assert invoices(acme) == [(1, 1_500, 500), (2, 1_000, 0), (3, 300, 0)]


@pytest.mark.parametrize("months", [4, 5, 7])
def test_idle_months_pay_debt_each_with_its_allowance_and_bill_nothing(acme, clock, months):
    overrun(acme, 1_500, 1_500 + months * 1_000 + 70)
    clock.set(utc("2031-01-01"))
    whole = [(month, 1_000, 0) for month in range(2, 2 + months)]
    assert invoices(acme) == [(1, 1_500, 500), *whole, (2 + months, 70, 0)]
    lines = acme.statement("cost", since=FEBRUARY).lines
    assert [line.amount for line in lines if line.kind == "granted"] == [1_000] * 12


def test_a_reset_pays_no_debt_from_the_pack_or_the_room_that_a_call_holds(store, clock):
    ann = store.create_budget("ann", limits={"cost": Allowance(0, "month", postpaid=50)})
    ann.credit("cost", 80, request_id="pack")
    hold = ann.spend({"cost": 130}, ttl=timedelta(days=99))
    overrun(ann, 0, 30)
    clock.set(FEBRUARY)
    assert (ann.balance("cost").debt, lots(ann)) == (30, [("pack", 80)])
    hold.commit({"cost": 100})
    assert (ann.balance("cost").debt, invoices(ann)) == (30, [(1, 100, 20)])


def test_a_refund_of_any_call_in_the_period_cancels_postpaid_use_first(store, acme):
    early, late = use(acme, 1_000), use(acme, 200)
    refund(store, early, 850)
    expect(acme.balance("cost"), available=0, postpaid=50)
    refund(store, late, 0)
    expect(acme.balance("cost"), available=150, postpaid=0)
    refund(store, early, 0)
    expect(acme.balance("cost"), available=1_000, postpaid=0)


def test_lots_whose_refunds_cancelled_postpaid_use_get_their_credit_back_last_first(store, acme):
    acme.credit("cost", 200, request_id="pack")
    included, packed, billed = use(acme, 1_000), use(acme, 200), use(acme, 300)
    refund(store, included, 900)
    refund(store, packed, 140)
    refund(store, billed, 300 - 140 - 45)
    assert (lots(acme), acme.balance("cost").postpaid) == ([("pack", 45)], 0)
    refund(store, billed, 115 - 15 - 70)
    assert lots(acme) == [(None, 70), ("pack", 60)]


def test_a_refund_after_the_period_lowers_its_invoice_and_no_other(store, acme, clock):
    early, late = use(acme, 1_000), use(acme, 200)
    clock.set(FEBRUARY)
    use(acme, 1_030)
    clock.set(MARCH)
    refund(store, late, 150)
    refund(store, early, 900)
    assert invoices(acme) == [(1, 1_050, 50), (2, 1_030, 30)]
    expect(acme.balance("cost"), available=1_000, postpaid=0)


def test_a_call_that_runs_over_the_reset_is_billed_to_its_own_period(acme, clock):
    acme.credit("cost", 100, request_id="pack")
    use(acme, 900)
    hold = acme.spend({"cost": 600})
    clock.set(FEBRUARY)
    assert acme.remaining("cost") == 1_500
    hold.commit({"cost": 250})
    expect(acme.balance("cost"), available=1_000, postpaid=0)
    assert invoices(acme) == [(1, 1_150, 50)]


def test_an_ended_period_shows_its_postpaid_use_while_one_of_its_calls_is_running(store, clock):
    ann = store.create_budget("ann", limits={"cost": Allowance(100, per="month", postpaid=60)})
    use(ann, 130)
    ann.spend({"cost": 10}, ttl=timedelta(days=99))
    clock.set(FEBRUARY)
    assert invoices(ann) == [(1, 130, 30)]


def test_a_running_call_that_needs_less_frees_the_room_before_the_pack(acme, clock):
    acme.credit("cost", 100, request_id="pack")
    use(acme, 1_000)
    first, second = acme.spend({"cost": 200}), acme.spend({"cost": 100})
    clock.set(FEBRUARY)
    first.release()
    second.commit({"cost": 100})
    assert (lots(acme), invoices(acme)) == ([(None, 1_000)], [(1, 1_100, 0)])


def test_alerts_ignore_the_room(store):
    terms = Allowance(100, "month", alert_below=(10,), postpaid=500)
    use(store.create_budget("ann", limits={"cost": terms}), 95)
    assert [event.details["balance"] for event in store.events(kind="threshold")] == [5]


def test_use_is_still_billed_after_postpaid_is_switched_off(acme, clock):
    use(acme, 1_200)
    acme.set_limits({"cost": Allowance(1_000, "month", postpaid=0)})
    assert (acme.remaining("cost"), acme.balance("cost").postpaid) == (0, 200)
    acme.set_limits({"cost": Allowance(1_000, "month", postpaid=250)})
    assert acme.remaining("cost") == 50
    acme.set_limits({"cost": Allowance(None, "month")})
    clock.set(FEBRUARY)
    assert invoices(acme) == [(1, 1_200, 200)]


def test_a_new_billing_day_bills_each_unit_once(acme, clock):
    use(acme, 1_100)
    clock.set(FEBRUARY)
    use(acme, 1_030)
    acme.set_limits({"cost": Allowance(1_000, "month", anchor=date(2030, 1, 10))})
    assert acme.remaining("cost") == 370  # the cap counts both
    clock.set(utc("2030-02-10"))
    assert acme.remaining("cost") == 1_500
    clock.set(MARCH)
    assert sum(period.postpaid for period in acme.history("cost")) == 130


def test_a_new_billing_day_bills_what_was_used_before_postpaid_was_switched_off(acme, clock):
    use(acme, 1_200)
    acme.set_limits({"cost": Allowance(1_000, "month", postpaid=0)})
    clock.set(utc("2030-01-25"))
    acme.set_limits({"cost": Allowance(1_000, "month", anchor=date(2030, 1, 20))})
    assert (acme.balance("cost").postpaid, invoices(acme)) == (0, [(1, 1_200, 200)])


def test_the_cap_starts_again_at_the_allowances_own_midnight(store, clock):
    terms = Allowance(100, "month", tz="Asia/Tokyo", postpaid=50)
    ann = store.create_budget("ann", limits={"cost": terms})
    use(ann, 130)
    clock.set(utc("2030-01-31T15:00"))
    assert (ann.remaining("cost"), ann.history("cost")[0].postpaid) == (150, 30)


def test_a_room_added_later_keeps_step_with_a_fixed_length(store, clock):
    ann = store.create_budget("ann", limits={"cost": Allowance(10, timedelta(days=10))})
    clock.advance(timedelta(days=3))
    ann.set_limits({"cost": Allowance(10, timedelta(days=10), postpaid=5)})
    use(ann, 14)
    clock.advance(timedelta(days=7))
    assert (ann.remaining("cost"), invoices(ann)) == (15, [(1, 14, 4)])


def test_an_override_follows_its_plans_postpaid(store):
    store.define_plan("metered", {"cost": Allowance(0, "month", postpaid=50)})
    ann = store.create_budget("ann", plan="metered", limits={"cost": Allowance(10, "month")})
    assert ann.remaining("cost") == 60


@pytest.mark.parametrize("options", [{"postpaid": 5}, {"per": "day", "postpaid": -1}])
def test_postpaid_needs_a_period_and_an_amount(options):
    with raises(InvalidInputError, "postpaid"):
        Allowance(10, **options)


def test_late_usage_is_billed_to_a_month_that_a_new_zone_ended(store, clock):
    clock.set(utc("2030-01-15"))
    member = store.create_budget("member", limits={"cost": Allowance(100, "month", postpaid=40)})
    use(member, 100)
    clock.set(utc("2030-01-31T23:00"))
    store.create_budget("member", tz="Asia/Tokyo", if_exists="update")
    member.record({"cost": 30}, request_id="late", at=utc("2030-01-20"))
    assert invoices(member) == [(1, 130, 30)]
