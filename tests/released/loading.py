import json
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import make_url

from budgetstore import BudgetStore
from budgetstore.testing.postgres import connect

HERE = Path(__file__).parent
EXPORTS = {"0.1.0": HERE / "0.1.0/export_v1.jsonl", "0.2.0": HERE / "0.2.0/export_v2.jsonl"}
EXPORT = EXPORTS["0.1.0"]


def load_dump(empty_url, release="0.1.0"):
    url = make_url(empty_url)
    script = (HERE / release / f"{url.get_backend_name()}.sql").read_text(encoding="utf-8")
    if url.get_backend_name() == "sqlite":
        with closing(sqlite3.connect(url.database)) as connection:
            connection.executescript(script)
    else:
        with connect(empty_url) as connection:
            connection.execute(script)


def recorded(database, release="0.1.0"):
    """What the release read from that database, and what its program kept."""
    reads = json.loads((HERE / release / f"{database}.reads.json").read_text(encoding="utf-8"))
    return reads, reads.pop("kept")


def opened(request, source, clock, release):
    """For a fixture: a store on the release's "database" or "export", verified after the test."""
    url = request.getfixturevalue("empty_url" if source == "database" else "budget_url")
    with BudgetStore(url, clock=clock) as store:
        if source == "database":
            load_dump(url, release)
            store.migrate()
        else:
            store.import_from(EXPORTS[release])
        yield store
        assert store.verify().problems == []
