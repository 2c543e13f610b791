"""Admission on a grant: the three checks, the default exposure and durable refusals."""

from dataclasses import FrozenInstanceError
from datetime import timedelta

import pytest

from budgetstore import (
    BudgetExceededError,
    BudgetOverflowError,
    Denial,
    Grant,
    InvalidInputError,
    InvariantError,
    Usage,
)
from tests.contract.helpers import (
    FREE,
    GRANT,
    MAX,
    authorized,
    captured,
    expect,
    nothing_written,
    raises,
    usage,
)


def test_authorize_holds_the_worst_case_and_one_invocation(store, clock):
    decision = store.authorize(GRANT, "r")
    assert decision
    assert decision.raise_if_denied() is decision
    expect(decision, allowed=True, replayed=False, denial=None, usage=Usage("api", 0, 1, 50, 0))
    expect(
        store.hold(decision.hold_id),
        disposition="open",
        captured=False,
        remaining=50,
        reserved_until=None,
        admitted_at=clock(),
        request_id="r",
        commit_index=decision.commit_index,
    )
    with pytest.raises(FrozenInstanceError):
        decision.allowed = False


def test_exposure_is_required_where_a_default_of_zero_would_never_meet_the_cap(store, org):
    total_only = Grant("total", max_total_cost=5)
    with nothing_written(store):
        with raises(InvalidInputError, argument="exposure"):
            store.authorize(total_only, "r")
        with raises(InvalidInputError, argument="exposure"):
            store.spend(FREE, "r", budget=org)
    assert store.authorize(total_only, "r", exposure=0)
    assert store.authorize(FREE, "r").usage.exposed == 0


def test_the_checks_run_as_invocations_then_one_call_then_the_total(store):
    store.reconcile(captured(store, "spent", exposure=4), 3)
    authorized(store, "held", exposure=2)
    for calls, each, total, denial in [
        (2, 5, 10, Denial("api", "invocations", 1, 2, 2, 0, 0, None)),
        (3, 5, 10, Denial("api", "cost_per_invocation", 6, 5, 0, 0, 5, None)),
        (3, 6, 10, Denial("api", "cost", 6, 10, 3, 2, 5, None)),
        (3, 6, 11, None),
    ]:
        caps = Grant(
            "api", max_invocations=calls, max_cost_per_invocation=each, max_total_cost=total
        )
        assert store.authorize(caps, f"{calls}-{each}-{total}", exposure=6).denial == denial
    assert usage(store) == (3, 8, 3)


def test_a_cap_of_zero_refuses_and_none_is_unlimited(store):
    for cap in ("max_invocations", "max_cost_per_invocation", "max_total_cost"):
        grant = Grant(cap, **{cap: 0})
        assert not store.authorize(grant, "one", exposure=1)
        unknown = store.authorize(grant, "zero", exposure=0)
        assert unknown.allowed is (cap == "max_cost_per_invocation")
    assert store.authorize(Grant("unlimited"), "r", exposure=MAX)
    assert store.authorize(Grant("unlimited"), "zero", exposure=0)


def test_a_refusal_is_journaled_and_makes_no_usage_row_and_no_hold(store):
    decision = store.authorize(GRANT, "r", exposure=51)
    assert not decision
    assert decision.commit_index > 0
    [event] = store.events()
    expect(event, allowed=False, commit_index=decision.commit_index, denial=decision.denial)
    assert (decision.usage, store.usage(GRANT), store.usages(), store.holds()) == (
        None,
        None,
        [],
        [],
    )
    with raises(BudgetExceededError, scope="api", resource="cost_per_invocation", requested=51):
        decision.raise_if_denied()


def test_a_hold_is_never_shrunk_to_fit(store):
    decisions = [store.authorize(GRANT, f"r{n}", exposure=40) for n in range(3)]
    assert [*map(bool, decisions)] == [True, True, False]
    assert decisions[2].usage == Usage("api", 0, 2, 80, 0)


def test_caps_travel_with_each_call(store):
    authorized(store)
    lowered = store.authorize(Grant("api", max_total_cost=20), "lower", exposure=0)
    expect(lowered.denial, limit=20, reserved=50, remaining=0)
    assert store.authorize(Grant("api", max_total_cost=500), "higher", exposure=450)


def test_each_capability_and_index_counts_alone(store):
    for name, index in [("a", 0), ("a", 1), ("A", 0), ("a ", 0), ("\u00e9", 0), ("e\u0301", 0)]:
        grant = Grant(name, grant_index=index, max_invocations=1)
        assert store.authorize(grant, "r").usage == Usage(name, index, 1, 0, 0)


def test_a_hold_id_is_used_once_even_after_it_was_reversed(store):
    hold_id = authorized(store)
    with raises(InvariantError, hold_id=hold_id):
        store.authorize(GRANT, "r", event_id="another")
    store.reverse(hold_id)
    with raises(InvariantError, hold_id=hold_id):
        store.authorize(GRANT, "r", event_id="another")


def test_ttl_is_seconds_or_a_timedelta(store, clock):
    for n, ttl in enumerate([1.5, timedelta(seconds=1.5)]):
        hold = store.hold(authorized(store, f"r{n}", ttl=ttl))
        assert hold.reserved_until == clock() + timedelta(seconds=1.5)


def test_the_largest_amount_is_stored_exactly_and_one_more_overflows(store):
    grant = Grant("big", grant_index=MAX, max_total_cost=MAX)
    store.reconcile(captured(store, "a", grant, exposure=MAX - 1), MAX - 1)
    authorized(store, "b", grant, exposure=1)
    assert store.usage(grant).committed == MAX
    with nothing_written(store), raises(BudgetOverflowError):
        store.authorize(grant, "c", exposure=1)


def test_the_first_two_checks_refuse_before_the_total_can_overflow(store):
    authorized(store, grant=Grant("big"), exposure=MAX)
    assert not store.authorize(Grant("big", max_invocations=1), "a", exposure=1)
    assert not store.authorize(Grant("big", max_cost_per_invocation=0), "b", exposure=1)
