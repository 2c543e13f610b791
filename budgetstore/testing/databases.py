"""Lend each test a freshly migrated database without migrating one each time."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from budgetstore.testing.postgres import PostgresServer, connect

# The answer to this query changes when a test does something that deleting rows would not undo:
# DDL, a grant, a setting, ANALYZE, or enough writes to bloat a table. A catalog row's `xmin`
# changes whenever the row does, and objects below oid 16384 are built in.
_FINGERPRINT = """
    SELECT (SELECT sum(xmin::text::bigint) FROM pg_class WHERE oid >= 16384),
           (SELECT sum(xmin::text::bigint) FROM pg_attribute WHERE attrelid >= 16384),
           (SELECT sum(xmin::text::bigint) FROM pg_depend WHERE objid >= 16384),
           (SELECT sum(xmin::text::bigint) FROM pg_constraint WHERE oid >= 16384),
           (SELECT sum(xmin::text::bigint) FROM pg_namespace),
           (SELECT sum(xmin::text::bigint) FROM pg_sequence),
           (SELECT sum(xmin::text::bigint) FROM pg_trigger),
           (SELECT count(*) FROM pg_default_acl),
           (SELECT count(*) FROM pg_db_role_setting WHERE setdatabase = this.oid),
           (SELECT sum(reltuples) FROM pg_class WHERE oid >= 16384),
           (SELECT max(pg_relation_size(oid)) > 1e6 FROM pg_class WHERE oid >= 16384),
           datacl::text, datconnlimit, datdba
    FROM pg_database AS this WHERE datname = current_database()
"""
_RELATIONS = "SELECT oid::regclass::text FROM pg_class WHERE oid >= 16384 AND relkind = %s"


class SqliteDatabases:
    """Lends each test its own copy of one migrated file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._template = folder / "template.db"
        _migrate(f"sqlite:///{self._template}")

    @contextmanager
    def lend(self) -> Iterator[str]:
        with TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as folder:
            yield f"sqlite:///{shutil.copy(self._template, Path(folder, 'budget.db'))}"


class PostgresDatabases:
    """Lends each test a clone of one migrated database.

    Cloning is slow, so a clone is wiped and lent again, unless a test changed more than its rows.
    """

    def __init__(self, server: PostgresServer) -> None:
        self._server = server
        self._spares: list[str] = []
        self._template = server.create_database()
        try:
            _migrate(self._template)
            with connect(self._template) as connection:
                self._fingerprint = connection.execute(_FINGERPRINT).fetchone()
            self._wipe_script = _build_wipe_script(self._template)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def lend(self) -> Iterator[str]:
        url = self._spares.pop() if self._spares else self._server.create_database(self._template)
        try:
            yield url
        finally:
            self._take_back(url)

    def close(self) -> None:
        for url in (*self._spares, self._template):
            self._server.drop_database(url)

    def _take_back(self, url: str) -> None:
        import psycopg

        with suppress(psycopg.Error):  # a database that the test broke is dropped below
            url = self._server.rename_database(url)
            with connect(url) as connection:
                if connection.execute(_FINGERPRINT).fetchone() == self._fingerprint:
                    connection.execute(self._wipe_script)
                    self._spares.append(url)
                    return
        self._server.drop_database(url)


def _migrate(url: str) -> None:
    from budgetstore import BudgetStore

    with BudgetStore(url) as store:
        store.migrate()


def _build_wipe_script(url: str) -> str:
    """Return SQL that resets every table and sequence to its present contents at `url`."""
    with connect(url) as connection:
        tables = [name for (name,) in connection.execute(_RELATIONS, ["r"])]
        sequences = [name for (name,) in connection.execute(_RELATIONS, ["S"])]
        # DELETE is faster than TRUNCATE on small tables. One statement deletes from all the tables,
        # so that foreign keys are checked only after every table is empty.
        deletes = (f"d{number} AS (DELETE FROM {table})" for number, table in enumerate(tables))
        script = ["SET synchronous_commit = off", f"WITH {', '.join(deletes)} SELECT"]
        for table in tables:
            for (row,) in connection.execute(f"SELECT quote_literal(t) FROM {table} AS t"):
                script.append(f"INSERT INTO {table} SELECT ({row}::{table}).*")
        for sequence in sequences:
            for last, called in connection.execute(f"SELECT last_value, is_called FROM {sequence}"):
                script.append(f"SELECT setval('{sequence}', {last}, {called})")
    return ";".join(script)
