import json
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import make_url

from budgetstore.testing.postgres import connect

HERE = Path(__file__).parent
EXPORT = HERE / "export_v1.jsonl"


def load_dump(empty_url):
    url = make_url(empty_url)
    script = (HERE / f"{url.get_backend_name()}.sql").read_text(encoding="utf-8")
    if url.get_backend_name() == "sqlite":
        with closing(sqlite3.connect(url.database)) as connection:
            connection.executescript(script)
    else:
        with connect(empty_url) as connection:
            connection.execute(script)


def recorded(database):
    """What the release read from that database, and what its program kept."""
    reads = json.loads((HERE / f"{database}.reads.json").read_text(encoding="utf-8"))
    return reads, reads.pop("kept")
