"""Balances: allowances, lots and low-balance alerts."""

from datetime import timedelta

import pytest

from budgetstore import (
    Allowance,
    BudgetExceededError,
    BudgetOverflowError,
    Commit,
    ConflictError,
    Consume,
    Correct,
    Credit,
    Grant,
    InvalidInputError,
    Limit,
    NotFoundError,
    Revoke,
)
from budgetstore.rules.budgets import credits
from budgetstore.testing import Clock
from tests.contract.helpers import MAX, expect, nothing_written, raises, utc
from tests.contract.wallets import FEBRUARY, MARCH, MONTHLY, invoices, lots, overrun, refund, use


@pytest.fixture
def clock():
    return Clock(utc("2030-01-15"))


@pytest.fixture
def wallet(store):
    return store.create_budget("acme", limits={"cost": Allowance(0, alert_below=(20,))})


@pytest.fixture
def member(store):
    return store.create_budget("member", limits={"cost": MONTHLY})


def test_the_lot_that_expires_first_is_used_first(wallet, clock):
    wallet.credit("cost", 100, request_id="march", expires=MARCH)
    wallet.credit("cost", 100, request_id="february", expires=FEBRUARY)
    wallet.reserve({"cost": 160}).release()
    use(wallet, 60)
    assert lots(wallet) == [("february", 40), ("march", 100)]
    clock.set(FEBRUARY)
    assert wallet.remaining("cost") == 100
    use(wallet, 100)


def test_priority_comes_before_expiry_and_age_after_it(wallet):
    for name in ("older", "newer"):
        wallet.credit("cost", 10, request_id=name)
    wallet.credit("cost", 10, request_id="expiring", expires=MARCH)
    wallet.credit("cost", 10, request_id="first", priority=1)
    assert [name for name, _ in lots(wallet)] == ["first", "expiring", "older", "newer"]
    use(wallet, 25)
    assert lots(wallet) == [("older", 5), ("newer", 10)]


def test_a_credit_is_older_than_the_period_that_began_before_it_started(member, clock):
    member.credit("cost", 10, request_id="older", starts=utc("2030-02-02"), expires=MARCH)
    clock.set(utc("2030-02-03"))
    member.credit("cost", 10, request_id="newer", expires=MARCH)
    assert [name for name, _ in lots(member)] == ["older", None, "newer"]


def test_overlapping_holds_leave_the_paid_pack_alone(wallet):
    wallet.credit("cost", 100, request_id="pack")
    wallet.credit("cost", 50, request_id="promotion", priority=10)
    first, second = wallet.spend({"cost": 50}), wallet.spend({"cost": 50})
    expect(wallet.balance("cost"), available=50, reserved=100, debt=0)
    second.commit({"cost": 10})
    first.commit({"cost": 10})
    assert lots(wallet) == [("promotion", 30), ("pack", 100)]


@pytest.mark.parametrize("looked", [False, True])
def test_rollover_carries_through_idle_periods_up_to_its_ceiling(member, clock, looked):
    use(member, 60)
    clock.set(FEBRUARY)
    assert member.remaining("cost") == 140
    if looked:
        member.reserve({"cost": 140}).release()
    clock.set(MARCH)
    [lot] = member.balance("cost").lots
    expect(lot, request_id=None, amount=150, carried=50, expires=utc("2030-04-01"))
    use(member, 150)


@pytest.mark.parametrize(
    ("per", "periods"),
    [("minute", 3_652 * 1_440), ("day", 3_652), ("month", 120), (timedelta(days=1_000), 3)],
)
def test_ten_idle_years_are_counted_at_once(store, clock, per, periods):
    limits = {"cost": Allowance(1, per=per, tz="America/New_York", rollover=MAX)}
    saver = store.create_budget("saver", limits=limits)
    clock.set(utc("2040-01-15"))
    use(saver, 1)
    assert saver.remaining("cost") == periods
    assert len(store.events()) < 6


def test_a_pack_outlives_the_reset(store, clock):
    member = store.create_budget("member", limits={"cost": Allowance(100, per="month")})
    member.credit("cost", 50, request_id="pack")
    use(member, 120)
    clock.set(FEBRUARY)
    assert member.remaining("cost") == 130


@pytest.mark.parametrize(("actual", "left"), [(30, 150), (80, 120)])
def test_a_hold_across_the_reset_draws_on_what_lapsed(member, clock, actual, left):
    clock.set(utc("2030-01-31T23:59"))
    hold = member.spend({"cost": 80})
    assert hold.valid_until == FEBRUARY
    clock.set(utc("2030-02-01T00:01"))
    assert member.remaining("cost") == 120  # 50 of the hold's 80 lapsed
    hold.commit({"cost": actual})
    assert member.remaining("cost") == left


def test_a_later_hold_has_no_claim_on_what_lapsed(wallet, clock):
    wallet.credit("cost", 100, request_id="trial", expires=FEBRUARY)
    wallet.credit("cost", 100, request_id="pack")
    clock.set(utc("2030-01-31T23:59"))
    early = wallet.spend({"cost": 40})
    clock.set(FEBRUARY)
    use(wallet, 10)
    early.commit({"cost": 40})
    assert lots(wallet) == [("pack", 90)]


