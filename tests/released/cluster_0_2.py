"""Run on release 0.2.0, this records `0.2.0/citus.sql`. See the README.

The file has the statements with which the release distributed its own dump, and then those with
which it opened three holds on the cluster.
"""

from psycopg import ClientCursor
from sqlalchemy import create_engine, event

from budgetstore import BudgetStore, Grant, migrations
from budgetstore.models import REVISION
from budgetstore.testing import Clock
from tests.released.history_0_2 import NOW
from tests.released.loading import HERE, load_dump
from tests.support.cluster import find_cluster

RECORDING = HERE / "0.2.0/citus.sql"
SEPARATOR = ";\n-- next\n"
GRANT = Grant("on-the-cluster", max_total_cost=100)


def open_holds(store):
    """One hold on a grant, one on a tree, and one that two trees share."""
    store.spend(GRANT, "open", exposure=30)
    store.budget("org/ann").spend({"cost": 7}, request_id="on-the-cluster")
    store.budget("member").spend({"cost": 9}, request_id="on-the-cluster", also=["upgraded"])


def record(url):
    engine, statements = create_engine(url), []

    @event.listens_for(engine, "after_cursor_execute")
    def keep(connection, cursor, statement, parameters, *_):
        if "pg_catalog." not in statement:  # which only SQLAlchemy's inspector reads
            statements.append(ClientCursor(cursor.connection).mogrify(statement, parameters))

    with engine.begin() as connection:
        migrations.distribute(connection)
    distributing = [*statements, "COMMIT"]
    statements.clear()
    open_holds(BudgetStore(engine, clock=Clock(NOW)))
    engine.dispose()
    return ["BEGIN", *distributing, *(each for each in statements if "budgetstore_write" in each)]


if __name__ == "__main__":
    assert REVISION == 5, "release 0.2.0 is not on the path"
    with find_cluster() as cluster, cluster.database() as url:
        load_dump(url, "0.2.0")
        RECORDING.write_text(SEPARATOR.join(record(url)) + "\n", encoding="utf-8")
