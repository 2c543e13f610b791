"""Erasures that are killed, overlap each other, or meet other callers."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from io import StringIO
from itertools import count
from threading import Event

import pytest

from budgetstore import (
    BudgetCancelledError,
    BudgetStore,
    BusyError,
    Consume,
    InvariantError,
    NotFoundError,
    TransactionError,
)
from budgetstore.operations import erasing, pruning
from tests.erasing.person import CHILD, GRANT, MARK, ROOT, amounts, bystanders, join, live, traces
from tests.support.processes import CONTEXT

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


@either
def test_spenders_are_charged_once_or_not_at_all(store, budget_url, clock, path):
    org = store.create_budget("org", limits={"cost": 10**6})
    person = store.create_budget(path) if path == ROOT else org.child(MARK)
    going = Event()

    def spend(worker):
        charged = 0
        with BudgetStore(budget_url, clock=clock) as own:
            for number in range(5_000):
                call = {"request_id": f"{MARK}-{worker}-{number}", "also": ["org"]}
                try:
                    if worker:
                        own.budget(path).consume({"cost": 1}, **call)
                    else:
                        own.budget(path).spend({"cost": 2}, **call).commit({"cost": 1})
                    charged += 1
                except BudgetCancelledError:
                    own.budget("org").consume({"cost": 1})
                    charged += 1
                except NotFoundError:
                    return charged
                if number == 10:
                    going.set()
        pytest.fail("the budget was never erased")

    def erase():
        assert going.wait(60)
        for _ in range(5_000):
            with suppress(InvariantError):
                return person.erase(request_id="ticket")
        pytest.fail("a hold was always open")

    with ThreadPoolExecutor(5) as pool:
        erasers = [pool.submit(erase) for _ in range(2)]
        charged = sum(pool.map(spend, range(3)))
        assert [each.result() for each in erasers] == [None, None]
    assert org.remaining("cost") == 10**6 - charged
    assert traces(store, path) == []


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
