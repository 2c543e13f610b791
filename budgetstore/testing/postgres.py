"""Find a PostgreSQL server for tests and benchmarks, and make databases on it."""

import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import make_url

from budgetstore.errors import BudgetStoreError
from budgetstore.testing.local_postgres import DEFAULT_SETTINGS, LocalPostgres, find_binaries

if TYPE_CHECKING:
    from psycopg import Connection

URL_VARIABLE = "BUDGETSTORE_TEST_POSTGRES_URL"


class PostgresNotFoundError(BudgetStoreError):
    """There is no PostgreSQL to test against, or no driver to reach it with."""


class PostgresServer:
    """Creates and drops databases on the server at `url`. The URL's own database is not changed."""

    def __init__(self, url: str) -> None:
        self._url = make_url(url).set(drivername="postgresql+psycopg")
        self.url = self._url.render_as_string(hide_password=False)
        self._connection: Connection[Any] | None = None

    def create_database(self, template: str | None = None) -> str:
        """Create a database and return its URL. It is empty, or a copy of the URL `template`."""
        url = self._unused_url()
        source = "template0" if template is None else _quote_name(template)
        self._admin().execute(f"CREATE DATABASE {_quote_name(url)} TEMPLATE {source}")
        return url

    def drop_database(self, url: str) -> None:
        """Drop a database, even one that is in use."""
        self._disconnect_clients(url)
        self._admin().execute(f"DROP DATABASE IF EXISTS {_quote_name(url)} WITH (FORCE)")

    def rename_database(self, url: str) -> str:
        """Disconnect a database's clients, and rename it so that they cannot reconnect."""
        renamed = self._unused_url()
        self._disconnect_clients(url)
        self._admin().execute(f"ALTER DATABASE {_quote_name(url)} RENAME TO {_quote_name(renamed)}")
        return renamed

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()

    def _admin(self) -> "Connection[Any]":
        if self._connection is None or self._connection.closed:
            self._connection = connect(self.url)
        return self._connection

    def _unused_url(self) -> str:
        url = self._url.set(database=f"budgetstore_test_{secrets.token_hex(8)}")
        return url.render_as_string(hide_password=False)

    def _disconnect_clients(self, url: str) -> None:
        # DROP and RENAME would wait for clients to exit, but they check only every 100 ms.
        terminate = (
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = %s AND backend_type = 'client backend'"
        )
        for _ in range(1_000):
            if not self._admin().execute(terminate, [make_url(url).database]).rowcount:
                return
            time.sleep(0.001)


@contextmanager
def find_postgres(settings: Mapping[str, object] | None = None) -> Iterator[PostgresServer]:
    """Use the configured server, else start a container, else start the local binaries.

    A server that is started here gets `settings`, and is removed on exit. Raises
    `PostgresNotFoundError` when there is no server to use or start.
    """
    if find_spec("psycopg") is None:
        raise PostgresNotFoundError(
            "PostgreSQL needs a driver: pip install 'budgetstore[postgres]'."
        )
    with ExitStack() as stack:
        url = os.environ.get(URL_VARIABLE)
        if not url and _can_run_containers():
            url = stack.enter_context(_make_container(settings or {})).get_connection_url()
        if not url and find_binaries():
            url = stack.enter_context(LocalPostgres(settings)).url
        if not url:
            raise PostgresNotFoundError(
                f"No PostgreSQL found. Set {URL_VARIABLE}, or install testcontainers (4.15 or"
                " later) and Docker, or install the PostgreSQL server."
            )
        yield stack.enter_context(closing(PostgresServer(url)))


def connect(url: str) -> "Connection[Any]":
    """Open a psycopg connection in autocommit mode, which is faster than making an engine."""
    import psycopg

    parts = make_url(url)
    arguments = parts.translate_connect_args(username="user", database="dbname")
    arguments.update(parts.query)
    return psycopg.connect(autocommit=True, **arguments)


def _quote_name(url: str) -> str:
    return '"{}"'.format(str(make_url(url).database).replace('"', '""'))


def _can_run_containers() -> bool:
    if not (find_spec("testcontainers") and find_spec("testcontainers.community")):
        return False
    from docker.constants import DEFAULT_UNIX_SOCKET  # type: ignore[import-untyped]
    from docker.errors import DockerException  # type: ignore[import-untyped]
    from testcontainers.core.docker_client import DockerClient, get_docker_host

    # testcontainers finds Docker by its own settings, then DOCKER_HOST, then the Docker context.
    scheme, _, path = (get_docker_host() or DEFAULT_UNIX_SOCKET).partition("://")
    if os.name == "posix" and scheme.endswith("unix") and not Path(path).is_socket():
        return False  # trying to connect would leak a socket, and pytest would warn about the leak
    try:
        with closing(DockerClient(timeout=5).client) as engine:
            return bool(engine.ping())
    except (DockerException, OSError):
        return False


def _make_container(settings: Mapping[str, object]) -> Any:
    from testcontainers.community.postgres import PostgresContainer

    options = [f"--{name}={value}" for name, value in {**DEFAULT_SETTINGS, **settings}.items()]
    return PostgresContainer("postgres:17", driver="psycopg").with_command(["postgres", *options])
