"""Makes the stored files, with the release on the path. See the README."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import history
from reading import reads

from budgetstore import BudgetStore
from budgetstore.models import REVISION
from budgetstore.testing import Clock

HERE = Path(__file__).parent


def fill(url, name):
    clock = Clock()
    with BudgetStore(url, clock=clock) as store:
        store.migrate()
        kept = history.write(store, clock)
        assert store.verify().ok
        if name == "sqlite":
            store.export_to(HERE / "export_v1.jsonl")
        sections = [f'"kept": {json.dumps(kept)}']
        for section, records in reads(store).items():
            lines = ",\n".join(json.dumps(record, ensure_ascii=False) for record in records)
            sections.append(f'"{section}": [\n{lines}\n]')
    write(f"{name}.reads.json", "{\n" + ",\n".join(sections) + "\n}\n")


def write(name, text):
    (HERE / name).write_text(text, encoding="utf-8")


def main(empty_postgres_url):
    assert REVISION == 4, "the release is not on the path"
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
