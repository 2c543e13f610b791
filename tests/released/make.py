"""Makes the stored files, with the release on the path. See the README."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from tempfile import TemporaryDirectory

from budgetstore import BudgetStore
from budgetstore.models import REVISION
from budgetstore.testing import Clock
from tests.released.loading import EXPORTS, HERE
from tests.released.reading import reads, reads_0_2

# Each history is imported only under its own release, since an older one lacks its names.
if REVISION == 4:
    from tests.released import history

    RELEASE, read = "0.1.0", reads
else:
    from tests.released import history_0_2 as history

    assert REVISION == 5, "no release is on the path"
    RELEASE, read = "0.2.0", partial(reads_0_2, without=history.AHEAD, since=history.MARCH)


def fill(url, name):
    clock = Clock()
    with BudgetStore(url, clock=clock) as store:
        store.migrate()
        kept = history.write(store, clock)
        assert store.verify().problems == []
        if name == "sqlite":
            store.export_to(EXPORTS[RELEASE])
        sections = [f'"kept": {json.dumps(kept)}']
        sections += [f'"{title}": {by_line(records)}' for title, records in read(store).items()]
    write(f"{name}.reads.json", "{\n" + ",\n".join(sections) + "\n}\n")


def by_line(records):
    """JSON with one record on each line."""
    dumps = partial(json.dumps, ensure_ascii=False)
    if isinstance(records, list):
        return "[\n" + ",\n".join(map(dumps, records)) + "\n]"
    return "{\n" + ",\n".join(f"{dumps(k)}: {dumps(v)}" for k, v in records.items()) + "\n}"


def write(name, text):
    (HERE / RELEASE / name).write_text(text, encoding="utf-8")


def main(empty_postgres_url):
    with TemporaryDirectory() as folder:
        fill(f"sqlite:///{folder}/budget.db", "sqlite")
        with closing(sqlite3.connect(f"{folder}/budget.db")) as connection:
            write("sqlite.sql", "\n".join(connection.iterdump()) + "\n")
    fill(empty_postgres_url, "postgresql")
    options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000"]
    dump = subprocess.check_output(["pg_dump", *options, empty_postgres_url], encoding="utf-8")
    # Settings and psql's own commands differ between versions of PostgreSQL.
    noise = r"(?m)^(--.*|SET .*|SELECT pg_catalog.set_config.*|\\.*|)\n"
    write("postgresql.sql", re.sub(noise, "", dump))


if __name__ == "__main__":
    main(*sys.argv[1:])
