"""The ways to run a migration that the tests share."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

from sqlalchemy import text

from budgetstore import migrations
from budgetstore.testing.plugin import skip_or_fail_in_ci

AWKWARD_SCHEMA = """My "shop's" 100% :bills.$$ \\ %s é"""


def upgrade(engine, *args, **options):
    with engine.begin() as connection:
        migrations.upgrade(connection, *args, **options)


def downgrade(engine, *args, **options):
    with engine.begin() as connection:
        migrations.downgrade(connection, *args, **options)


def revision_of(engine, schema=None):
    with engine.connect() as connection:
        return migrations.current_revision(connection, schema=schema)


def run_sql(engine, sql):
    with engine.begin() as connection:
        result = connection.execute(text(sql))
        return result.all() if result.returns_rows else None


def run_script(engine, script):
    """Run a script as a DBA would, with no SQLAlchemy in between."""
    if engine.name == "sqlite":
        with closing(sqlite3.connect(engine.url.database)) as connection:
            connection.executescript(script)
        return
    url = engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
    subprocess.run(
        [_psql(), "--no-psqlrc", "--set=ON_ERROR_STOP=1", url],
        input=script.encode(),
        capture_output=True,
        check=True,
    )


def run_alembic(folder, url, *arguments):
    finished = subprocess.run(
        [sys.executable, "-m", "alembic", *arguments],
        cwd=folder,
        env={**os.environ, "BUDGETSTORE_URL": url.render_as_string(hide_password=False)},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr


def url_of(engine):
    return engine.url.render_as_string(hide_password=False)


def _psql():
    return shutil.which("psql") or skip_or_fail_in_ci("psql is not installed.")
