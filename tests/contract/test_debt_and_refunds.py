"""Balances: debt, refunds and revocations."""

from datetime import date, timedelta

import pytest

from budgetstore import (
    Allowance,
    BudgetExceededError,
    Limit,
)
from budgetstore.testing import Clock
from tests.contract.helpers import expect, raises, utc
from tests.contract.wallets import FEBRUARY, MONTHLY, invoices, lots, overrun, refund, use


@pytest.fixture
def clock():
    return Clock(utc("2030-01-15"))


@pytest.fixture
def wallet(store):
    return store.create_budget("acme", limits={"cost": Allowance(0)})


def test_an_overrun_is_debt_until_credit_pays_it(wallet):
    wallet.credit("cost", 100, request_id="first")
    overrun(wallet, 90, 130)
    expect(wallet.balance("cost"), available=0, debt=30, lots=())
    wallet.credit("cost", 50, request_id="second")
    expect(wallet.balance("cost"), available=20, debt=0)


def test_debt_leaves_other_holds_their_room(wallet):
    wallet.credit("cost", 100, request_id="pack")
    other = wallet.spend({"cost": 50})
    overrun(wallet, 50, 80)
    expect(wallet.balance("cost"), available=0, reserved=50, debt=30)
    other.commit({"cost": 10})
    expect(wallet.balance("cost"), available=10, debt=0)


@pytest.mark.parametrize(
    ("days", "debt", "left"), [(2, 9_700, 0), (99, 0, 0), (100, 0, 100), (120, 0, 100)]
)
def test_idle_periods_pay_debt(store, clock, days, debt, left):
    member = store.create_budget("member", limits={"cost": Allowance(100, per="day")})
    hold_id = overrun(member, 1, 10_000)
    clock.advance(timedelta(days=days))
    expect(member.balance("cost"), available=left, debt=debt)
    assert [day.consumed for day in member.history("cost")] == [100] * min(days, 100)
    refund(store, hold_id, 0)
    expect(member.balance("cost"), available=100, debt=0)


def test_a_pack_pays_no_debt_while_the_budget_has_no_allowance(store, clock):
    member = store.create_budget("member", limits={"cost": Allowance(0)})
    member.credit("cost", 50, request_id="pack", starts=FEBRUARY)
    overrun(member, 0, 30)
    member.set_limits({"cost": Allowance(None)})
    clock.set(FEBRUARY)
    assert (member.balance("cost").debt, lots(member)) == (30, [("pack", 50)])
    member.set_limits({"cost": Allowance(0)})
    assert (member.balance("cost").debt, lots(member)) == (0, [("pack", 20)])


def test_a_chargeback_voids_what_is_unspent(store, wallet):
    wallet.credit("cost", 100, request_id="pack")
    hold_id = use(wallet, 30)
    assert [wallet.revoke("pack").replayed for _ in range(2)] == [False, True]
    assert [event.details["amount"] for event in store.events(kind="revoke")] == [70]
    expect(wallet.balance("cost"), available=0, debt=0, lots=())
    expect(wallet.snapshot().resources["cost"], consumed=30, remaining=0)
    assert wallet.credit("cost", 100, request_id="pack").replayed
    refund(store, hold_id, 0)
    assert wallet.remaining("cost") == 0


def test_a_hold_whose_lot_was_revoked_becomes_debt(wallet):
    wallet.credit("cost", 100, request_id="pack")
    hold = wallet.spend({"cost": 60})
    wallet.revoke("pack")
    hold.commit({"cost": 40})
    expect(wallet.balance("cost"), available=0, debt=40)


@pytest.mark.parametrize("per", [None, "month"])
def test_revoking_a_top_up_keeps_what_was_spent_of_it(store, per):
    org = store.create_budget("org", limits={"cost": Limit(100, per=per)})
    org.top_up("cost", 50, request_id="boost")
    use(org, 120)
    assert [org.revoke("boost").replayed for _ in range(2)] == [False, True]
    expect(org.snapshot().resources["cost"], limit=120, remaining=0)


def test_a_revoked_top_up_does_not_come_back_with_another_anchor(store, clock):
    org = store.create_budget("org", limits={"cost": Limit(100, per="month")})
    org.top_up("cost", 50, request_id="boost")
    org.set_limits({"cost": Limit(100, per="month", anchor=date(2030, 1, 10))})
    org.revoke("boost")
    assert org.remaining("cost") == 100
    org.set_limits({"cost": Limit(100, per="month", anchor=None)})
    assert org.remaining("cost") == 100


