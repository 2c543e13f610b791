"""Taking back part of a pack, and chargebacks that make debt."""

import pytest

from budgetstore import Allowance, ConflictError, InvalidInputError, Limit, Revoke
from budgetstore.testing import Clock
from tests.contract.helpers import DAY, expect, raises, utc
from tests.contract.wallets import FEBRUARY, MARCH, lots, refund, use


@pytest.fixture
def clock():
    return Clock(utc("2030-01-15"))


@pytest.fixture
def wallet(store):
    wallet = store.create_budget("acme", limits={"cost": Allowance(0)})
    wallet.credit("cost", 100, request_id="pack", expires=MARCH, price=999)
    return wallet


def test_a_chargeback_makes_what_was_spent_debt(wallet):
    use(wallet, 80)
    wallet.revoke("pack", debt=True)
    expect(wallet.balance("cost"), available=0, debt=80)
    assert wallet.revoke("pack", debt=True).replayed and wallet.revoke("pack").replayed
    wallet.credit("cost", 100, request_id="another")
    assert lots(wallet) == [("another", 20)]


def test_the_amount_is_a_running_total_so_repeats_and_late_arrivals_change_nothing(store, wallet):
    results = store.apply(Revoke(wallet, "pack", n) for n in (10, 10, 30, 20, 31, 32, 33, 33))
    assert [each.replayed for each in results] == [0, 1, 0, 1, 0, 0, 0, 1]
    assert lots(wallet) == [("pack", 67)]
    assert not wallet.revoke("pack").replayed
    assert lots(wallet) == []


def test_what_is_unspent_goes_first(wallet):
    use(wallet, 80)
    wallet.revoke("pack", 15, debt=True)
    expect(wallet.balance("cost"), available=5, debt=0)
    wallet.revoke("pack", 50, debt=True)
    expect(wallet.balance("cost"), available=0, debt=30)


def test_a_dispute_after_a_refund_claims_what_that_forgave(wallet):
    use(wallet, 80)
    wallet.revoke("pack")
    assert wallet.balance("cost").debt == 0
    wallet.revoke("pack", debt=True)
    assert wallet.balance("cost").debt == 80


def test_a_dispute_of_what_was_already_taken_back_takes_no_more(store, wallet):
    hold_id = use(wallet, 80)
    wallet.revoke("pack", 15)
    wallet.revoke("pack", 15, debt=True)
    expect(wallet.balance("cost"), available=5, debt=0)
    wallet.revoke("pack", 50)  # takes 5, and forgives 30
    refund(store, hold_id, 10)  # makes up the 30, and gives back 40
    wallet.revoke("pack", 50, debt=True)
    expect(wallet.balance("cost"), available=40, debt=0)


@pytest.mark.parametrize(("size", "used", "earned"), [(300, 100, 500), (1, 1, 1_500)])
def test_a_revoke_repays_the_unspent_part_and_a_chargeback_the_rest(store, size, used, earned):
    ann = store.create_budget("ann", limits={"cost": Allowance(0)})
    ann.credit("cost", size, request_id="pack", price=1_500)
    use(ann, used)
    ann.revoke("pack")
    expect(store.credit_report("cost").total, paid=earned, earned=earned, deferred=0)
    ann.revoke("pack", debt=True)
    expect(store.credit_report("cost").total, paid=0, earned=0, deferred=0)


def test_a_chargeback_of_an_expired_pack_claims_only_what_was_spent(wallet, clock):
    clock.set(FEBRUARY)
    use(wallet, 30)
    clock.set(MARCH)
    wallet.revoke("pack", 70, debt=True)
    assert wallet.balance("cost").debt == 0
    wallet.revoke("pack", debt=True)
    assert wallet.revoke("pack", debt=True).replayed
    assert wallet.balance("cost").debt == 30


def test_a_chargeback_claims_no_refunded_call_and_reverses_all_revenue(store, wallet, clock):
    hold_id = use(wallet, 30)
    clock.set(MARCH)
    refund(store, hold_id, 25)
    refund(store, hold_id, 10)
    wallet.revoke("pack", 33, debt=True)
    wallet.revoke("pack", debt=True)
    assert wallet.balance("cost").debt == 10
    report = [*store.credit_report("cost")]
    assert sum(row.paid for row in report) == sum(row.earned for row in report) == 0


