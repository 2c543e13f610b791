import subprocess
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from threading import Event

import pytest
from sqlalchemy import make_url

from budgetstore import BudgetStore, BusyError, Grant, HistoryPrunedError, InvalidInputError
from budgetstore.testing.local_postgres import find_binaries
from tests.operations.history import SECOND, exported, traffic

on_postgresql = pytest.mark.budgetstore_db("postgresql")


def write(store, *names):
    for name in names:
        store.authorize(Grant(name), "r", event_id=name)


def read(store, cursor=None, limit=100):
    page = store.follow(cursor, limit)
    return [event.event_id for event in page.events], page.cursor


def drain(store, cursor=None, limit=100):
    events = []
    while (page := store.follow(cursor, limit)).events:
        events, cursor = events + page.events, page.cursor
    return events, page.cursor


@pytest.mark.parametrize("limit", [1, 2, 100])
def test_pages_of_any_size_add_up_to_the_journal(filled, limit):
    write(filled, "a", "b", "c")
    assert drain(filled, limit=limit)[0] == filled.events()


def test_a_cursor_from_an_empty_journal_sees_the_first_event(store):
    nothing, cursor = read(store)
    write(store, "a")
    assert (nothing, read(store, cursor)[0]) == ([], ["a"])


def test_a_cursor_can_be_read_again_and_stays_put_at_the_end(store):
    write(store, "a", "b")
    _, cursor = read(store, limit=1)
    events, end = read(store, cursor)
    assert read(store, cursor) == (events, end)
    assert (events, read(store, end)) == (["b"], ([], end))


@on_postgresql
def test_an_event_that_commits_after_a_later_one_is_not_missed(store):
    with store.engine.connect() as slow, store.engine.connect() as abandoned:
        write(store.using(slow), "slow")
        write(store.using(abandoned), "abandoned")
        write(store, "quick")
        first, cursor = read(store)
        slow.commit()
    write(store, "last")
    assert (first, read(store, cursor)[0]) == (["quick"], ["slow", "last"])
    assert read(store)[0] == ["quick", "slow", "last"]
    assert [event.event_id for event in store.events()] == ["slow", "quick", "last"]


def test_followers_beside_writers_all_see_every_event_once_and_in_one_order(store):
    finished = Event()

    def follow(limit):
        seen, cursor, last_round = [], None, False
        while not last_round:
            last_round = finished.wait(0.005)
            events, cursor = drain(store, cursor, limit)
            seen += events
        return seen

    with ThreadPoolExecutor(3) as pool:
        followers = [pool.submit(follow, limit) for limit in (3, 7, 100)]
        try:
            with traffic(store) as (keep_busy, _):
                keep_busy(100)
        finally:
            finished.set()
        first, *others = (follower.result() for follower in followers)
    assert others == [first, first]
    # A stable sort keeps the order within each grant.
    assert sorted(first, key=lambda event: event.capability_id or "") == sorted(
        store.events(), key=lambda event: event.capability_id or ""
    )


def test_a_joined_follower_sees_its_own_events_and_a_rollback_takes_them_back(store):
    write(store, "a")
    with store.engine.connect() as connection:
        write(store.using(connection), "undone")
        seen, cursor = read(store.using(connection))
    assert seen == ["a", "undone"]
    assert read(store)[0] == ["a"]
    with pytest.raises(InvalidInputError, match="rolled back"):
        store.follow(cursor)


def test_a_joined_followers_cursor_holds_once_it_commits(store):
    write(store, "a")
    with store.engine.begin() as connection:
        _, cursor = read(store.using(connection))
    write(store, "b")
    assert read(store, cursor)[0] == ["b"]


@on_postgresql
def test_an_open_follower_holds_up_other_followers_but_no_writer(store, budget_url):
    write(store, "a")
    with store.engine.connect() as connection, BudgetStore(budget_url, lock_timeout=0.1) as other:
        read(store.using(connection))
        write(other, "b")
        with pytest.raises(BusyError):
            other.follow()
    assert read(store)[0] == ["a", "b"]


