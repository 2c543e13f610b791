"""A database that release 0.2.0 distributed, and then wrote to, upgrades on its cluster."""

import pytest

from budgetstore import BudgetStore, DuplicateRequestError, migrations
from budgetstore.testing import Clock
from budgetstore.testing.postgres import connect
from tests.released import history
from tests.released.cluster_0_2 import GRANT, RECORDING, SEPARATOR
from tests.released.history_0_2 import NOW
from tests.released.loading import load_dump, recorded
from tests.support.cluster import worker_commands

_STRUCTURE = """
    SELECT indexdef FROM pg_indexes WHERE starts_with(tablename, 'budgetstore_')
    UNION ALL
    SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable)
    FROM information_schema.columns WHERE starts_with(table_name, 'budgetstore_')
    UNION ALL
    SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint
    WHERE starts_with(conrelid::regclass::text, 'budgetstore_') AND pg_table_is_visible(conrelid)
    UNION ALL
    SELECT logicalrelid::text || partmethod::text FROM pg_dist_partition"""


@pytest.fixture(scope="module")
def upgraded(cluster):
    with cluster.database() as url:
        load_dump(url, "0.2.0")
        with connect(url) as connection:
            for statement in RECORDING.read_text(encoding="utf-8").split(SEPARATOR):
                connection.execute(statement)
        with BudgetStore(url, clock=Clock(NOW)) as store:
            with store.engine.connect() as connection:
                assert migrations.current_revision(connection) == "0005"
            store.migrate()
        yield url


@pytest.fixture
def store(upgraded):
    with BudgetStore(upgraded, clock=Clock(NOW)) as store:
        yield store
        assert store.verify().problems == []


def test_holds_that_were_open_across_the_upgrade_settle(store):
    opened = {hold.budget: hold for hold in store.holds() if hold.request_id == "on-the-cluster"}
    ann, member, shared = map(store.budget, ("org/ann", "member", "upgraded"))
    before = [budget.remaining("cost") for budget in (ann, member, shared)]
    store.attach(opened["org/ann"].hold_id).commit({"cost": 3})  # of 7
    store.attach(opened["member"].hold_id).commit({"cost": 4})  # of 9
    after = [budget.remaining("cost") for budget in (ann, member, shared)]
    assert after == [before[0] + 4, before[1] + 5, before[2] + 5]

    store.attach(GRANT.hold_id("open")).commit(20)  # of 30
    assert not store.authorize(GRANT, "too-much", exposure=81).allowed
    assert store.authorize(GRANT, "the-rest", exposure=80).allowed

    _, kept = recorded("postgresql", "0.2.0")  # its hold was opened before the distributing
    store.attach(kept["claimed-credit"]).commit({"cost": 80})
    assert store.budget("claimed-credit").remaining("cost") == 499


def test_replays_pruned_ids_and_cursors_still_hold(store):
    _, kept = recorded("postgresql", "0.2.0")
    assert store.authorize(history.SEARCH, "stepwise").replayed
    with pytest.raises(DuplicateRequestError):
        store.spend(history.SEARCH, "pruned", budget="acme/team")
    unread = {each.commit_index for each in store.follow(kept["cursor"], limit=1000).events}
    assert unread == {each.commit_index for each in store.events(after=kept["cursor_after"])}


def test_a_call_is_still_one_command_to_one_worker(upgraded):
    with worker_commands(upgraded) as (engine, commands):
        budget = BudgetStore(engine, clock=Clock(NOW)).budget("org/bob")
        budget.consume({"cost": 1})
        commands.clear()
        budget.consume({"cost": 1})
        assert len(commands) == 1, commands


def test_it_ends_with_the_structure_of_a_newly_distributed_database(upgraded, budget_url):
    def structure(url):
        with connect(url) as connection:
            return sorted(connection.execute(_STRUCTURE))

    assert structure(upgraded) == structure(budget_url)
