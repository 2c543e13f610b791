"""Erasures that are killed, overlap each other, or meet other callers."""

import os
import signal
from contextlib import suppress
from datetime import timedelta
from io import StringIO
from itertools import count

import pytest
from sqlalchemy import create_engine

from budgetstore import (
    BudgetCancelledError,
    BudgetStore,
    BusyError,
    Consume,
    DuplicateRequestError,
    InvariantError,
    NotFoundError,
    OutcomeUnknownError,
    TransactionError,
)
from budgetstore.operations.retention import erasing, pruning
from budgetstore.work import recovery
from tests.erasing.person import CHILD, GRANT, MARK, ROOT, amounts, bystanders, join, live, traces
from tests.support.processes import CONTEXT, run_in_processes
from tests.support.proxy import CommitProxy
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.usefixtures("small_batches")
either = pytest.mark.parametrize("path", [ROOT, CHILD], ids=["root", "child"])


@pytest.fixture
def store(budget_url, clock):
    with BudgetStore(budget_url, clock=clock) as store:
        yield store
        assert store.verify().problems == []


class Stop(Exception):
    pass


def stop(_):
    raise Stop


def begin(budget, request_id="ticket"):
    with pytest.raises(Stop):
        budget.erase(request_id=request_id, progress=stop)


def erase_one_batch_and_die(url, path):
    erasing._BATCH, erasing._SMALL_ROWS = 25, 12
    with BudgetStore(url) as store:
        store.budget(path).erase(
            request_id="ticket", progress=lambda _: os.kill(os.getpid(), signal.SIGKILL)
        )


def test_a_process_killed_after_each_batch_gets_to_the_end(store, clock, budget_url):
    live(store, clock, ROOT)
    before = bystanders(store)
    for kills in range(40):  # noqa: B007
        process = CONTEXT.Process(target=erase_one_batch_and_die, args=(budget_url, ROOT))
        process.start()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            break
    assert (process.exitcode, kills > 5) == (0, True)
    assert traces(store, ROOT) == []
    assert bystanders(store) == before


@either
def test_between_any_two_batches_only_the_subtree_is_stopped(store, clock, path):
    person = live(store, clock, path)
    events, followed = store.events(), [store.follow(limit=1)]
    before = [each for each in store.snapshots() if MARK not in each.path]
    for batches in count():  # noqa: B007
        begin(person)
        followed.append(store.follow(followed[-1].cursor, limit=4))
        assert store.snapshots() == before
        with pytest.raises((BudgetCancelledError, NotFoundError)) as caught:
            person.consume({"cost": 1})
        if caught.type is NotFoundError:
            break
    followed.append(store.follow(followed[-1].cursor))
    assert batches > 10
    assert amounts(event for page in followed for event in page.events) == amounts(events)
    assert traces(store, path) == []


def test_nothing_is_written_on_the_subtree_meanwhile(store, clock, budget_url):
    person = live(store, clock, CHILD)
    begin(person)
    for call in (
        person.resume,
        lambda: person.child("new"),
        lambda: person.credit("tokens", 1, request_id="late"),
        lambda: store.budget(f"{CHILD}/{MARK}-team").set_limits({"cost": 1}),
        lambda: store.budget("other").consume({"cost": 1}, also=[person]),
        lambda: store.spend(GRANT, "late", exposure=1, budget=person),
    ):
        with pytest.raises(BudgetCancelledError):
            call()
    with BudgetStore(budget_url, lock_timeout=0.2) as hasty:
        for call in (hasty.verify, lambda: hasty.export_to(StringIO())):
            with pytest.raises(BusyError, match="erase it again"):
                call()
    person.erase(request_id="ticket")


@either
def test_prune_may_run_between_any_two_batches(store, clock, path):
    person = live(store, clock, path)
    clock.advance(timedelta(days=2))
    person.erase(request_id="ticket", progress=lambda _: store.prune(clock()))
    assert traces(store, path) == []


def test_a_prune_that_was_overtaken_does_not_bring_a_root_back(store, clock, monkeypatch):
    person = live(store, clock, ROOT)
    clock.advance(timedelta(days=2))

    def overtake(_):  # after prune has found its batch, and before it locks it
        monkeypatch.undo()
        person.erase(request_id="ticket")

    monkeypatch.setattr(pruning, "start_checking_digests", overtake)
    store.prune(clock())
    assert traces(store, ROOT) == []