@pytest.mark.parametrize(
    ("amount", "debt", "balance"), [(20, False, 30), (None, True, -50), (50, False, 0)]
)
def test_a_refund_comes_back_less_what_the_revoke_forgave(store, wallet, amount, debt, balance):
    hold_id = use(wallet, 80)
    wallet.revoke("pack", amount, debt=debt)
    refund(store, hold_id, 50)
    expect(wallet.balance("cost"), available=max(0, balance), debt=max(0, -balance))


def test_a_running_call_draws_only_what_is_left(wallet):
    hold = wallet.spend({"cost": 90})
    wallet.set_limits({"cost": Allowance(0, priority=1)})  # sets the 90 aside
    wallet.revoke("pack", 40)
    hold.commit({"cost": 90})
    expect(wallet.balance("cost"), available=0, debt=30)


@pytest.mark.parametrize(("total", "debt"), [(30, 0), (45, 5)])
def test_a_running_call_keeps_what_part_revokes_leave_of_an_expired_pack(
    wallet, clock, total, debt
):
    hold = wallet.spend({"cost": 60}, ttl=99 * DAY)
    clock.set(MARCH)
    for so_far in (10, total):
        wallet.revoke("pack", so_far)
    hold.commit({"cost": 60})
    expect(wallet.balance("cost"), available=0, debt=debt)


def test_bad_amounts(wallet):
    with raises(InvalidInputError, "more than the credit, which was 100"):
        wallet.revoke("pack", 101)
    wallet.set_limits({"rows": Limit(5)})
    wallet.top_up("rows", 5, request_id="more")
    with raises(InvalidInputError, "top-up"):
        wallet.revoke("more", 1)
    assert (lots(wallet), wallet.remaining("rows")) == ([("pack", 100)], 10)


def test_a_price_is_kept_and_is_part_of_the_request(wallet):
    assert wallet.balance("cost").lots[0].price == 999
    assert wallet.credit("cost", 100, request_id="pack", price=999).replayed
    with raises(ConflictError):
        wallet.credit("cost", 100, request_id="pack")
    with raises(InvalidInputError, "price"):
        wallet.credit("cost", 0, request_id="nothing", price=5)


def test_what_was_taken_back_of_an_expired_pack_pays_for_no_late_record(wallet, clock):
    clock.set(MARCH)
    wallet.revoke("pack", 30, debt=True)
    for request_id in "ab":
        wallet.record({"cost": 50}, request_id=request_id, at=FEBRUARY)
    expect(wallet.balance("cost"), available=0, debt=30)


def test_refunds_make_up_what_a_revoke_forgave_only_once(store, wallet):
    hold_id = use(wallet, 80)
    wallet.revoke("pack", 50)  # takes 20, and forgives 30
    for actual, available in ((60, 0), (40, 10), (0, 50)):
        store.correct(hold_id, {"cost": actual}, event_id=f"down-to-{actual}", reason="outage")
        expect(wallet.balance("cost"), available=available, debt=0)
    wallet.revoke("pack", 60)
    expect(wallet.balance("cost"), available=40, debt=0)
    assert wallet.statement("cost").closing == 40


def test_refunding_all_calls_clears_a_chargeback_that_followed_a_revoke(store, wallet):
    hold_id = use(wallet, 80)
    wallet.revoke("pack")
    store.correct(hold_id, {"cost": 70}, event_id="part", reason="outage")
    wallet.revoke("pack", debt=True)
    assert wallet.balance("cost").debt == 70
    store.correct(hold_id, {"cost": 0}, event_id="rest", reason="outage")
    expect(wallet.balance("cost"), available=0, debt=0)


def test_rewind_restores_what_a_part_revoke_left_of_a_credit(wallet, clock):
    today = clock()
    clock.set(MARCH)
    wallet.revoke("pack", 10)
    clock.set(today)
    wallet.rewind()
    expect(wallet.balance("cost"), available=90, debt=0)
