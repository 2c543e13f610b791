"""Many holds are added up once, in SQL, and a kept draft is never trusted beyond its history."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import event

from budgetstore import Allowance, AsyncBudgetStore, BudgetStore, Consume, Limit
from budgetstore.storage.sums import answering, cached_sums
from budgetstore.storage.sums.cached_sums import CachedSum
from budgetstore.storage.sums.past_calls import PastCalls
from budgetstore.work import large_sums
from tests.credits.test_drawn import drawn

MAX = 2**63 - 1
YEARLY = {"cost": Limit(1_000, per="year")}


@pytest.fixture
def scans(monkeypatch):
    """Has every budget count as large, and lists each statement that adds up its holds."""
    made, shares = [], PastCalls.shares

    def noted(history, *arguments):
        made.append(arguments)
        return shares(history, *arguments)

    monkeypatch.setattr(answering, "MOST_SUMMED_UNDER_LOCK", -1)
    monkeypatch.setattr(PastCalls, "shares", noted)
    return made


@pytest.fixture
def other(budget_url, budget_clock):
    with BudgetStore(budget_url, clock=budget_clock) as other:
        yield other
        assert other.verify().problems == []


@pytest.fixture
def member(budget_store):
    """It has used 30, and has yet to take on its plan's new limit of 1,000 a year."""
    budget_store.define_plan("pro", {"cost": 5_000})
    member = budget_store.create_budget("org").child("member", plan="pro")
    member.child("ann").consume({"cost": 10})
    member.consume({"cost": 20})
    budget_store.define_plan("pro", YEARLY)
    return member


def test_reads_and_the_first_write_share_one_sum(member, scans, other):
    for _ in range(3):
        assert member.remaining("cost") == 970
        other.budget("org").consume({"cost": 1})
    member.consume({"cost": 5})
    assert other.budget(member.path).remaining("cost") == 965
    assert len(scans) == 1


@pytest.mark.anyio
async def test_an_async_store_does_the_same(member, scans, budget_url, budget_clock):
    async with AsyncBudgetStore(budget_url, clock=budget_clock) as store:
        assert await store.budget(member.path).remaining("cost") == 970
        await store.budget(member.path).consume({"cost": 5})
    assert (member.remaining("cost"), len(scans)) == (965, 1)


@pytest.mark.parametrize("waiter", ["another handle writes", "the same handle reads"])
def test_a_caller_waits_for_the_one_that_is_already_adding_up(
    member, scans, other, monkeypatch, waiter
):
    reading, waiting, written = (threading.Event() for _ in range(3))
    read, wait_until = answering.TooMuchToSum.read, large_sums.Summing._wait_until

    def read_slowly(unread, tx):
        reading.set()
        assert waiting.wait(20)
        read(unread, tx)

    def wait(*arguments):
        waiting.set()
        wait_until(*arguments)
        assert written.wait(20)

    def write_first():
        member.consume({"cost": 1})
        written.set()

    monkeypatch.setattr(answering.TooMuchToSum, "read", read_slowly)
    monkeypatch.setattr(large_sums.Summing, "_wait_until", wait)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(write_first)
        assert reading.wait(20)
        if waiter == "another handle writes":
            other.budget(member.path).reserve({"cost": 2}).release()
        assert member.remaining("cost") == 969
        first.result()
    assert len(scans) == 1


def test_a_caller_goes_ahead_when_the_one_with_the_turn_has_stopped(
    member, scans, other, monkeypatch
):
    reading, resumed, read = threading.Event(), threading.Event(), answering.TooMuchToSum.read

    def stop_the_first(unread, tx):
        if not reading.is_set():
            reading.set()
            assert resumed.wait(20)
        read(unread, tx)

    monkeypatch.setattr(answering.TooMuchToSum, "read", stop_the_first)
    monkeypatch.setattr(large_sums, "_LONGEST_WAIT", 0.05)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(member.consume, {"cost": 1})
        assert reading.wait(20)
        other.budget(member.path).consume({"cost": 2})
        resumed.set()
        first.result()
    assert member.remaining("cost") == 967


def test_a_draft_of_a_transaction_that_was_rolled_back_is_not_used(budget_store, scans):
    budget = budget_store.create_budget("b")
    budget.consume({"cost": 1})
    with budget_store.engine.connect() as connection:
        joined = budget_store.using(connection).budget("b")
        joined.consume({"cost": 100})
        joined.set_limits(YEARLY)
        assert joined.remaining("cost") == 899
        connection.rollback()
    budget.consume({"cost": 2})
    budget.set_limits(YEARLY)
    assert budget.remaining("cost") == 997


def test_a_draft_of_an_erased_budget_is_not_used_for_the_names_next_owner(
    member, scans, other, budget_store
):
    assert member.remaining("cost") == 970
    other.budget(member.path).erase(request_id="gdpr")
    other.budget("org").child("member").consume({"cost": 4})
    budget_store.budget(member.path).set_limits(YEARLY)
    assert budget_store.budget(member.path).remaining("cost") == 996


@pytest.mark.parametrize("many", [False, True])
def test_a_call_that_is_pruned_between_two_statements_is_counted_once(
    member, other, budget_clock, monkeypatch, many
):
    budget_clock.advance(1)
    other.create_budget("elsewhere").consume({"cost": 1})
    subtotals, pruning = PastCalls.pruned, [lambda: other.prune(budget_clock())]
    with other.engine.begin() as connection:  # as if something had been pruned before
        connection.exec_driver_sql("UPDATE budgetstore_journal SET prunes = 1")

    def read_and_then_prune(*arguments, **options):
        yield from subtotals(*arguments, **options)
        if pruning:
            assert pruning.pop()().holds == 2

    monkeypatch.setattr(answering, "MOST_SUMMED_UNDER_LOCK", -1 if many else 100)
    monkeypatch.setattr(PastCalls, "pruned", read_and_then_prune)
    if many and not other._executor.context.database.repository.reads_one_instant:
        pytest.skip("On a cluster, prune waits for a snapshot.")
    assert [member.remaining("cost") for _ in range(2)] == [970, 970]
    assert not pruning


