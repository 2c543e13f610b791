"""Balances at the instant of an expiry, at their last unit, and with several debts or claims."""

from datetime import timedelta

import pytest

from budgetstore import Allowance, BudgetExceededError
from budgetstore.rules.credits import journal
from budgetstore.testing import Clock
from tests.contract.helpers import DAY, expect, raises, utc
from tests.contract.wallets import FEBRUARY, MARCH, lots, overrun, refund, use

pytestmark = pytest.mark.budgetstore_db("sqlite")  # the sums are the rules' own, on any database
LAST_MINUTE = FEBRUARY - timedelta(minutes=1)


@pytest.fixture
def clock():
    return Clock(utc("2030-01-15"))


@pytest.fixture
def wallet(store):
    return store.create_budget("acme", limits={"cost": Allowance(0)})


def with_allowance(store, amount, per):
    return store.create_budget("member", limits={"cost": Allowance(amount, per=per)})


def test_a_single_unit_is_drawn_refunded_and_owed_like_any_amount(store, wallet):
    for name, amount in [("a", 10), ("b", 1), ("c", 1)]:
        wallet.credit("cost", amount, request_id=name)
    hold_id = use(wallet, 11)
    assert lots(wallet) == [("c", 1)]
    refund(store, hold_id, 10)
    use(wallet, 2)
    overrun(wallet, 0, 1)
    expect(wallet.balance("cost"), debt=1, lots=())
    wallet.credit("cost", 5, request_id="d")
    expect(wallet.balance("cost"), debt=0, available=4)


def test_an_overage_within_the_first_lot_leaves_other_holds_their_room(wallet):
    wallet.credit("cost", 100, request_id="pack")
    wallet.spend({"cost": 80})
    overrun(wallet, 10, 30)
    expect(wallet.balance("cost"), reserved=80, debt=10)


def test_an_overage_of_one_unit_is_debt_if_another_hold_has_the_rest(store):
    acme = store.create_budget("acme", limits={"cost": Allowance(100)})
    acme.spend({"cost": 40})
    overrun(acme, 60, 61)
    assert (lots(acme), acme.balance("cost").debt) == ([(None, 40)], 1)


def test_a_refund_returns_to_the_lots_that_paid_each_debt_last_first(store, wallet, monkeypatch):
    monkeypatch.setattr(journal, "_FIRST_READ", 1)
    first = overrun(wallet, 0, 10)
    refund(store, first, 6)
    second = overrun(wallet, 0, 10)
    refund(store, second, 7)
    third = overrun(wallet, 0, 5)
    expect(wallet.balance("cost"), debt=18)
    for name, amount in [("a", 7), ("b", 2), ("c", 2), ("d", 5)]:
        wallet.credit("cost", amount, request_id=name)
    expect(wallet.balance("cost"), debt=2)
    wallet.credit("cost", 2, request_id="e")
    refund(store, second, 2)
    assert lots(wallet) == [("b", 1), ("c", 2), ("d", 2)]
    refund(store, third, 0)
    refund(store, second, 0)
    assert lots(wallet) == [("a", 1), ("b", 2), ("c", 2), ("d", 5), ("e", 2)]


def test_a_refund_of_debt_that_was_partly_paid_returns_only_what_was_paid(store, wallet):
    mine, _ = overrun(wallet, 0, 10), overrun(wallet, 0, 10)
    wallet.credit("cost", 4, request_id="a")
    refund(store, mine, 0)
    expect(wallet.balance("cost"), debt=6, available=0)


def test_one_payment_clears_several_debts_oldest_first_and_no_more(store, wallet):
    holds = []
    for _ in range(3):
        holds.append(overrun(wallet, 0, 10))
        refund(store, holds[-1], 5)
    wallet.credit("cost", 11, request_id="a")
    expect(wallet.balance("cost"), debt=4, available=0)


def test_a_refund_at_the_instant_of_expiry_stays_lapsed(store, wallet, clock):
    for name in ("spent", "part"):
        wallet.credit("cost", 10, request_id=name, expires=FEBRUARY)
    hold_id = use(wallet, 15)
    clock.set(LAST_MINUTE)
    hold = wallet.spend({"cost": 5})
    clock.set(FEBRUARY)
    refund(store, hold_id, 0)
    hold.commit({"cost": 20}, overage="charge")
    expect(wallet.balance("cost"), debt=15, lots=())


