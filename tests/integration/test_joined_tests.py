"""`budgetstore.testing.joined`, as in a fixture that rolls each test back."""

from budgetstore import Grant
from budgetstore.testing import joined
from tests.integration.drivers import bare
from tests.integration.workloads import GRANT, in_threads, make_every_call


def test_every_call_goes_through_the_connection_and_is_rolled_back(app, engine, store, tmp_path):
    connection = app.connection(engine)
    for _ in range(2):
        with joined(bare(store), bare(connection)):
            make_every_call(store, tmp_path / "export")
            assert store.events()
        connection.rollback()
        assert store.events() == []


def test_handles_made_before_it_are_joined_until_it_ends(app, engine, store):
    org, connection = store.create_budget("org", limits={"cost": 10}), app.connection(engine)
    earlier = org.reserve({"cost": 3})
    with joined(bare(store), bare(connection)):
        earlier.commit({"cost": 3})
        with org.spend({"cost": 7}):
            pass
        assert (org.remaining("cost"), app.store().budget("org").remaining("cost")) == (0, 7)
    connection.rollback()
    assert org.consume({"cost": 7})
    assert app.store().budget("org").remaining("cost") == 0


def test_calls_from_several_threads_take_turns(app, engine, store):
    connection = app.connection(engine)
    with joined(bare(store), bare(connection)):
        in_threads(4, lambda index: store.spend(Grant(f"g{index}"), "r", exposure=1).commit(1))
        assert sum(in_threads(4, lambda index: store.authorize(GRANT, str(index)).allowed)) == 4
        assert len(store.usages()) == 5