def test_revoking_an_ended_top_up_leaves_the_next_window_alone(store, clock):
    org = store.create_budget("org", limits={"cost": Limit(100, per="month")})
    org.top_up("cost", 50, request_id="january")
    clock.set(FEBRUARY)
    org.top_up("cost", 20, request_id="february")
    org.revoke("january")
    assert org.remaining("cost") == 120


def test_a_refund_returns_to_the_last_lot_first_even_a_spent_one(store, wallet):
    for name in "abc":
        wallet.credit("cost", 10, request_id=name)
    hold_id = use(wallet, 25)
    refund(store, hold_id, 18)
    assert lots(wallet) == [("b", 2), ("c", 10)]
    refund(store, hold_id, 3)
    assert lots(wallet) == [("a", 7), ("b", 10), ("c", 10)]
    assert refund(store, hold_id, 3).replayed


def test_a_refund_to_a_lapsed_lot_stays_lapsed(store, clock):
    member = store.create_budget("member", limits={"cost": MONTHLY})
    member.credit("cost", 50, request_id="pack")
    hold_id = use(member, 120)
    clock.set(FEBRUARY)
    refund(store, hold_id, 0)
    assert lots(member) == [(None, 100), ("pack", 50)]
    assert member.history("cost") == []


def test_a_refund_cancels_its_own_debt_and_then_repays_whoever_paid_it(store, wallet):
    wallet.credit("cost", 100, request_id="first")
    mine, other = overrun(wallet, 100, 130), overrun(wallet, 0, 5)
    wallet.credit("cost", 20, request_id="second")
    refund(store, mine, 124)
    expect(wallet.balance("cost"), debt=9)
    refund(store, other, 0)
    refund(store, mine, 90)
    assert lots(wallet) == [("first", 10), ("second", 20)]


def test_a_refund_says_how_much_came_back_and_counts_in_its_calls_month(store, clock):
    member = store.create_budget("member", limits={"cost": Allowance(100, per="month")})
    member.credit("cost", 40, request_id="pack")
    hold_id = overrun(member, 140, 265)
    clock.set(FEBRUARY)  # pays 100 of the debt of 125
    refund(store, hold_id, 93)
    [event] = store.events(kind="correction")
    draws = [(-draw["amount"], draw["returned"]) for draw in event.details["draws"]]
    assert draws == [(25, 25), (100, 100), (40, 40), (7, 0)]
    assert (lots(member), invoices(member)) == ([(None, 100), ("pack", 40)], [(1, 93, 0)])


@pytest.mark.parametrize("was_debt", [False, True])
def test_a_refund_reaches_a_period_that_a_new_billing_day_began_at_its_call(store, clock, was_debt):
    member = store.create_budget("member", limits={"cost": Allowance(0, per="month")})
    upgrade = {"cost": Allowance(200, per="month")}
    if not was_debt:
        member.set_limits(upgrade)
    hold_id = overrun(member, 0, 30)
    member.set_limits(upgrade)
    clock.advance(timedelta(days=5))
    member.set_limits({"cost": Allowance(200, per="month", anchor=date(2030, 1, 15))})
    expect(member.balance("cost").lots[0], amount=200, remaining=170)
    refund(store, hold_id, 0)
    assert member.remaining("cost") == 200


def test_a_refund_to_a_removed_allowance_is_there_when_it_comes_back(store):
    member = store.create_budget("member", limits={"cost": MONTHLY})
    hold_id = use(member, 70)
    member.set_limits({"cost": [Allowance(None, per="month"), Allowance(9, per="year")]})
    refund(store, hold_id, 45)
    assert member.remaining("cost") == 9
    member.set_limits({"cost": MONTHLY})
    assert member.remaining("cost") == 9 + 55


def test_a_late_figure_gives_back_what_the_reaper_charged(store, wallet, clock):
    wallet.credit("cost", 100, request_id="pack")
    hold = wallet.spend({"cost": 100}, ttl=60)
    clock.advance(61)
    store.reap_expired()
    assert wallet.remaining("cost") == 0
    hold.commit({"cost": 30})
    assert lots(wallet) == [("pack", 70)]


def test_freeing_stock_leaves_the_balance_alone(store, wallet):
    wallet.credit("cost", 100, request_id="pack")
    hold_id = use(wallet, 60)
    wallet.free({"cost": 50}, request_id="deleted")
    assert wallet.remaining("cost") == 40
    refund(store, hold_id, 30)
    use(wallet, 5)
    assert lots(wallet) == [("pack", 65)]


def test_a_balance_in_debt_admits_nothing_against_what_others_have_reserved(wallet):
    wallet.credit("cost", 100, request_id="pack")
    wallet.spend({"cost": 50})
    overrun(wallet, 50, 80)
    with raises(BudgetExceededError, owed=30, reason="in_flight"):
        use(wallet, 1)


