"""A SQLite file that is full, read-only or no database at all."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import create_engine, event, make_url

from budgetstore import BudgetStore, Grant, StorageError
from tests.faults.faces import FACES

pytestmark = pytest.mark.budgetstore_db("sqlite")
each_face = pytest.mark.parametrize("face", FACES)


@pytest.fixture
def file(budget_url):
    return Path(make_url(budget_url).database)


def pages_in(file):
    with closing(sqlite3.connect(file)) as connection:
        return connection.execute("PRAGMA page_count").fetchone()[0]


@pytest.fixture
def small_store(budget_url):
    """A store, and a function that limits its file to so many pages."""
    engine, connections = create_engine(budget_url), []
    event.listen(engine, "connect", lambda connection, _: connections.append(connection))
    with BudgetStore(engine) as store:
        store.check()
        yield store, lambda pages: connections[0].execute(f"PRAGMA max_page_count={pages}")
    engine.dispose()


def test_a_full_database_writes_nothing_until_there_is_room(traffic, small_store, file):
    (store, limit_to), client = small_store, traffic.client()
    for _ in traffic.faults("full database", share=30, at_least=3):
        limit_to(pages_in(file) + traffic.random.randint(0, 3))
        with pytest.raises(StorageError, match="full") as caught:
            client.advance(store, 10_000)
        assert isinstance(caught.value.__cause__, sqlite3.OperationalError)
        assert store.verify().problems == []
        limit_to(1_000_000)
        client.advance(store)
    assert not any(receipt.decision.replayed for receipt in client.receipts)
    traffic.audit(store)


@each_face
def test_a_read_only_file_answers_reads_and_admits_nothing(traffic, budget_store, file, face):
    client = traffic.client()
    with FACES[face](f"sqlite:///file:{file}?mode=ro&uri=true") as read_only:
        for _ in traffic.faults("read-only file", share=10):
            client.advance(budget_store, traffic.random.randint(2, 6))
            with pytest.raises(StorageError, match="readonly"):
                client.advance(read_only, 4)  # three steps in a row may need no write
            assert read_only.events() == budget_store.events()
    traffic.audit(budget_store)


@each_face
def test_a_file_that_is_no_database_is_refused_and_left_alone(traffic, budget_url, file, face):
    client = traffic.client()
    for _ in traffic.faults("not a database", share=10):
        database, noise = file.read_bytes(), traffic.random.randbytes(5_000)
        file.write_bytes(noise)
        with FACES[face](budget_url) as store:
            for call in (store.migrate, store.check, lambda: store.authorize(Grant("api"), "r")):
                with pytest.raises(StorageError, match="not a database"):
                    call()
            assert file.read_bytes() == noise
            file.write_bytes(database)
            client.advance(store, 3)
    with BudgetStore(budget_url) as store:
        traffic.audit(store)
