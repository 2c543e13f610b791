"""The Celery example on a real worker of two processes, with results carried as JSON."""

import os
import subprocess
import sys

import pytest
from celery import Celery
from sqlalchemy import text

from budgetstore import BudgetExceededError, BudgetStore, usd
from tests.example_app.serving import EXAMPLES, running

FOLDER = EXAMPLES / "celery_app"


@pytest.fixture
def served(empty_url, tmp_path):
    (tmp_path / "results").mkdir()
    broker, backend = f"sqla+sqlite:///{tmp_path}/broker.db", f"file://{tmp_path}/results"
    settings = {
        "DATABASE_URL": empty_url,
        "CELERY_BROKER_URL": broker,
        "CELERY_RESULT_BACKEND": backend,
    }
    command = [
        *("celery", "--workdir", FOLDER, "--app", "summaries", "worker", "--loglevel=info"),
        *("--concurrency=2", "--prefetch-multiplier=50"),
    ]
    with (
        Celery(broker=broker, backend=backend, set_as_current=False) as client,
        client.connection() as connection,
    ):
        # The broker's tables are made on first use, which two processes must not race to do.
        connection.default_channel.queue_declare("celery")
        with running(command, tmp_path, **settings) as worker:
            script = [sys.executable, FOLDER / "summaries.py"]
            printed = subprocess.check_output(script, env=os.environ | settings, text=True)
            assert printed == "'slow to start'; $0.87 left\n"
            yield worker, client


def test_each_attempt_is_paid_for_once_and_a_refusal_reaches_the_caller(served, empty_url):
    worker, client = served
    texts = {"fine": "fine.", "slow": "slow.", "unreachable": "unreachable.", "poor": "fine."}
    with BudgetStore(empty_url) as store:

        def order(number, customer):
            insert = text("INSERT INTO documents VALUES (:id, :customer, :text, NULL)")
            row = {"id": number, "customer": customer, "text": texts[customer]}
            with store.engine.begin() as connection:
                connection.execute(insert, row)
            for _ in range(1 if customer == "poor" else 2):  # as a broker may deliver it
                result = client.send_task("summaries.summarise", [number], task_id=f"t{number}")
            return result

        for name in texts:
            store.create_budget(name, limits={"cost": usd("0.09" if name == "poor" else 10)})
        refused = order(99, "poor")
        results = [order(n, name) for n, name in enumerate(["fine", "slow", "unreachable"] * 4, 10)]
        for result in results:
            result.get(timeout=50, interval=0.05)
        with pytest.raises(BudgetExceededError, match=r"'poor' has \$0.09") as raised:
            refused.get(timeout=50, interval=0.05)
        assert (raised.value.requested, raised.value.remaining) == (usd("0.10"), usd("0.09"))

        worker.wait_for("] ignored", times=12)
        used = {name: store.budget(name).snapshot().resources["cost"] for name in texts}
        assert {
            name: (each.consumed / usd("0.01"), each.reserved) for name, each in used.items()
        } == {
            "fine": (4 * 3, 0),
            "slow": (4 * (10 + 3), 0),
            "unreachable": (4 * 3, 0),
            "poor": (0, 0),
        }
        with store.engine.connect() as connection:
            assert connection.scalar(text("SELECT count(summary) FROM documents")) == 1 + 12
        assert store.verify().ok