def test_revoking_a_top_up_takes_what_is_reserved_and_leaves_the_others(store):
    org = store.create_budget("org", limits={"cost": Limit(100, per="month")})
    org.top_up("cost", 50, request_id="boost")
    hold = org.spend({"cost": 150})
    org.revoke("boost")
    expect(org.snapshot().resources["cost"], limit=100)
    hold.release()
    for name in ("kept", "spent"):
        org.top_up("cost", 10, request_id=name)
    use(org, 120)
    org.revoke("spent")
    expect(org.snapshot().resources["cost"], limit=120)
    assert [event.details["amount"] for event in store.events(kind="revoke")] == [50, 0]


def test_revoking_a_top_up_leaves_alone_a_window_that_it_was_not_carried_to(store):
    daily, monthly = Limit(100, per="day"), Limit(1_000, per="month")
    org = store.create_budget("org", limits={"cost": [daily, monthly], "tokens": daily})
    org.top_up("cost", 50, request_id="today", per="day")
    org.top_up("cost", 70, request_id="this month", per="month")
    org.top_up("tokens", 5, request_id="tokens")
    org.set_limits({"tokens": [Limit(None, per="day"), monthly]})
    org.revoke("today")
    assert [each.limit for each in org.snapshot().resources["cost"].windows] == [100, 1_070]


def test_a_top_up_is_revoked_where_it_was_carried_after_its_own_window_has_ended(store, clock):
    org = store.create_budget("org", limits={"cost": Limit(0, per="day")})
    org.top_up("cost", 50, request_id="boost")
    org.set_limits({"cost": [Limit(None, per="day"), Limit(100, per="month")]})
    clock.advance(timedelta(days=1))
    assert org.remaining("cost") == 150
    org.revoke("boost")
    assert org.remaining("cost") == 100


def test_a_top_up_is_revoked_however_many_windows_it_was_carried_through(store, clock):
    org = store.create_budget("org", limits={"cost": Limit(10, per="day")})
    org.top_up("cost", 50, request_id="boost")
    org.set_limits({"cost": [Limit(None, per="day"), Limit(100, per="month")]})
    clock.advance(timedelta(days=2))
    org.set_limits({"cost": [Limit(10, per="day"), Limit(None, per="month")]})
    assert org.remaining("cost") == 60
    org.revoke("boost")
    assert org.remaining("cost") == 10


def test_revoking_a_top_up_leaves_alone_another_that_was_carried_over_its_window(store, clock):
    org = store.create_budget("org", limits={"cost": Limit(10, per="day")})
    org.top_up("cost", 50, request_id="yesterday")
    clock.advance(timedelta(days=1))
    org.top_up("cost", 70, request_id="today")
    org.set_limits({"cost": [Limit(None, per="day"), Limit(100, per="year")]})
    org.revoke("yesterday")
    assert org.remaining("cost") == 170
    org.revoke("today")
    assert org.remaining("cost") == 100


def test_revoking_a_top_up_leaves_alone_another_that_was_carried_beside_it(store):
    org = store.create_budget("org", limits={"cost": [Limit(10, "day"), Limit(100, "month")]})
    org.top_up("cost", 50, request_id="today", per="day")
    org.top_up("cost", 70, request_id="this month", per="month")
    org.set_limits({"cost": [Limit(None, per="month"), Limit(1_000, per="year")]})
    org.revoke("today")
    assert [each.limit for each in org.snapshot().resources["cost"].windows] == [10, 1_070]


def test_a_refund_of_debt_that_last_months_allowance_paid_stays_lapsed(store, clock):
    acme = store.create_budget("acme", limits={"cost": Allowance(100, per="month")})
    acme.spend({"cost": 100}, ttl=timedelta(days=99))
    clock.set(FEBRUARY)
    use(acme, 100)
    in_debt = overrun(acme, 0, 30)
    acme.set_limits({"cost": Allowance(90, per="month")})
    assert acme.balance("cost").debt == 0
    refund(store, in_debt, 0)
    assert lots(acme) == []


def test_a_refund_goes_back_in_the_order_of_payment_when_a_lot_paid_twice(store, wallet):
    wallet.credit("cost", 10, request_id="large", priority=20)
    hold = wallet.spend({"cost": 4})
    wallet.set_limits({"cost": Allowance(0, priority=50)})  # sets 4 of "large" aside
    wallet.credit("cost", 3, request_id="small", priority=10)
    hold.commit({"cost": 9}, overage="charge")  # 4 from "large", 3 from "small", 2 from "large"
    refund(store, hold.id, 7)
    assert lots(wallet) == [("large", 6)]
