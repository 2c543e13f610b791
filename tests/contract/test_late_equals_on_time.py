"""Usage that arrives after a change of plan or an expiry leaves the books as if it was on time."""

import pytest

from budgetstore import Allowance
from budgetstore.testing import Clock
from tests.contract.helpers import utc
from tests.contract.wallets import FEBRUARY, MARCH, invoices, use

USED_AT = utc("2030-01-10")
CHANGES = {
    "a lower rollover": lambda b: b.set_plan("small"),
    "fewer seats": lambda b: b.set_seats(1),
    "a prepaid wallet": lambda b: b.set_plan("prepaid"),
    "another period": lambda b: b.set_plan("yearly"),
    "a restart": lambda b: b.set_plan("small", restart=True, event_id=f"restart {b.name}"),
    "a move at the reset": lambda b: b.set_plan("small", at=MARCH),
}


@pytest.fixture
def clock():
    return Clock(utc("2030-01-01"))


def lines(budget):
    return [(line.at, line.kind, line.amount) for line in budget.statement("cost").lines]


def money(store):
    return [(row.paid, row.earned, row.deferred) for row in store.credit_report("cost")]


@pytest.mark.parametrize("changed_at", [utc("2030-01-20"), utc("2030-02-02")], ids=["Jan", "Feb"])
def test_credit_that_a_change_took_away_still_pays(store, clock, changed_at):
    team = Allowance(100, "month", rollover=100, postpaid=500, per_seat=True)
    plans = {"team": team, "small": Allowance(100, "month"), "prepaid": Allowance(0)}
    for name, terms in (plans | {"yearly": Allowance(1_200, "year", rollover=150)}).items():
        store.define_plan(name, {"cost": terms})
    pairs = {
        change: [store.create_budget(f"{change} {n}", plan="team", seats=10) for n in (1, 2)]
        for change in CHANGES
    }
    clock.set(USED_AT)
    for on_time, _ in pairs.values():
        use(on_time, 800)
    clock.set(changed_at)
    for change, pair in pairs.items():
        for budget in pair:
            CHANGES[change](budget)
    clock.set(utc("2030-02-03"))
    for change, (on_time, late) in pairs.items():
        late.record({"cost": 800}, request_id="job", at=USED_AT)
        assert late.balance("cost").net == on_time.balance("cost").net, change
        assert not any(billed for _, _, billed in invoices(late)), change
        assert min(line.balance for line in late.statement("cost").lines) >= 0, change


def test_rollover_that_was_cut_pays_only_once(store, clock):
    acme = store.create_budget("acme", limits={"cost": Allowance(100, "month", rollover=100)})
    clock.set(utc("2030-02-10"))
    acme.set_limits({"cost": Allowance(100, "month", rollover=0)})
    acme.record({"cost": 70}, request_id="january", at=USED_AT)
    acme.record({"cost": 135}, request_id="february", at=FEBRUARY)
    assert acme.balance("cost").net == -5


def test_a_move_at_a_reset_shows_the_new_plans_grant(store, clock):
    store.define_plan("old", {"cost": Allowance(100, "month", rollover=50)})
    store.define_plan("new", {"cost": Allowance(300, "month")})
    acme = store.create_budget("acme", plan="old")
    acme.set_plan("new", at=FEBRUARY)
    clock.set(FEBRUARY)
    assert lines(acme)[1:] == [(FEBRUARY, "lapsed", -100), (FEBRUARY, "granted", 300)]


def test_an_expired_pack_earns_its_price_when_it_was_used(store, clock):
    acme = store.create_budget("acme", limits={"cost": Allowance(0)})
    acme.credit("cost", 100, request_id="pack", price=1_000, expires=utc("2030-02-15"))
    clock.set(MARCH)
    acme.record({"cost": 60}, request_id="job", at=USED_AT)
    assert money(store) == [(1_000, 600, 400), (0, 400, 0), (0, 0, 0)]


def test_a_pack_earns_nothing_before_it_is_bought(store, clock):
    acme = store.create_budget("acme", limits={"cost": Allowance(0)})
    clock.set(FEBRUARY)
    acme.credit("cost", 100, request_id="pack", price=1_000)
    acme.record({"cost": 60}, request_id="job", at=USED_AT)
    assert money(store) == [(0, 0, 0), (1_000, 600, 400)]
