"""What a call costs on the wire, while another process spends the same budget."""

from functools import partial

import pytest
from sqlalchemy import event

from budgetstore import BudgetStore, Limit
from tests.integration.drivers import POSTGRES, on, sync_engine
from tests.support.processes import CONTEXT
from tests.support.proxy import CommitProxy
from tests.support.ways import trace

pytestmark = on(*POSTGRES)
HELD, SPENT = {"cost": 10}, {"cost": 7}
TAGS = {"model": "gpt-5", "feature": "search", "region": "eu"}


def spend_when_asked(pipe):
    while url := pipe.recv():
        with BudgetStore(url) as store:
            store.budget("org/team").spend(HELD).commit(SPENT)
        pipe.send("done")


@pytest.fixture(scope="module")
def neighbour():
    ours, theirs = CONTEXT.Pipe()
    process = CONTEXT.Process(target=spend_when_asked, args=(theirs,))
    process.start()
    theirs.close()
    yield lambda url: (ours.send(url), ours.recv())
    ours.send(None)
    process.join()


@pytest.fixture
def proxy(request, app):
    monthly = {"cost": Limit(10**6, per="month")}
    app.store().create_budget("org", limits=monthly).child("team", limits=monthly)
    pooled = getattr(request, "param", None) == "pgbouncer"
    url = request.getfixturevalue("pgbouncer")(app.url) if pooled else app.url
    with CommitProxy(url) as proxy:
        yield proxy
        app.close()


@pytest.fixture
def counted(app, proxy, neighbour):
    def counted(call, *arguments):
        neighbour(app.url)
        before = proxy.round_trips
        return call(*arguments), proxy.round_trips - before

    return counted


def listen(engine):
    trace(sync_engine(engine))
    for name in ("before_cursor_execute", "begin", "commit", "engine_connect"):
        event.listen(sync_engine(engine), name, lambda *_: None)


@pytest.mark.parametrize(
    ("proxy", "listening"),
    [("direct", False), ("direct", True), ("pgbouncer", True)],
    ids=["default", "listeners", "pgbouncer"],
    indirect=["proxy"],
)
def test_a_warm_call_is_one_round_trip_and_a_cold_one_two(app, proxy, counted, listening):
    engine = app.engine(proxy.url)
    if listening:
        listen(engine)
    app.store(engine).budget("org/team").spend(HELD).commit(SPENT)  # which connects

    team, trips = app.store(engine).budget("org/team"), []
    for _ in range(4):
        hold, spending = counted(partial(team.spend, tags=TAGS), HELD)
        trips += [spending, counted(hold.commit, SPENT)[1]]
    assert trips == [2, 1, 1, 1, 1, 1, 1, 1]
    assert counted(team.remaining, "cost") == (10**6 - 14 * 7, 1)


def test_a_page_takes_four_and_one_of_a_budget_looks_for_that_too(app, proxy, counted):
    store = app.store(app.engine(proxy.url))
    org = store.budget("org")
    org.spend(HELD).commit(SPENT)
    pages = [store.events, store.holds, store.usages, org.children, partial(org.history, "cost")]
    pages += [partial(store.follow, store.follow(limit=1).cursor, 1)]
    pages += [partial(store.events, budget=org)]
    for page in pages:
        page()  # asyncpg has each new statement described
    assert [counted(page)[1] for page in pages] == [4, 4, 4, 5, 5, 5, 6]


def test_a_joined_call_adds_three(app, proxy, counted):
    engine = app.engine(proxy.url)
    connection = app.connection(engine)
    team, trips = app.store(engine).using(connection).budget("org/team"), []
    for _ in range(4):
        connection.exec_driver_sql("SELECT 1")
        trips.append(counted(team.consume, SPENT)[1])
        connection.commit()
    assert trips[1:] == [3, 3, 3]
