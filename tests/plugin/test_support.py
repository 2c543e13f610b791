"""The race and fault tests prove nothing unless their tools do what they claim."""

import asyncio
import os
import threading

import psycopg
import pytest

from budgetstore.testing.local_postgres import LocalPostgres, find_binaries
from budgetstore.testing.postgres import connect
from tests.support.processes import run_in_processes
from tests.support.proxy import CommitProxy

INSERT = "SELECT budgetstore_write(%s)"


@pytest.fixture
def proxy(empty_postgres_url):
    with CommitProxy(empty_postgres_url) as proxy:
        yield proxy


@pytest.fixture
def written(empty_postgres_url):
    with connect(empty_postgres_url) as direct:
        direct.execute("CREATE TABLE budgetstore_events (n int)")
        direct.execute(
            "CREATE FUNCTION budgetstore_write(n int) RETURNS void LANGUAGE sql "
            "AS 'INSERT INTO budgetstore_events VALUES (n)'"
        )
        yield lambda: [n for (n,) in direct.execute("SELECT n FROM budgetstore_events ORDER BY n")]


def write_in_autocommit(connection, n):
    connection.execute(INSERT, [n], prepare=True)


def write_in_a_transaction(connection, n):
    connection.execute("BEGIN")
    connection.execute(INSERT, [n], prepare=True)
    connection.commit()


@pytest.mark.parametrize("write", [write_in_autocommit, write_in_a_transaction])
def test_each_cut_leaves_the_commit_where_its_mode_says(proxy, written, write):
    def cut(mode, n):
        with connect(proxy.url) as connection:
            write(connection, 0)  # so that the write to be cut carries only a statement name
            proxy.arm(mode)
            connection.execute("SELECT count(*) FROM budgetstore_events")
            with pytest.raises(psycopg.OperationalError):
                write(connection, n)

    cut("before", 1)
    cut("after", 2)
    cut("delayed", 3)
    assert written() == [0, 0, 0, 2]
    proxy.deliver()
    assert written() == [0, 0, 0, 2, 3]
    cut("during", 4)
    assert proxy.cuts == 4


def test_the_proxy_follows_asyncpg_too(proxy, written):
    asyncpg = pytest.importorskip("asyncpg")

    async def write():
        connection = await asyncpg.connect(proxy.url.replace("+psycopg", ""))
        proxy.arm("after")
        with pytest.raises(asyncpg.PostgresConnectionError):
            await connection.execute("SELECT budgetstore_write($1)", 1)

    asyncio.run(write())
    assert written() == [1]


def test_the_proxy_refuses_from_the_cut_until_it_is_restored(proxy, written):
    proxy.arm("before", then_refuse=True)
    with connect(proxy.url) as connection, pytest.raises(psycopg.OperationalError):
        write_in_autocommit(connection, 1)
    with pytest.raises(psycopg.OperationalError):
        connect(proxy.url)
    proxy.restore()
    with connect(proxy.url) as connection:
        write_in_autocommit(connection, 2)
    assert written() == [2]


def test_clients_of_pgbouncer_share_a_backend(empty_postgres_url, pgbouncer):
    url = pgbouncer(empty_postgres_url, pool_size=1)
    with connect(url) as first, connect(url) as second:
        first.execute("SET lock_timeout = '7s'")
        assert second.execute("SHOW lock_timeout").fetchone() == ("7s",)


@pytest.mark.budgetstore_db("postgresql")
@pytest.mark.skipif(find_binaries() is None, reason="needs PostgreSQL's server binaries")
def test_a_local_server_survives_a_crash_and_can_have_a_standby():
    with LocalPostgres() as primary:
        primary.run("psql", "--command=CREATE TABLE kept AS SELECT 7")
        primary.stop("immediate")
        primary.start()
        standby = LocalPostgres()
        primary.run("pg_basebackup", "-D", standby.data_dir, "-R", "--checkpoint=fast", "--no-sync")
        with standby, connect(standby.url) as connection:
            row = connection.execute("SELECT *, pg_is_in_recovery() FROM kept").fetchone()
    assert row == (7, True)
    assert not primary.folder.exists()


def identify(index, label):
    return f"{label}{index}", os.getpid()


def fail_or_hang(index):
    if index == 1:
        raise LookupError("from a process")
    threading.Event().wait()


def test_processes_give_their_results_in_order():
    labels, pids = zip(*run_in_processes(identify, 3, "p"), strict=True)
    assert labels == ("p0", "p1", "p2")
    assert len({*pids, os.getpid()}) == 4


def test_a_failure_in_one_process_is_raised_without_waiting_for_the_rest():
    with pytest.raises(LookupError, match="from a process"):
        run_in_processes(fail_or_hang, 2)


def test_a_process_that_hangs_or_dies_is_an_error():
    with pytest.raises(TimeoutError):
        run_in_processes(fail_or_hang, 1, timeout=0.1)
    with pytest.raises(RuntimeError, match="no result"):
        run_in_processes(os._exit, 1)
