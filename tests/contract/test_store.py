"""Opening a store, and what holds for every handle on one database."""

import pickle
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from traceback import format_exception

import pytest

from budgetstore import (
    BudgetExceededError,
    BudgetStore,
    InvalidInputError,
    InvariantError,
    SchemaError,
    StorageError,
)
from tests.contract.helpers import FREE, GRANT, authorized, expect, raises, usage, used


def test_the_descriptors_are_those_of_a_single_node(store):
    expect(
        store,
        guarantee_level="single_node_atomic",
        authority_profile="authoritative_hold_event",
        metering_profile="max_cost_preauthorize_then_reconcile_actual",
    )


def test_only_migrate_makes_the_schema(open_store, empty_url):
    store = open_store(empty_url)
    for call in (store.check, store.events, lambda: authorized(store), store.reap_expired):
        with raises(SchemaError, "migrate"):
            call()
    store.migrate()
    store.check()
    assert store.authorize(GRANT, "r")


def test_the_constructor_does_no_io(open_store, tmp_path):
    open_store(f"sqlite:///{tmp_path / 'new.db'}").budget("org")
    assert not (tmp_path / "new.db").exists()


def test_another_database_is_refused_by_name(open_store):
    with raises(InvalidInputError, "mysql"):
        open_store("mysql://127.0.0.1/budgets")


def test_no_message_shows_a_password(open_store):
    password = "hunter2"
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        where = f"127.0.0.1:{refusing.getsockname()[1]}/budgets"
        for url in (
            f"postgresql://ann:{password}@{where}",
            f"postgres://ann@{where}?password={password}",
            f"mysql://ann:{password}@{where}",
            f"postgresql:/ann:{password}@{where}",
        ):
            shown = []
            with pytest.raises((StorageError, InvalidInputError)) as caught:
                store = open_store(url, lock_timeout=0)
                shown.append(repr(store))
                store.check()
            assert password not in "".join(shown + format_exception(caught.value))


def test_the_default_clock_is_utc_now(store, open_store):
    before = datetime.now(UTC)
    hold = store.hold(authorized(open_store(clock=None)))
    assert before <= hold.admitted_at <= datetime.now(UTC)


def test_each_in_memory_store_is_its_own_database(open_store):
    first, second = open_store("sqlite://"), open_store("sqlite://")
    for store in (first, second):
        store.migrate()
    first.spend(GRANT, "r", budget=first.create_budget("org")).commit(5)
    assert (usage(first), usage(second)) == ((1, 0, 5), None)
    assert first.verify().ok


def test_an_in_memory_store_is_one_for_all_its_threads():
    with BudgetStore("sqlite://") as store, ThreadPoolExecutor(4) as pool:
        store.migrate()
        assert sum(pool.map(lambda n: store.authorize(FREE, str(n)).allowed, range(20))) == 10
        assert store.verify().ok


def test_what_a_handle_remembers_never_outvotes_the_database(store, open_store, org):
    other = open_store()
    hold_id = authorized(store, "a")
    other.reverse(hold_id)
    with raises(InvariantError):
        store.capture(hold_id)
    theirs = other.budget("org")
    org.consume({"cost": 1})
    hold = theirs.reserve({"cost": 99})
    with raises(BudgetExceededError, reserved=99):
        org.consume({"cost": 1})
    hold.release()
    assert org.consume({"cost": 99})
    assert used(theirs) == (100, 0)


def test_arguments_and_results_pickle(store, org):
    decision = store.authorize(GRANT, "r", budget=org)
    values = [GRANT, decision, org.snapshot(), store.holds(), store.events()]
    copies = pickle.loads(pickle.dumps(values))
    assert copies == values
    assert store.authorize(copies[0], "r", budget=org).replayed
