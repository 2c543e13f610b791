"""PostgreSQL crashes under load, and either comes back or is replaced by its standby."""

from contextlib import ExitStack

import pytest
from sqlalchemy import NullPool, create_engine

from budgetstore import BudgetStore, Grant, StorageError
from tests.faults.faces import Awaited, blocking
from tests.faults.workers import Pace, Worker
from tests.support.waiting import wait_until

pytestmark = pytest.mark.budgetstore_db("postgresql")


def test_the_same_handles_work_again_after_a_crash(traffic, server):
    with (
        blocking(server.url, lock_timeout=0.1) as shared,
        Awaited(server.url, lock_timeout=0.1) as hasty,
        blocking(server.url) as patient,
    ):
        with traffic.running(shared, shared, shared, hasty, patient) as clients:
            for _ in traffic.faults("immediate stop", share=20, at_least=2):
                traffic.wait_for_progress(clients)
                server.stop("immediate")
                server.start()
            traffic.wait_for_progress(clients)
        traffic.audit(patient)


def test_a_server_that_is_down_is_a_storage_error_and_one_that_is_back_goes_unnoticed(server):
    grant = Grant("api")
    with BudgetStore(server.url) as idle, BudgetStore(server.url) as reader:
        idle.authorize(grant, "before")
        reader.usage(grant)
        server.stop("immediate")
        with pytest.raises(StorageError, match="could not connect"):
            reader.usage(grant)
        with pytest.raises(StorageError, match="could not connect"):
            reader.authorize(grant, "meanwhile")
        server.start()
        assert not idle.authorize(grant, "after").replayed
        assert reader.usage(grant).invocation_count == 2


def ask(server, sql):
    with create_engine(server.url, poolclass=NullPool).connect() as connection:
        return connection.exec_driver_sql(sql).scalar()


def follow(primary, standby):
    """Make `standby` a copy of `primary` that must confirm each of its commits."""
    copy = ("--pgdata", standby.data_dir, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
    primary.run("pg_basebackup", *copy)
    standby.start()
    state = "SELECT max(sync_state) FROM pg_stat_replication"
    wait_until(lambda: ask(primary, state) == "sync")


def test_a_promoted_synchronous_standby_has_every_acknowledged_call(traffic, server, make_server):
    synchronous = {"synchronous_standby_names": "*"}
    server.stop()
    server.settings |= synchronous
    server.start()
    primary, standby = server, make_server(**synchronous)
    follow(primary, standby)
    clients, pace = [traffic.client() for _ in range(3)], Pace()
    for _ in traffic.faults("standby promoted", share=6):
        url = (
            "postgresql://postgres@/postgres?target_session_attrs=read-write"
            f"&host=127.0.0.1:{primary.port}&host=127.0.0.1:{standby.port}"
        )
        with ExitStack() as workers:
            for client, face in zip(clients, ["sync", "sync", "async"], strict=True):
                workers.callback(Worker([client], url, face, pace).kill)
            traffic.wait_for_progress(clients)
            primary.close()
            standby.run("pg_ctl", "promote")
            primary, standby = standby, make_server(**synchronous)
            follow(primary, standby)
            traffic.wait_for_progress(clients)
    with BudgetStore(primary.url) as store:
        traffic.audit(store)