def test_a_hold_admitted_as_a_lot_expires_has_no_claim_on_it(wallet, clock):
    wallet.credit("cost", 100, request_id="trial", expires=FEBRUARY)
    wallet.credit("cost", 20, request_id="small")
    wallet.credit("cost", 80, request_id="pack")
    clock.set(LAST_MINUTE)
    wallet.spend({"cost": 40})
    clock.set(FEBRUARY)
    wallet.spend({"cost": 30}).commit_all()
    assert lots(wallet) == [("pack", 70)]


def test_each_hold_that_was_open_at_an_expiry_draws_on_what_lapsed(wallet, clock):
    wallet.credit("cost", 25, request_id="trial", expires=FEBRUARY)
    wallet.credit("cost", 100, request_id="pack")
    clock.set(LAST_MINUTE)
    holds = [wallet.spend({"cost": amount}) for amount in (10, 1, 10, 1)]
    clock.set(FEBRUARY)
    holds[3].grow({"cost": 29})
    for hold in holds[:3]:
        hold.commit_all()
        assert lots(wallet) == [("pack", 100)]
    holds[3].commit_all()
    assert lots(wallet) == [("pack", 74)]


@pytest.mark.parametrize(("held", "others", "from_pack"), [(1, 0, 0), (30, 20, 15)])
def test_an_overage_takes_what_lapsed_except_what_other_holds_need(
    wallet, clock, held, others, from_pack
):
    wallet.credit("cost", 100, request_id="trial", expires=FEBRUARY)
    wallet.credit("cost", 500, request_id="pack")
    clock.set(LAST_MINUTE)
    hold, _ = wallet.spend({"cost": held}), wallet.spend({"cost": others})
    clock.set(FEBRUARY)
    hold.commit({"cost": 95}, overage="charge")
    assert lots(wallet) == [("pack", 500 - from_pack)]


def test_what_lapsed_is_kept_for_an_open_hold_and_pays_it_first(wallet, clock):
    wallet.credit("cost", 40, request_id="trial", expires=FEBRUARY)
    wallet.credit("cost", 500, request_id="promotion", priority=1)
    clock.set(LAST_MINUTE)
    hold = wallet.spend({"cost": 100})
    clock.set(FEBRUARY)
    wallet.record({"cost": 3}, request_id="late", at=LAST_MINUTE)
    assert lots(wallet) == [("promotion", 497)]
    hold.commit({"cost": 50})
    assert lots(wallet) == [("promotion", 487)]


def test_a_late_figure_has_no_claim_on_what_lapsed(store, wallet, clock):
    wallet.credit("cost", 100, request_id="trial", expires=FEBRUARY)
    wallet.credit("cost", 100, request_id="pack")
    clock.set(LAST_MINUTE)
    late, _ = wallet.reserve({"cost": 10}, ttl=0), wallet.spend({"cost": 40})
    store.reap_expired()
    clock.set(FEBRUARY)
    late.commit({"cost": 10})
    assert lots(wallet) == [("pack", 90)]


def test_an_open_hold_is_paid_by_each_lot_that_lapsed_in_turn(wallet, clock):
    for amount in (1, 2, 4):
        wallet.credit("cost", amount, request_id=f"{amount}", expires=clock() + timedelta(amount))
    hold = wallet.spend({"cost": 7}, ttl=9 * DAY)
    clock.advance(5 * DAY)
    wallet.credit("cost", 100, request_id="pack")
    hold.commit_all()
    assert lots(wallet) == [("pack", 100)]


def test_a_revoked_lot_that_had_expired_voids_nothing_and_pays_nothing(store, wallet, clock):
    wallet.credit("cost", 100, request_id="trial", expires=FEBRUARY)
    clock.set(LAST_MINUTE)
    hold = wallet.spend({"cost": 40})
    clock.set(FEBRUARY)
    wallet.revoke("trial")
    assert [event.details["amount"] for event in store.events(kind="revoke")] == [0]
    hold.commit_all()
    expect(wallet.balance("cost"), debt=40)