def out_of_order(store):
    """A cursor that has seen a later event, and is still owed an earlier one."""
    with store.engine.begin() as connection:
        write(store.using(connection), "slow")
        write(store, "quick")
        return read(store)[1]


@on_postgresql
def test_a_cursor_survives_a_dump_and_restore(store, budget_url, empty_postgres_url):
    if (folder := find_binaries()) is None:
        pytest.skip("pg_dump is not installed.")
    source, target = (
        make_url(url).set(drivername="postgresql").render_as_string(hide_password=False)
        for url in (budget_url, empty_postgres_url)
    )
    cursor = out_of_order(store)
    dump = subprocess.run([folder / "pg_dump", "-Fc", source], capture_output=True)
    if b"version mismatch" in dump.stderr:
        pytest.skip("pg_dump is older than the server.")
    subprocess.run([folder / "pg_restore", "-d", target], input=dump.stdout, check=True)
    with BudgetStore(empty_postgres_url) as restored:
        write(restored, "new")
        assert read(restored, cursor)[0] == ["slow", "new"]
        assert restored.verify().ok


@on_postgresql
def test_a_cursor_survives_a_move_to_sqlite_and_back(store, new_store):
    cursor = out_of_order(store)
    owed = ["slow"]
    for kind in ("sqlite", "postgresql"):
        text, store = exported(store), new_store(kind)
        store.import_from(StringIO(text))
        write(store, kind)
        owed.append(kind)
        assert read(store, cursor)[0] == owed


@pytest.mark.parametrize(
    "cursor",
    ["", "7", 7, b"v1.1.1.0", "v2.1.1.0", "v1.1.1", "v1.-1.1.0", "v1.1.1.0\n", f"v1.{2**70}.1.0"],
)
def test_a_malformed_cursor_is_named(store, cursor):
    with pytest.raises(InvalidInputError) as raised:
        store.follow(cursor)
    assert raised.value.argument == "cursor"


@pytest.mark.parametrize("cursor", ["v1.2.2.0", "v1.1.2.0", "v1.0.2.0", "v1.1.1.3"])
def test_a_cursor_that_this_database_never_gave_is_refused(store, cursor):
    write(store, "a")
    read(store)
    with pytest.raises(InvalidInputError, match="another database"):
        store.follow(cursor)


@pytest.mark.parametrize("limit", [0, -1, True, None, 1.5])
def test_a_bad_limit_is_named(store, limit):
    with pytest.raises(InvalidInputError) as raised:
        store.follow(limit=limit)
    assert raised.value.argument == "limit"


@pytest.mark.parametrize("read_by_another", [False, True])
def test_a_follower_is_told_when_it_has_lost_events_to_a_prune(
    store, budget_clock, read_by_another
):
    write(store, "open")
    _, cursor = read(store)
    store.spend(Grant("g"), "r", exposure=1).commit(1)
    if read_by_another:
        read(store)
    store.prune(budget_clock() + SECOND)
    with pytest.raises(HistoryPrunedError):
        store.follow(cursor)
    seen, cursor = read(store)
    write(store, "new")
    assert (seen, read(store, cursor)[0]) == (["open"], ["new"])


def test_a_follower_that_keeps_up_is_not_disturbed_by_prunes(store, budget_clock):
    cursor = None
    for request_id in "abc":
        store.spend(Grant("g"), request_id, exposure=1).commit(1)
        seen, cursor = read(store, cursor)
        assert len(seen) == 3
        assert store.prune(budget_clock() + SECOND).events == 3


def test_a_follower_that_starts_after_a_prune_pages_through_what_is_left(store, budget_clock):
    write(store, "a", "b")
    store.spend(Grant("g"), "r", exposure=1).commit(1)
    write(store, "c")
    read(store)
    store.prune(budget_clock() + SECOND)
    assert [event.event_id for event in drain(store, limit=1)[0]] == ["a", "b", "c"]


@pytest.mark.anyio
async def test_the_async_store_takes_the_same_cursors(store, async_budget_store):
    write(store, "a")
    page = await async_budget_store.follow()
    write(store, "b")
    assert await async_budget_store.follow(page.cursor) == store.follow(page.cursor)
    assert read(store, page.cursor)[0] == ["b"]
