"""A Citus cluster: the one whose coordinator is at BUDGETSTORE_TEST_CITUS_URL, or three containers.

Its user must be a superuser, who can also reach the workers. Some tests crash a worker.
"""

import os
from contextlib import ExitStack, closing, contextmanager, suppress

import psycopg
from sqlalchemy import create_engine, event, make_url

from budgetstore.testing.postgres import PostgresServer, connect
from tests.support.waiting import wait_until

IMAGE = "citusdata/citus:14.0"
SHARDS = 8
_NODES = "SELECT nodename, nodeport FROM pg_dist_node WHERE noderole = 'primary' ORDER BY groupid"


class Cluster:
    """Makes databases on every node. Citus is set up separately in each."""

    def __init__(self, url, addresses=None):
        self._url = make_url(url).set(drivername="postgresql+psycopg")
        with connect(self.url_of(None)) as coordinator:
            self.nodes = coordinator.execute(_NODES).fetchall()
            [(registered,)] = coordinator.execute("SELECT min(groupid) = 0 FROM pg_dist_node")
        if not registered or len(self.nodes) < 3:
            raise RuntimeError("pg_dist_node must list the coordinator and two or more workers.")
        self.workers = self.nodes[1:]
        self._addresses = addresses or {}

    def url_of(self, database_url, node=None):
        url = self._url if database_url is None else make_url(database_url)
        if node is not None:
            host, port = self._addresses.get(node, node)
            url = url.set(host=host, port=port)
        return url.render_as_string(hide_password=False)

    @contextmanager
    def database(self, shards=SHARDS):
        """Empty, but for Citus."""
        with closing(PostgresServer(self.url_of(None))) as server, ExitStack() as stack:
            url = server.create_database()
            name = make_url(url).database
            for worker in self.workers:
                its = stack.enter_context(closing(PostgresServer(self.url_of(None, worker))))
                with connect(its.url) as connection:
                    connection.execute(f"CREATE DATABASE {name} TEMPLATE template0")
                stack.callback(_drop, its, url)
                with connect(self.url_of(url, worker)) as connection:
                    connection.execute("CREATE EXTENSION citus")
            stack.callback(server.drop_database, url)
            with connect(url) as connection:
                connection.execute("CREATE EXTENSION citus")
                connection.execute(f"ALTER DATABASE {name} SET citus.shard_count = {shards}")
                connection.execute("SELECT citus_set_coordinator_host(%s, %s)", self.nodes[0])
                for worker in self.workers:
                    connection.execute("SELECT citus_add_node(%s, %s)", worker)
            yield url

    def place_of(self, url, account):
        """The shard that has an account, and its worker."""
        with connect(url) as connection:
            [(shard, *worker)] = connection.execute(
                "SELECT shardid, nodename, nodeport FROM pg_dist_shard_placement WHERE shardid ="
                " get_shard_id_for_distribution_column('budgetstore_accounts', %s::text)",
                [account],
            )
        return shard, tuple(worker)


def _drop(server, url):
    with connect(server.url) as connection:
        prepared = "SELECT gid FROM pg_prepared_xacts WHERE database = %s"
        left = connection.execute(prepared, [make_url(url).database]).fetchall()
    there = make_url(server.url).set(database=make_url(url).database)
    for (gid,) in left:  # by a test that failed
        with connect(there.render_as_string(hide_password=False)) as connection:
            connection.execute(f"ROLLBACK PREPARED '{gid}'")
    server.close()  # its connection may have died in a crash
    server.drop_database(url)


@contextmanager
def worker_commands(url):
    """An engine, and a list that gains each command which its connections send to a worker."""
    commands = []
    engine = create_engine(url, connect_args={"options": "-c citus.log_remote_commands=on"})

    @event.listens_for(engine, "connect")
    def listen(connection, _):
        connection.add_notice_handler(lambda notice: commands.append(notice.message_primary))

    yield engine, commands
    engine.dispose()


def _answers(url):
    with suppress(psycopg.OperationalError), connect(url):
        return True


@contextmanager
def _containers():
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.network import Network

    with ExitStack() as stack:
        network, addresses = stack.enter_context(Network()), {}
        for name in ("coordinator", "worker1", "worker2"):
            container = DockerContainer(IMAGE).with_exposed_ports(5432)
            container.with_network(network).with_network_aliases(name)
            container.with_env("POSTGRES_HOST_AUTH_METHOD", "trust")
            container.with_command("postgres -c wal_level=logical -c max_worker_processes=40")
            stack.enter_context(container)
            port = int(container.get_exposed_port(5432))
            addresses[name, 5432] = container.get_container_host_ip(), port
        urls = [
            f"postgresql://postgres@{host}:{port}/postgres" for host, port in addresses.values()
        ]
        wait_until(lambda: all(map(_answers, urls)))
        coordinator, *workers = addresses
        with connect(urls[0]) as connection:
            connection.execute("SELECT citus_set_coordinator_host(%s, %s)", coordinator)
            for worker in workers:
                connection.execute("SELECT citus_add_node(%s, %s)", worker)
        yield Cluster(urls[0], addresses)


@contextmanager
def find_cluster():
    if url := os.environ.get("BUDGETSTORE_TEST_CITUS_URL"):
        yield Cluster(url)
    else:
        with _containers() as cluster:
            yield cluster
