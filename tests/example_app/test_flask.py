"""The Flask example under gunicorn, imported once and then forked into four workers."""

import os
import re
import subprocess
import sys

import pytest

from budgetstore import BudgetStore, usd
from budgetstore.testing.local_postgres import free_port
from tests.example_app.serving import EXAMPLES, client_for, running, statuses

FOLDER = EXAMPLES / "flask_app"


@pytest.fixture(params=["sync", "gevent"])
def served(request, empty_url, tmp_path):
    init = [sys.executable, "-m", "flask", "--app", FOLDER / "translator.py", "init-db"]
    subprocess.run(init, env=os.environ | {"DATABASE_URL": empty_url}, check=True)
    port = free_port()
    (tmp_path / "gunicorn.conf.py").write_text(
        "def post_worker_init(worker): worker.log.info('ready to serve')"
    )
    command = [
        *("gunicorn", "translator:app", "--pythonpath", FOLDER, "--bind", f"127.0.0.1:{port}"),
        *("--preload", "--workers", 4, "--worker-class", request.param, "--no-control-socket"),
        *("--access-logfile", "-", "--access-logformat", "%(p)s answered %(s)s"),
    ]
    with running(command, tmp_path, DATABASE_URL=empty_url) as server, client_for(port) as client:
        server.wait_for("ready to serve", times=4)
        yield server, client


def test_four_workers_charge_each_call_once_and_stop_at_the_cap(served, empty_url):
    server, client = served
    for name, dollars in [("roomy", 10_000), ("tight", 100)]:
        assert client.post(f"/customers/{name}/{dollars}").status_code == 201

    def translate(name, words, key):
        options = {"data": {"text": "word " * words}, "headers": {"Idempotency-Key": str(key)}}
        return client.post(f"/customers/{name}/translations", **options)

    assert statuses(lambda n: translate("roomy", 3, n // 2), 160) == {200: 80, 409: 80}
    assert statuses(lambda n: translate("tight", 5, n), 80) == {200: 20, 429: 60}

    assert len(set(re.findall(r"<(\d+)> answered 200", server.log))) > 1
    with BudgetStore(empty_url) as store, store.engine.connect() as connection:
        billed = "SELECT customer, sum(cost) FROM translations GROUP BY customer"
        assert dict(connection.exec_driver_sql(billed).all()) == {
            "roomy": usd(240),
            "tight": usd(100),
        }
        used = [budget.snapshot().resources["cost"] for budget in store.budgets()]
        assert [(each.consumed, each.reserved) for each in used] == [(usd(240), 0), (usd(100), 0)]
        assert store.verify().ok