def test_a_refund_does_not_raise_a_lowered_allowance(store):
    member = with_allowance(store, 100, "month")
    hold_id = use(member, 60)
    for allowed, charge, left in [(50, 40, 10), (0, 0, 0)]:
        member.set_limits({"cost": Allowance(allowed, per="month")})
        refund(store, hold_id, charge)
        assert member.remaining("cost") == left


def test_a_periodic_allowance_of_zero_grants_nothing(store, clock):
    member = store.create_budget("member", limits={"cost": Allowance(0, "month", rollover=50)})
    clock.set(utc("2030-06-01"))
    with raises(BudgetExceededError, limit=0):
        use(member, 1)
    assert member.statement("cost").lines == ()


def test_an_allowance_whose_anchor_and_priority_change_follows_both(store, clock):
    member = with_allowance(store, 100, "month")
    member.credit("cost", 50, request_id="pack", priority=50)
    member.set_limits({"cost": Allowance(100, "month", anchor=utc("2030-01-20"), priority=1)})
    use(member, 60)
    assert lots(member) == [(None, 40), ("pack", 50)]
    clock.set(utc("2030-01-20"))
    assert member.remaining("cost") == 150


def test_a_changed_allowance_keeps_the_period_that_began_with_it(store, clock):
    member = with_allowance(store, 100, timedelta(days=10))
    use(member, 100)
    clock.advance(4 * DAY)
    member.set_limits({"cost": Allowance(200, per=timedelta(days=10))})
    clock.advance(6 * DAY)
    assert member.remaining("cost") == 200


@pytest.mark.parametrize("actual", [10, 3])
def test_an_open_hold_keeps_no_idle_period_from_paying_debt(store, clock, actual):
    member = with_allowance(store, 10, "hour")
    hold = member.spend({"cost": 10}, ttl=99 * DAY)
    overrun(member, 0, 5_000)
    clock.advance(9 * DAY)
    hold.commit({"cost": actual})
    expect(member.balance("cost"), debt=5_000 + actual - 10 * (1 + 9 * 24))
    assert len(store.events()) < 20


def test_each_resource_has_its_own_record_of_debt_paid(store):
    budget = store.create_budget("b", limits={"cost": Allowance(0), "tokens": Allowance(0)})
    hold = budget.reserve({"cost": 0, "tokens": 0})
    hold.commit({"cost": 5, "tokens": 7}, overage="charge")
    for resource in ("cost", "tokens"):
        budget.credit(resource, 10, request_id=resource)
    store.correct(hold.id, {"cost": 0, "tokens": 0}, event_id="refund", reason="asked")
    assert (budget.remaining("cost"), budget.remaining("tokens")) == (10, 10)


def test_a_hold_of_one_unit_whose_lot_was_revoked_becomes_debt(wallet):
    wallet.credit("cost", 1, request_id="pack")
    hold = wallet.spend({"cost": 1, "tokens": 5})
    wallet.revoke("pack")
    hold.commit_all()
    expect(wallet.balance("cost"), debt=1)


def test_debt_is_paid_by_a_credit_that_came_and_went_unseen(store, wallet, clock):
    overrun(wallet, 0, 5)
    wallet.credit("cost", 5, request_id="february", starts=FEBRUARY, expires=MARCH)
    clock.set(MARCH)
    second = overrun(wallet, 0, 7)
    expect(wallet.balance("cost"), debt=7)
    wallet.credit("cost", 7, request_id="pack")
    refund(store, second, 0)
    assert lots(wallet) == [("pack", 7)]


def test_an_open_hold_is_paid_by_an_allowance_that_was_removed(store, clock):
    member = store.create_budget("member", limits={"cost": [Allowance(0), Allowance(100, "month")]})
    clock.set(LAST_MINUTE)
    hold = member.spend({"cost": 40})
    member.set_limits({"cost": Allowance(None, "month")})
    clock.set(FEBRUARY)
    hold.commit_all()
    expect(member.balance("cost"), debt=0, available=0)