def test_allowances_of_different_periods_add_up(store, clock):
    limits = {"cost": [Allowance(5, per="day"), Allowance(100, per="month"), Allowance(20)]}
    member = store.create_budget("member", limits=limits)
    use(member, 110)
    assert lots(member) == [(None, 15)]
    clock.set(utc("2030-01-16"))
    assert lots(member) == [(None, 5), (None, 15)]


def test_a_credit_waits_for_its_start(wallet, clock):
    wallet.credit("cost", 100, request_id="later", starts=FEBRUARY, expires=MARCH)
    [lot] = wallet.balance("cost").upcoming
    expect(lot, request_id="later", starts=FEBRUARY, expires=MARCH)
    with raises(BudgetExceededError, remaining=0, resets_at=FEBRUARY, retry_at=FEBRUARY):
        use(wallet, 1)
    clock.set(FEBRUARY)
    assert wallet.spend({"cost": 100}).valid_until == MARCH


def test_a_balance_describes_each_lot(member, clock):
    use(member, 70)
    clock.set(FEBRUARY)
    april = utc("2030-04-01")
    member.credit("cost", 8, request_id="april", starts=april, priority=1)
    member.credit("cost", 9, request_id="march", starts=MARCH, expires=april, priority=2)
    member.credit("cost", 500, request_id="pack", priority=200, price=1_500)
    use(member, 12)
    member.spend({"cost": 5})
    balance = member.balance("cost")
    expect(balance, available=613, reserved=5, net=618, debt=0, postpaid=0)
    month, pack = balance.lots
    expect(month, amount=130, remaining=118, carried=30, starts=FEBRUARY, expires=MARCH, price=0)
    expect(pack, amount=500, carried=0, starts=None, expires=None, priority=200, price=1_500)
    assert [(lot.request_id, lot.starts) for lot in balance.upcoming] == [
        ("march", MARCH),
        ("april", april),
    ]
    assert len({lot.id for lot in (*balance.lots, *balance.upcoming)}) == 4


def test_history_has_each_idle_month_that_paid_debt_or_was_charged_late(store, clock):
    terms = {"cost": Allowance(100, per="month", rollover=250)}
    saver, debtor = (store.create_budget(name, limits=terms) for name in ("saver", "debtor"))
    use(saver, 30)
    overrun(debtor, 100, 1_000)
    clock.set(utc("2030-09-10"))
    for month, amount in ((3, 40), (6, 7)):
        saver.record({"cost": amount}, request_id=str(month), at=utc(f"2030-0{month}-01"))

    def months(budget):
        return [
            (each.starts_at.month, each.consumed, each.limit) for each in budget.history("cost")
        ]

    assert months(saver) == [(6, 7, 100 + 250), (3, 40, 100 + 170), (1, 30, 100)]
    overrun(debtor, 0, 1)
    clock.set(utc("2030-10-10"))
    assert months(debtor) == [(month, 100, 100) for month in range(9, 0, -1)]


def test_history_has_a_late_record_at_the_first_instant_of_an_idle_run(member, clock):
    for day in ("2030-06-10", "2030-07-10"):
        clock.set(utc(day))
        use(member, 3)
    member.record({"cost": 20}, request_id="late", at=FEBRUARY)
    assert invoices(member) == [(2, 20, 0), (6, 3, 0)]


def test_history_leaves_out_a_call_that_began_while_its_allowance_was_removed(member, clock):
    use(member, 30)
    member.set_limits({"cost": [Allowance(None, per="month"), Allowance(900, per="year")]})
    clock.set(FEBRUARY)
    hold = member.spend({"cost": 45}, ttl=timedelta(days=99))
    clock.set(MARCH)
    member.set_limits({"cost": MONTHLY})
    hold.commit_all()
    assert (member.remaining("cost"), invoices(member)) == (100 + 855, [(1, 30, 0)])


def test_credits_may_add_up_to_the_largest_amount_and_no_more(wallet):
    wallet.credit("cost", MAX - 5, request_id="most")
    wallet.credit("cost", 5, request_id="the rest")
    with raises(BudgetOverflowError):
        wallet.credit("cost", 1, request_id="one over")
    assert wallet.remaining("cost") == MAX


def test_a_balance_refuses_as_a_limit_does(store, member):
    use(member, 60)
    member.child("ann").spend({"cost": 30})
    figures = {"limit": 100, "consumed": 60, "reserved": 30, "remaining": 10}
    with raises(BudgetExceededError, scope="member", resets_at=FEBRUARY, **figures):
        use(store.budget("member/ann"), 11)
    expect(member.snapshot().resources["cost"], resets_at=FEBRUARY, **figures)
    with raises(BudgetExceededError, retry_at=None):
        use(member, 151)


