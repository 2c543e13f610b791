"""KeyboardInterrupt in one thread, while others share its commit."""

import gc
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from inspect import isfunction
from itertools import count
from random import Random

import pytest

from budgetstore import BudgetStore
from budgetstore.leases.supply import Supply
from budgetstore.storage.connections.link import Link
from budgetstore.storage.connections.pool import SidePool, Waiter
from budgetstore.storage.database import Database
from budgetstore.storage.sql_runner import SqlRunner
from budgetstore.storage.transaction import Transaction
from budgetstore.work.memory import Memory
from budgetstore.work.unit import UnitOfWork
from budgetstore.work.waiting.threads import Threads
from tests.concurrency.observing import (
    assert_no_open_transaction,
    connected,
    connections_in_use,
    in_line,
    locked,
)
from tests.concurrency.racing import counters
from tests.support.waiting import PATIENCE, wait_until
from tests.support.ways import way_in

COST = {"cost": 1}
STEPS = {
    step.__code__
    for step in (
        Transaction.run,
        Transaction.run_many,
        Transaction.fetch,
        Transaction.fetch_write,
        Transaction.commit,
        Transaction.__exit__,
        UnitOfWork._deliver,
        Memory.keep,
    )
}


def interrupted_at(point, call, *arguments, interrupt=KeyboardInterrupt, among=STEPS):
    """Interrupt the call on its way into or out of a step, at the numbered such point."""
    points = count()

    def watch(frame, event, _):
        if event in ("call", "return") and frame.f_code in among and next(points) == point:
            raise interrupt()

    sys.setprofile(watch)
    try:
        return call(*arguments)
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("remembered", [True, False], ids=["guarded", "locked"])
def test_interrupting_a_shared_commit_at_any_step_spares_the_other_callers(
    budget_url, budget_store, budget_clock, org, remembered
):
    go = threading.Event()

    def clock():
        assert go.wait(PATIENCE)
        return budget_clock()

    with ExitStack() as stack:
        store = stack.enter_context(BudgetStore(budget_url, clock=clock, lock_timeout=PATIENCE))
        pool = stack.enter_context(ThreadPoolExecutor(4))
        connection = stack.enter_context(connected(budget_url))
        stack.callback(go.set)
        budget = store.budget("org")
        for point in count():
            # The first call stops at the clock. The second then leads a commit of three.
            go.clear()
            cost = COST if remembered else {f"unseen-{point}": 1}
            calls = []
            for call in (
                (budget.spend, COST),
                (interrupted_at, point, budget.spend, cost),
                (budget.spend, cost),
                (budget.spend, cost),
            ):
                calls.append(pool.submit(*call))
                wait_until(lambda: in_line(store) == len(calls) - 1)  # noqa: B023
            go.set()
            interrupted = isinstance(calls[1].exception(), KeyboardInterrupt)
            owned = [call.result() for call in calls if not (interrupted and call is calls[1])]
            left_open = budget_store.holds(disposition="open")
            assert {hold.hold_id for hold in left_open} == {hold.id for hold in owned}, point
            assert_no_open_transaction(connection)
            for hold in owned:
                hold.release()
            if not interrupted:
                break
    assert point >= 6
    assert budget_store.verify().problems == []


def steps_of(*classes):
    return {each.__code__ for kind in classes for each in vars(kind).values() if isfunction(each)}


class TimeLimit(Exception):
    """What a task queue raises from a signal handler."""


@pytest.mark.parametrize("remembered", [True, False], ids=["guarded", "locked"])
def test_an_exception_from_a_signal_handler_is_never_swallowed(store, budget_url, org, remembered):
    budget = store.budget("org")
    budget.spend(COST).release()
    raised = []

    def time_limit():
        raised.append(TimeLimit())
        return raised[-1]

    with connected(budget_url) as connection:
        for point in count():
            cost = COST if remembered else {f"unseen-{point}": 1}
            try:
                interrupted_at(point, budget.spend, cost, interrupt=time_limit).release()
                break
            except TimeLimit:
                assert store.holds(disposition="open") == []
                assert connections_in_use(store) == 0
                assert_no_open_transaction(connection)
    assert point == len(raised) >= 6


