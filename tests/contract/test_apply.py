"""Many commands in one commit, each decided as if alone."""

from dataclasses import replace

from budgetstore import (
    Authorize,
    BudgetCancelledError,
    Cancel,
    CancelBeforeDispatch,
    Capture,
    Commit,
    ConflictError,
    Consume,
    Correct,
    CreateBudget,
    Decision,
    DuplicateRequestError,
    Grant,
    InvalidInputError,
    InvariantError,
    Limit,
    MarkReserved,
    NotFoundError,
    Reconcile,
    Release,
    ReservationExceededError,
    Reserve,
    Reverse,
    SetLimits,
    TopUp,
)
from tests.contract.helpers import GRANT, authorized, nothing_written, raises, usage, used, utc

A, B, C = map(GRANT.hold_id, "abc")


def outline(results):
    return [each.allowed if isinstance(each, Decision) else type(each) for each in results]


def test_each_command_sees_those_before_it_and_the_batch_replays(store, org):
    commands = [
        Authorize(GRANT, "a", budget=org),
        Release(A, 10, event_id="release"),
        MarkReserved(A, utc("2031-01-01"), event_id="mark"),
        Capture(A),
        Reconcile(A, 30),
        Correct(A, 20, event_id="correct", reason="refund"),
        SetLimits(org, {"cost": Limit(20, "day")}, event_id="limits"),
        TopUp(org, "cost", 5, request_id="t", per="day"),
        Consume(org, {"cost": 5}, request_id="r"),
        Cancel(org),
    ]
    results = store.apply(commands)
    assert [(r.event_id, r.commit_index) for r in results] == [
        (e.event_id, e.commit_index) for e in store.events()[1:]
    ]
    assert [r.usage.committed for r in results[:6]] == [50, 40, 40, 40, 30, 20]
    assert (used(org), org.remaining("cost")) == ((25, 0), 0)
    with nothing_written(store):
        assert store.apply(iter(commands)) == [replace(each, replayed=True) for each in results]


def test_a_refusal_or_an_error_stays_in_its_place(store, org):
    commands, expected = zip(
        (Authorize(GRANT, "a"), True),
        (Authorize(GRANT, "b"), True),
        (Authorize(GRANT, "refused"), False),
        (Authorize(GRANT, "bad", exposure=-1), InvalidInputError),
        (Authorize(GRANT, "a", exposure=1), ConflictError),
        (Reconcile(A, 1), InvariantError),
        (Capture(C), NotFoundError),
        (Capture("nonsense"), NotFoundError),
        (Reverse(B), True),
        (Authorize(GRANT, "c"), True),
        (Capture(C), True),
        (CancelBeforeDispatch(C), True),
        (Commit(A, 60), ReservationExceededError),
        (Consume(org, {"cost": 101}), False),
        (Consume("typo", {"cost": 1}), NotFoundError),
        (Consume(org, {"cost": 1}), True),
        (Cancel(org), True),
        (Consume(org, {"cost": 1}), BudgetCancelledError),
        strict=True,
    )
    assert outline(store.apply(commands)) == list(expected)
    assert (usage(store), used(org)) == ((1, 0, 50), (1, 0))


def test_a_command_repeated_within_a_batch_replays(store):
    commands = [Authorize(GRANT, "a"), Capture(A), CancelBeforeDispatch(A)]
    results = store.apply([command for command in commands for _ in "12"])
    assert results[1::2] == [replace(each, replayed=True) for each in results[::2]]
    assert results[2].event_id == f"{A}:capture-invocation:{results[0].commit_index}"
    assert store.cancel_before_dispatch(A).replayed


def test_a_store_that_has_seen_nothing_replays_a_batch_whose_hold_has_closed(
    store, open_store, org
):
    hold = org.reserve({"cost": 10})
    batch = [Release(hold.id, {"cost": 3}, event_id="less"), Commit(hold.id, {"cost": 5})]
    assert all(store.apply(batch))
    assert [each.replayed for each in open_store().apply(batch)] == [True, True]


def test_a_batch_reaches_budgets_that_only_its_holds_name(store, open_store, org):
    person = store.create_budget("ann")
    authorized(store, "a", budget=org)
    held = org.reserve({"cost": 5}, also=[person])
    assert outline(open_store().apply([Commit(A, 1), Commit(held.id, {"cost": 2})])) == [True] * 2
    assert (used(org), used(person)) == ((3, 0), (2, 0))


def test_a_misspelt_hold_id_in_a_batch_harms_no_grant(store):
    unescaped = ["budget-hold:r:50%:0", "budget-hold:r::0", f"budget-hold:r:{'x' * 2_000}:0"]
    results = store.apply([*map(Capture, unescaped), Authorize(GRANT, "a")])
    assert outline(results) == [NotFoundError] * 3 + [True]
    assert store.authorize(Grant("50%"), "r")
    assert [each.capability_id for each in store.usages()] == ["50%", "api"]


def test_a_batch_that_is_not_a_bounded_list_of_commands_is_refused_whole(store):
    good = Authorize(GRANT, "a")
    with nothing_written(store):
        assert store.apply([]) == []
        for commands in (None, good, [good, "capture"], iter(lambda: good, None)):
            with raises(InvalidInputError, argument="commands"):
                store.apply(commands)


def test_a_batch_can_make_a_tree_and_spend_from_it(store):
    commands = [
        CreateBudget("acme", limits={"cost": 5}),
        CreateBudget("acme/team"),
        Consume("acme/team", {"cost": 2}),
        CreateBudget("nobody/team"),
    ]
    *made, orphan = store.apply(commands)
    assert [decision.allowed for decision in made] == [True] * 3
    assert isinstance(orphan, NotFoundError)
    assert store.budget("acme").remaining("cost") == 3


def test_a_request_retried_twice_in_one_batch_is_admitted_once(store, org):
    hold, retry = (
        org.reserve({"cost": 5}, request_id="r"),
        Reserve(org, {"cost": 5}, request_id="r"),
    )
    _, first, second = store.apply([Reverse(hold.id), retry, retry])
    assert first.allowed and isinstance(second, DuplicateRequestError)
    assert org.remaining("cost") == 95
