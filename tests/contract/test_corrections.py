"""Figures that arrive after a reaper, and refunds."""

from budgetstore import (
    ConflictError,
    Grant,
    InvariantError,
    Limit,
    ReservationExceededError,
)
from tests.contract.helpers import (
    DAY,
    GRANT,
    authorized,
    captured,
    expect,
    kinds,
    nothing_written,
    raises,
    usage,
    used,
)


def test_a_late_figure_corrects_a_forfeit_once(store, org):
    hold = org.spend({"cost": 100}, ttl=0)
    store.reap_expired()
    assert [hold.commit({"cost": 30}).replayed for _ in "ab"] == [False, True]
    with raises(ConflictError):
        hold.commit({"cost": 20})
    with raises(InvariantError):
        hold.release()
    assert used(org) == (30, 0)
    assert kinds(store).count("correction") == 1


def test_a_late_reconcile_is_as_strict_as_any(store):
    hold_id = captured(store, ttl=0)
    store.reap_expired()
    for realized, exposed in [(51, None), (1, 49)]:
        with raises(InvariantError):
            store.reconcile(hold_id, realized, exposed=exposed)
    assert [store.reconcile(hold_id, 30).replayed for _ in "ab"] == [False, True]
    with raises(InvariantError):
        store.reconcile(hold_id, 20, event_id="another")
    assert usage(store) == (1, 0, 30)


def test_a_late_release_undoes_a_forfeit_and_returns_the_slot(store, org):
    holds = [store.spend(GRANT, "r", budget=org, ttl=0), org.reserve({"cost": 5}, ttl=0)]
    store.reap_expired()
    for hold in holds:
        assert [hold.release().replayed for _ in "ab"] == [False, True]
        with raises(InvariantError):
            hold.commit_all()
    assert (usage(store), used(org), used(org, "invocations")) == ((0, 0, 0), (0, 0), (0, 0))


def test_a_late_release_of_what_a_reaper_gave_back_leaves_it_released(store, org):
    hold = org.reserve({"cost": 5}, ttl=0)
    store.reap_expired()
    hold.release()
    assert (store.hold(hold.id).disposition, used(org)) == ("released", (0, 0))


def test_leaving_with_no_figure_lets_the_reapers_answer_stand(store, org):
    holds = org.spend({"cost": 5}, ttl=0), org.reserve({"cost": 7}, ttl=0)
    store.reap_expired()
    with nothing_written(store), holds[0], holds[1]:
        pass
    assert used(org) == (5, 0)


def test_what_a_reaper_gave_back_is_charged_as_far_as_there_is_room(store, org):
    hold = org.reserve({"cost": 50}, ttl=0)
    store.reap_expired()
    org.consume({"cost": 80})
    assert hold.commit({"cost": 30})
    expect(org.snapshot().resources["cost"], consumed=100, unaccounted=10)
    expect(store.hold(hold.id), disposition="reconciled", realized={"cost": 20})


def test_a_late_figure_passes_neither_of_a_grants_caps(store):
    grant = Grant("api", max_invocations=1, max_total_cost=10)
    slow = authorized(store, "slow", grant, exposure=8)
    store.reap_orphaned({}, older_than=0)
    authorized(store, "next", grant, exposure=7)
    store.reconcile(slow, 8)
    assert usage(store) == (1, 7, 3)
    assert store.hold(slow).unaccounted == 5


def test_a_late_figure_may_be_above_the_reapers_or_above_the_hold(store):
    low, over = store.spend(GRANT, "low"), store.spend(GRANT, "over", exposure=10)
    store.reap_orphaned({low.id: 5, over.id: 5}, older_than=0)
    low.commit(20)
    with raises(ReservationExceededError, reserved=10, unaccounted=2):
        over.commit(12)
    assert usage(store) == (2, 0, 30)


def test_late_figures_and_refunds_land_in_the_holds_own_window(store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(100, "day")})
    forfeited, released = budget.spend({"cost": 50}, ttl=1), budget.reserve({"cost": 50}, ttl=1)
    clock.advance(DAY)
    store.reap_expired()
    budget.consume({"cost": 100})
    forfeited.commit({"cost": 30})
    released.commit({"cost": 40})
    store.correct(released.id, {"cost": 5}, event_id="fix", reason="refund")
    assert (budget.history("cost")[0].consumed, budget.remaining("cost")) == (35, 0)


def test_correct_lowers_a_settled_hold_and_journals_why(store):
    hold_id = captured(store)
    with raises(InvariantError, "open"):
        store.correct(hold_id, 0, event_id="a", reason="early")
    store.reconcile(hold_id, 30)
    store.correct(hold_id, 20, event_id="a", reason="goodwill")
    assert store.events(kind="correction")[0].details["reason"] == "goodwill"
    with nothing_written(store):
        with raises(InvariantError, "only lowers"):
            store.correct(hold_id, 21, event_id="b", reason="raise")
        with raises(ConflictError):
            store.correct(hold_id, 19, event_id="a", reason="goodwill")
    store.correct(hold_id, 0, event_id="b", reason="the rest")
    assert store.attach(hold_id).commit(30).replayed
    assert usage(store) == (1, 0, 0)


def test_correct_takes_the_unaccounted_part_first_and_leaves_other_resources(store, org):
    hold = org.spend({"cost": 100, "tokens": 5})
    hold.commit({"cost": 120, "tokens": 5}, overage="charge")
    for actual, realized, unaccounted in [(110, 100, {"cost": 10}), (90, 90, {})]:
        store.correct(hold.id, {"cost": actual}, event_id=str(actual), reason="refund")
        expect(
            store.hold(hold.id), realized={"cost": realized, "tokens": 5}, unaccounted=unaccounted
        )
    with raises(InvariantError):
        store.correct(hold.id, {"typo": 1}, event_id="typo", reason="refund")


def test_a_late_figure_finds_no_room_in_a_cap_that_has_filled_meanwhile(store, org):
    hold = org.reserve({"cost": 50}, ttl=0)
    store.reap_expired()
    org.consume({"cost": 100})
    hold.commit({"cost": 30})
    assert used(org) == (100, 0)


def test_a_late_figure_does_not_pass_a_budgets_cap_on_invocations(store):
    org = store.create_budget("org", limits={"invocations": 1})
    hold_id = authorized(store, budget=org)
    store.reap_orphaned({}, older_than=0)
    captured(store, "another", budget=org)
    store.attach(hold_id).commit(30)
    assert (used(org), used(org, "invocations")) == ((30, 50), (1, 0))


def test_a_late_figure_takes_the_last_invocation_if_it_is_free(store):
    grant = Grant("api", max_invocations=1, max_total_cost=100)
    hold_id = authorized(store, grant=grant, exposure=50)
    store.reap_orphaned({}, older_than=0)
    store.attach(hold_id).commit(30)
    assert usage(store, grant) == (1, 0, 30)