def test_limits_and_every_balance_on_the_way_must_all_hold(store, member, wallet):
    ann = member.child("ann", limits={"cost": [Allowance(70), Limit(50, per="day")]})
    wallet.credit("cost", 45, request_id="pack")
    with raises(BudgetExceededError, scope="member/ann", limit=50):
        use(ann, 51)
    with raises(BudgetExceededError, scope="acme"):
        ann.consume({"cost": 46}, also=[wallet])
    hold_id = ann.consume({"cost": 40}, also=[wallet]).hold_id
    assert [each.balance("cost").available for each in (member, ann, wallet)] == [60, 30, 5]
    refund(store, hold_id, 10)
    assert [each.balance("cost").available for each in (member, ann, wallet)] == [90, 60, 35]


def test_a_grant_under_a_budget_draws_on_its_balances(store):
    limits = {"cost": Allowance(100), "invocations": Allowance(2)}
    org = store.create_budget("org", limits=limits)
    store.spend(Grant("api"), "made", exposure=50, budget=org).commit(20)
    store.spend(Grant("api"), "not made", exposure=50, budget=org).release()
    assert (org.remaining("cost"), org.remaining("invocations")) == (80, 1)


def test_a_changed_allowance_keeps_what_was_used(member, clock):
    use(member, 60)
    for amount, left in ((1_000, 940), (50, 0), (100, 40)):
        member.set_limits({"cost": Allowance(amount, per="month")})
        expect(member.balance("cost"), available=left, debt=0)
    clock.set(FEBRUARY)
    assert member.remaining("cost") == 140


def test_without_its_allowance_a_budget_keeps_its_credits_undrawn(member):
    member.credit("cost", 50, request_id="pack")
    use(member, 60)
    member.set_limits({"cost": Allowance(None, per="month")})
    assert member.remaining("cost") is None
    use(member, 500)
    member.set_limits({"cost": MONTHLY})
    assert lots(member) == [(None, 40), ("pack", 50)]


def test_the_low_balance_warning_comes_each_time(store, wallet):
    wallet.credit("cost", 100, request_id="first")
    for amount in (79, 1, 5):
        use(wallet, amount)
    wallet.credit("cost", 100, request_id="second")
    use(wallet, 110)
    alerts = [event.details for event in store.events(kind="threshold")]
    assert alerts == [{"resource": "cost", "below": 20, "balance": left} for left in (20, 5)]


def test_a_batch_sees_its_own_credits_and_draws(store, wallet):
    hold = wallet.reserve({"cost": 0})
    results = store.apply(
        [
            Credit(wallet, "cost", 10, request_id="a"),
            Credit(wallet, "cost", 10, request_id="b"),
            Commit(hold.id, {"cost": 15}, overage="charge"),
            Consume(wallet, {"cost": 6}),
            Correct(hold.id, {"cost": 4}, event_id="refund", reason="refund"),
            Revoke(wallet, "b"),
        ]
    )
    assert [*map(bool, results)] == [True, True, True, False, True, True]
    assert lots(wallet) == [("a", 6)]


def test_a_payment_that_arrives_twice_is_credited_once(wallet, clock):
    wallet.credit("cost", 10, request_id="pay", expires=FEBRUARY)
    assert wallet.credit("cost", 10, request_id="pay", expires=MARCH).replayed
    with raises(ConflictError):
        wallet.credit("cost", 11, request_id="pay")
    assert [(lot.remaining, lot.expires) for lot in wallet.balance("cost").lots] == [(10, FEBRUARY)]


def test_bad_input_names_its_cause_and_writes_nothing(store, wallet, monkeypatch):
    wallet.credit("cost", MAX - 1, request_id="huge")
    with nothing_written(store):
        for cause, options in {
            "amount": {"amount": -1},
            "request_id": {"request_id": ""},
            "priority": {"priority": True},
            "starts": {"starts": FEBRUARY.replace(tzinfo=None)},
            "later than": {"starts": MARCH, "expires": MARCH},
            "declare an Allowance": {"resource": "tokens"},
        }.items():
            with raises(InvalidInputError, cause):
                wallet.credit(**{"resource": "cost", "amount": 1, "request_id": "r"} | options)
        with raises(InvalidInputError, "declare an Allowance"):
            wallet.balance("tokens")
        with raises(InvalidInputError, "credit"):
            wallet.top_up("cost", 1, request_id="r")
        with raises(NotFoundError, name="unknown"):
            wallet.revoke("unknown")
        with raises(BudgetOverflowError):
            wallet.credit("cost", 2, request_id="r")
        monkeypatch.setattr(credits, "MAX_LOTS", 1)
        with raises(InvalidInputError, "unspent credits"):
            wallet.credit("cost", 1, request_id="r")


@pytest.mark.parametrize(
    "options",
    [{"amount": 1.5}, {"per": "moon"}, {"rollover": 1}, {"priority": -1}, {"alert_below": 5}],
)
def test_a_bad_allowance_is_refused(options):
    with raises(InvalidInputError, next(iter(options))):
        Allowance(**{"amount": 1} | options)