def test_what_the_lots_paid_catches_up_like_any_other_sum(budget_store, other, scans, budget_clock):
    team = other.create_budget("org").child("team", limits={"cost": Allowance(100)})
    team.credit("cost", 50, request_id="pack")
    since, elsewhere = budget_clock(), other.create_budget("elsewhere")
    refunded, hold = elsewhere.consume({"cost": 30}, also=[team]), team.spend({"cost": 90})
    assert drawn(budget_store, team.path, since) == ({"allowance:lifetime": 30}, 30, 90, True)
    other.correct(refunded.hold_id, {"cost": 20}, event_id="refund", reason="goodwill")
    hold.commit({"cost": 85})
    team.reserve({"cost": 3})
    assert drawn(budget_store, team.path, since) == ({"allowance:lifetime": 100}, 105, 3, True)
    assert len(scans) == 1


def test_a_rolling_limits_draft_lasts_while_its_buckets_move_on(
    budget_store, other, scans, budget_clock
):
    budget_store.define_plan("pro", {"cost": 5_000})
    member = budget_store.create_budget("member", plan="pro")
    for amount in (1, 2, 4):
        budget_clock.advance(20)
        member.consume({"cost": amount})
    budget_store.define_plan("pro", {"cost": Limit(100, rolling=timedelta(seconds=60))})
    for left in (93, 94, 96, 100):
        assert member.remaining("cost") == left
        budget_clock.advance(21)
    assert len(scans) == 1


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("resource", ["cost", 'a "b" é%:x'])
def test_sums_are_exact_at_64_bits(budget_store, budget_clock, monkeypatch, many, resource):
    monkeypatch.setattr(answering, "MOST_SUMMED_UNDER_LOCK", -1 if many else 100)
    budget = budget_store.create_budget("b")
    budget.consume({resource: 2**62 + 1})
    budget_clock.advance(1)
    budget_store.prune(budget_clock())
    budget_store.apply([Consume("b", {resource: 2**61 - 1}), Consume("b", {resource: 2**61 - 9})])
    budget.reserve({resource: 5})
    budget.set_limits({resource: Limit(MAX, per="year")})
    assert budget.remaining(resource) == 3


def test_the_windows_of_one_change_are_added_up_together(budget_store, budget_clock):
    statements, counts = [], []
    event.listen(budget_store.engine, "before_cursor_execute", lambda *_: statements.append(1))
    for name, periods in ("one", ["year"]), ("five", ["minute", "hour", "day", "month", "year"]):
        budget = budget_store.create_budget(name)
        budget.consume({"cost": 1})
        statements.clear()
        budget.set_limits({"cost": [Limit(10, per=each) for each in periods]})
        counts.append(len(statements))
        assert budget.remaining("cost") == 9
    assert counts[0] == counts[1]


@pytest.mark.parametrize("form", ["anchored", "rolling"])
def test_the_windows_of_missed_revisions_are_added_up_together(budget_store, budget_clock, form):
    statements, counts, start = [], [], budget_clock()
    event.listen(budget_store.engine, "before_cursor_execute", lambda *_: statements.append(1))
    for name, revisions in ("few", 3), ("many", 20):
        budget_store.define_plan(name, {"cost": 1_000})
        member = budget_store.create_budget(name, plan=name)
        member.consume({"cost": 1})
        for number in range(revisions):
            budget_clock.advance(60)
            length = timedelta(hours=1 + number)
            window = {"rolling": length} if form == "rolling" else {"per": length, "anchor": start}
            budget_store.define_plan(name, {"cost": Limit(10, **window)})
        statements.clear()
        member.consume({"cost": 2})
        counts.append(len(statements))
        assert member.remaining("cost") == 7
    assert counts[0] == counts[1]
    assert budget_store.verify().problems == []


def test_a_hold_that_is_renamed_while_a_read_catches_up_is_counted(
    budget_store, other, scans, budget_clock, monkeypatch
):
    org, since = other.create_budget("org"), budget_clock()
    org.set_limits({"cost": Allowance(100)})
    assert drawn(budget_store, "org", since).total == 0
    org.child("leaver").consume({"cost": 7})
    erasing, steps = (
        [lambda: other.budget("org/leaver").erase(request_id="gdpr")],
        cached_sums.replay_holds,
    )

    def erase_and_then_replay(*arguments):
        if erasing:
            erasing.pop()()
        return steps(*arguments)

    monkeypatch.setattr(cached_sums, "replay_holds", erase_and_then_replay)
    assert drawn(budget_store, "org", since).total == 7


def test_a_draft_whose_budget_was_erased_before_it_was_kept_is_not_used(
    budget_store, other, scans, budget_clock, monkeypatch
):
    def make_and_spend(amount):
        other.create_budget("b", limits={"cost": Allowance(100)}).consume({"cost": amount})

    def erase_and_then_keep(draft, tx):
        monkeypatch.setattr(CachedSum, "to_keep", to_keep)
        other.budget("b").erase(request_id="gdpr")
        make_and_spend(4)
        return to_keep(draft, tx)

    since, to_keep = budget_clock(), CachedSum.to_keep
    make_and_spend(30)
    monkeypatch.setattr(CachedSum, "to_keep", erase_and_then_keep)
    with budget_store.engine.connect() as connection:  # whose statements share no snapshot
        assert drawn(budget_store.using(connection), "b", since).total == 4
