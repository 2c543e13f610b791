"""A budget that nobody calls ends up where a busy one does."""

from datetime import date, timedelta

import pytest
from sqlalchemy import event

from budgetstore import Allowance, BudgetStore, Limit
from budgetstore.testing import Clock
from tests.contract.helpers import DAY, expect, utc
from tests.contract.wallets import FEBRUARY, overrun, use


@pytest.fixture
def clock():
    return Clock(utc("2030-01-28"))


def seats_of(store, limit):
    store.define_plan("seat", {"cost": limit})
    org = store.create_budget("org", each_child="seat")
    return org.child("busy"), org.child("idle")


def bill_on(store, day):
    store.create_budget("org", anchor=date(2030, 1, day), if_exists="update")


def touch(budget):
    budget.consume({"other": 1})


def test_a_top_up_moves_with_the_calendar_though_its_old_window_has_since_ended(store, clock):
    busy, idle = seats_of(store, Limit(2_500, per="month"))
    for seat in (busy, idle):
        seat.top_up("cost", 500, request_id="boost")
    bill_on(store, 20)
    touch(busy)
    clock.advance(7 * DAY)
    assert (busy.remaining("cost"), idle.remaining("cost")) == (3_000, 3_000)


def test_a_seat_follows_each_calendar_that_it_missed(store, clock):
    busy, idle = seats_of(store, Allowance(100, per="month", rollover=1_000))
    for day in (2, 7, 12, 17):  # each is five days away, and so brings a reset
        bill_on(store, day)
        touch(busy)
        clock.advance(5 * DAY)
    assert (busy.remaining("cost"), idle.remaining("cost")) == (500, 500)


def test_a_seat_follows_a_calendar_that_has_since_moved_back(store, clock):
    store.create_budget("org", anchor=date(2030, 1, 20))
    limits = {"cost": Allowance(100, per="month", rollover=1_000)}
    busy, idle = (store.budget("org").child(name, limits=limits) for name in ("busy", "idle"))
    for day in (2, 20):  # only the 2nd is near enough to bring a reset
        bill_on(store, day)
        touch(busy)
        clock.advance(10 * DAY)
    assert (busy.remaining("cost"), idle.remaining("cost")) == (200, 200)


def test_a_seat_takes_each_restart_once_and_before_a_later_revision(store, clock):
    busy, idle = seats_of(store, Allowance(100, per="month", rollover=1_000))
    for number in range(4):
        clock.advance(DAY // 2)
        store.budget("org").set_plan(None, restart=True, event_id=f"cycle-{number}")
        touch(busy)
    clock.advance(DAY)
    store.define_plan("seat", {"cost": Allowance(170, per="month", rollover=1_000)})
    assert (busy.remaining("cost"), idle.remaining("cost")) == (400 + 170, 400 + 170)


def test_a_new_seat_gets_nothing_from_the_calendars_before_it(store, clock):
    store.define_plan("seat", {"cost": Allowance(100, per="month", rollover=1_000)})
    org = store.create_budget("org", each_child="seat")
    for number in range(3):
        clock.advance(5 * DAY)
        org.set_plan(None, restart=True, event_id=f"cycle-{number}")
    clock.advance(DAY)
    ann = org.child("ann")
    use(ann, 30)
    assert ann.remaining("cost") == 70


def test_a_revision_at_the_instant_of_a_move_comes_after_the_move(store, clock):
    store.define_plan("small", {"cost": Allowance(60, per="month", rollover=20)})
    busy, idle = seats_of(store, Allowance(100, per="month", rollover=100))
    for seat in (busy, idle):
        seat.set_plan("small", at=FEBRUARY)
    clock.set(FEBRUARY)
    touch(busy)
    store.define_plan("small", {"cost": Allowance(60, per="month", rollover=90)})
    assert (busy.remaining("cost"), idle.remaining("cost")) == (80, 80)


def test_an_erased_name_can_move_its_calendar_again(store):
    for number in range(2):
        store.create_budget("org", anchor=date(2030, 1, 1))
        seat = store.budget("org").child("seat", limits={"cost": Limit(5, per="month")})
        bill_on(store, 10)
        bill_on(store, 20)
        use(seat, 1)
        expect(seat.snapshot(), anchor=date(2030, 1, 20))
        store.budget("org").erase(request_id=f"leaving-{number}")


@pytest.mark.parametrize("rollover", [0, 25, 100])
def test_idle_periods_pay_debt_exactly_with_a_hold_open(store, clock, rollover):
    allowance = Allowance(10, per="minute", rollover=rollover)
    (busy, idle), holds = seats_of(store, allowance), []
    for seat in (busy, idle):
        seat.credit("cost", 60, request_id="pack", expires=clock() + timedelta(seconds=30))
        holds.append(seat.spend({"cost": 69}))
        overrun(seat, 1, 20_001)
    for _ in range(80):
        clock.advance(60)
        touch(busy)
    assert busy.balance("cost") == idle.balance("cost")
    expect(idle.balance("cost"), reserved=69)
    clock.advance(920 * 60)
    holds[1].commit({"cost": 9})
    expect(idle.balance("cost"), debt=10_000 - 60)


def test_missed_revisions_take_a_few_statements_however_many(budget_url, clock):
    with BudgetStore(budget_url, clock=clock) as store:
        busy, idle = seats_of(store, Limit(100, per="day"))
        use(idle, 1)
        for day in range(1, 41):
            clock.advance(DAY)
            store.define_plan("seat", {"cost": Limit(100 + day, per="day")})
        statements = []
        event.listen(store.engine, "before_cursor_execute", lambda *sent: statements.append(sent))
        use(idle, 1)
        assert len(statements) <= 8
        assert (idle.remaining("cost"), busy.remaining("cost")) == (139, 140)
