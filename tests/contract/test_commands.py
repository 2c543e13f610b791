"""A command is a value, fixed when it is made."""

import pickle
from datetime import UTC, datetime

import pytest

from budgetstore import (
    BudgetExceededError,
    Commit,
    Consume,
    Extend,
    Grow,
    InvalidInputError,
    Limit,
    Reserve,
    Spend,
    SpendGrant,
)
from tests.contract.helpers import GRANT, nothing_written, raises, usage, used


def test_iterators_are_read_once_and_later_changes_do_not_reach_it(store, org):
    person, amounts = store.create_budget("person", limits={"cost": 5}), {"cost": 3}
    zipped = Consume("org", zip(["cost"], [3], strict=True), also=(each for each in ["person"]))
    plain = Consume("org", amounts)
    amounts["cost"] = 50
    assert [*map(bool, store.apply([zipped]) + store.apply([zipped, plain]))] == [True, False, True]
    assert (used(org), used(person)) == ((6, 0), (3, 0))
    with pytest.raises(AttributeError):
        plain.amounts = amounts


def test_each_use_of_a_command_with_no_id_is_a_new_request(store, org):
    named = Consume("org", {"cost": 10}, request_id="once")
    store.apply([Consume("org", {"cost": 1})] * 3 + [named, pickle.loads(pickle.dumps(named))])
    assert used(org) == (13, 0)


def test_holds_are_made_grown_and_extended_in_a_batch(store, org, clock):
    reserved, spent, granted, refused = store.apply(
        [
            Reserve("org", {"cost": 10}),
            Spend("org", {"cost": 20}),
            SpendGrant(GRANT, "r"),
            Spend("org", {"cost": 71}),
        ]
    )
    assert [store.hold(each.hold_id).captured for each in (reserved, spent)] == [False, True]
    with raises(BudgetExceededError, remaining=70):
        refused.raise_if_denied()
    growth = Grow(reserved.hold_id, {"cost": 1})
    assert all(store.apply([growth, growth, Extend(spent.hold_id, 0), Commit(granted.hold_id, 7)]))
    assert store.hold(spent.hold_id).reserved_until == clock()
    assert (used(org), usage(store)) == ((0, 32), (1, 0, 7))


def test_a_batch_that_would_move_too_many_counters_is_refused_at_once(store):
    wide = Consume("/".join("a" * 128), {f"r{n}": 1 for n in range(1_024)})
    with nothing_written(store), raises(InvalidInputError, "counters", argument="commands"):
        store.apply([wide] * 10)


@pytest.mark.parametrize("year", [1, 9999])
def test_a_clock_at_the_end_of_time_is_refused(store, open_store, year):
    store.create_budget("b", limits={"cost": Limit(5, per="year")})
    far = open_store(clock=lambda: datetime(year, 6, 1, tzinfo=UTC))
    with raises(InvalidInputError, "between the years"):
        far.budget("b").consume({"cost": 1})