def test_a_slow_eraser_leaves_the_next_owner_alone(store, clock):
    person = live(store, clock, ROOT)

    def overtake(_):
        person.erase(request_id="another ticket")
        join(store, ROOT).consume({"cost": 1}, request_id="the heir's")

    person.erase(request_id="ticket", progress=overtake)
    person.erase(request_id="ticket")
    person.erase(request_id="another ticket")
    assert [hold.request_id for hold in store.holds(budget=person)] == ["the heir's"]


def test_an_ancestor_finishes_an_erasure_below_it(store, clock):
    person = live(store, clock, ROOT)
    team = store.budget(f"{ROOT}/{MARK}-team")
    begin(team, "the team's")
    person.erase(request_id="ticket")
    assert traces(store, ROOT, team.path) == []
    heir = join(store, ROOT).child(team.name)
    heir.erase(request_id="the team's")
    assert heir.remaining("cost") == 100


def spend_or_erase(worker, url, path, going):
    """Gives how many calls were charged. The first three workers spend, and the rest erase."""
    erasing._BATCH, erasing._SMALL_ROWS = 7, 4
    with BudgetStore(create_engine(url), lock_timeout=PATIENCE) as store:
        if worker < 3:
            return spend_until_erased(store, path, worker, going)
        assert going.wait(PATIENCE)
        for _ in range(5_000):
            with suppress(InvariantError):
                store.budget(path).erase(request_id="ticket")
                return 0
    raise AssertionError("a hold was always open")


def spend_until_erased(store, path, worker, going):
    for number in range(5_000):
        call = {"request_id": f"{MARK}-{worker}-{number}", "also": ["org"]}
        try:
            if worker:
                store.budget(path).consume({"cost": 1}, **call)
            else:
                store.budget(path).spend({"cost": 2}, **call).commit({"cost": 1})
        except BudgetCancelledError:
            store.budget("org").consume({"cost": 1})
        except NotFoundError:
            return number
        if number == 10:
            going.set()
    raise AssertionError("the budget was never erased")


@either
def test_spenders_are_charged_once_or_not_at_all(budget_url, path):
    with BudgetStore(budget_url) as store:
        org = store.create_budget("org", limits={"cost": 10**6})
        store.create_budget(path) if path == ROOT else org.child(MARK)
        charged = sum(run_in_processes(spend_or_erase, 5, budget_url, path, CONTEXT.Event()))
        assert org.remaining("cost") == 10**6 - charged
        assert traces(store, path) == []
        assert store.verify().problems == []


@pytest.mark.budgetstore_db("postgresql")
def test_looking_up_a_lost_commit_does_not_bring_a_root_back(store, budget_url, clock, monkeypatch):
    person, landed = store.create_budget(ROOT), recovery.landed

    def erase_first(*arguments):
        person.erase(request_id="ticket")
        return landed(*arguments)

    monkeypatch.setattr(recovery, "landed", erase_first)
    with CommitProxy(budget_url) as proxy, BudgetStore(proxy.url, clock=clock) as cut_off:
        proxy.arm("after")
        with pytest.raises((DuplicateRequestError, NotFoundError)):
            cut_off.budget(ROOT).consume({"cost": 1})
    assert traces(store, ROOT) == []


@pytest.mark.budgetstore_db("postgresql")
def test_giving_back_an_unknown_hold_does_not_bring_a_root_back(store, budget_url, clock):
    person = store.create_budget(ROOT)
    with (
        CommitProxy(budget_url) as proxy,
        BudgetStore(proxy.url, clock=clock, lock_timeout=0.1) as cut_off,
    ):
        proxy.arm("before", then_refuse=True)
        with pytest.raises(OutcomeUnknownError):
            cut_off.budget(ROOT).spend({"cost": 1})
        person.erase(request_id="ticket")
        proxy.restore()
    assert traces(store, ROOT) == []


def test_a_failed_call_in_a_batch_does_not_bring_a_root_back(store):
    store.create_budget("org")
    store.create_budget(ROOT).erase(request_id="ticket")
    failed, allowed = store.apply([Consume(ROOT, {"cost": 1}), Consume("org", {"cost": 1})])
    assert (type(failed), allowed.allowed) == (NotFoundError, True)
    assert traces(store, ROOT) == []


def test_it_cannot_be_joined(store):
    store.create_budget("ann")
    with store.engine.begin() as connection, pytest.raises(TransactionError, match="erase"):
        store.using(connection).budget("ann").erase(request_id="ticket")