@pytest.mark.parametrize("call", ["write", "read"])
def test_no_interrupt_in_the_plumbing_costs_a_connection_or_a_turn(budget_url, org, call):
    plumbing = steps_of(Threads, Database, SidePool, Link, Transaction, SqlRunner, Waiter)
    with BudgetStore(way_in(budget_url), pool_size=1, lock_timeout=PATIENCE) as store:
        budget = store.budget("org")
        work = partial(budget.consume, COST) if call == "write" else store.events
        for point in count():
            budget.consume({"cost": 0})
            try:
                interrupted_at(point, work, interrupt=TimeLimit, among=plumbing)
                break
            except TimeLimit:
                assert (connections_in_use(store), in_line(store)) == (0, None), point
    assert point > 20


def test_an_interrupted_settlement_is_finished_first(store, org):
    def leave(hold):
        with hold:
            hold.report(COST)

    for point in count():
        hold = store.budget("org").spend({"cost": 2})
        try:
            interrupted_at(point, leave, hold, interrupt=TimeLimit)
            break
        except TimeLimit:
            assert counters(org) == (point + 1, 0)
    assert point >= 6


def test_an_interrupted_release_is_finished_first(store, org):
    for point in count():
        hold = store.budget("org").spend(COST)
        try:
            interrupted_at(point, hold.release, interrupt=TimeLimit)
            break
        except TimeLimit:
            assert counters(org) == (0, 0)
    assert point >= 6


def test_no_interrupt_leaves_a_lease_unable_to_close(store, org):
    plumbing = steps_of(Supply)
    for point in count():
        lease = store.budget("org").lease(COST, ttl=PATIENCE)
        try:
            interrupted_at(point, lease.consume, COST, interrupt=TimeLimit, among=plumbing)
            break
        except TimeLimit:
            closing = threading.Thread(target=lease.close, daemon=True)
            closing.start()
            closing.join(10)
            assert not closing.is_alive(), point
    lease.close()
    assert point > 10


def test_time_limits_reach_their_thread_and_no_other(budget_url, budget_store):
    """A real timer, which can fire between any two instructions of a shared commit."""
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("Signals reach only the main thread.")
    random, stop, fired = Random(0), threading.Event(), []

    def time_limit(*_):
        fired.append(TimeLimit())
        raise fired[-1]

    def keep_consuming(name):
        calls = 0
        while not stop.is_set():
            calls += budget.consume({name: 1}).allowed
        return calls

    def press():
        time.sleep(random.uniform(0.001, 0.01))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    budget_store.create_budget("org")
    with ExitStack() as stack:
        # Python discards an exception that lands in the finalizer of an earlier test's garbage.
        gc.disable()
        stack.callback(gc.enable)
        stack.callback(signal.signal, signal.SIGUSR1, signal.signal(signal.SIGUSR1, time_limit))
        given = way_in(budget_url, "engine")
        store = stack.enter_context(BudgetStore(given, pool_size=2, lock_timeout=PATIENCE))
        pool, budget = stack.enter_context(ThreadPoolExecutor(4)), store.budget("org")
        stack.callback(stop.set)
        others = {name: pool.submit(keep_consuming, name) for name in "abc"}
        for number in range(60):
            asked = threading.Lock()
            asked.acquire()
            pool.submit(lambda asked=asked: (asked.acquire(), press()))
            with pytest.raises(TimeLimit):
                asked.release()
                while len(fired) == number:
                    budget.consume({"main": 1})
        stop.set()
        calls = {name: future.result() for name, future in others.items()}
        assert (connections_in_use(store), in_line(store)) == (0, None)
        resources = budget.snapshot().resources
        assert {name: resources[name].consumed for name in calls} == calls
    assert budget_store.verify().problems == []


@pytest.fixture
def press_ctrl_c():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("place", ["leading", "following"])
def test_ctrl_c_during_a_lock_wait_ends_only_that_call(
    store_with_one_line, budget_url, org, press_ctrl_c, place
):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("Signals reach only the main thread.")
    store = store_with_one_line
    budget = store.budget("org")

    def spend_when(ahead):
        wait_until(lambda: in_line(store) == ahead)
        return budget.spend({"cost": 10})

    def interrupt():
        wait_until(lambda: in_line(store) == 1)
        press_ctrl_c()

    with ThreadPoolExecutor(2) as pool, locked(budget_url, "org"):
        other = pool.submit(spend_when, 0 if place == "leading" else None)
        if place == "following":
            wait_until(lambda: in_line(store) == 0)
        with pytest.raises(KeyboardInterrupt):
            pool.submit(interrupt)
            budget.spend(COST)
    other.result().commit_all()
    assert counters(org) == (10, 0)
