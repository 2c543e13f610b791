"""One database for the run, and for each test a transaction that is rolled back."""

import pytest
from reports import Base
from sqlalchemy import create_engine
from sqlalchemy.orm import Session

from budgetstore import BudgetStore
from budgetstore.testing import joined


@pytest.fixture(scope="session")
def engine(session_budget_url):
    engine = create_engine(session_budget_url)
    Base.metadata.create_all(engine)
    yield engine
    engine.dispose()


@pytest.fixture(scope="session")
def store(engine):
    with BudgetStore(engine) as store:
        yield store


@pytest.fixture(autouse=True)
def session(engine, store):
    with engine.connect() as connection, connection.begin() as transaction:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")  # or sqlite3 would commit a session's savepoint
        with (
            joined(store, connection),
            Session(connection, join_transaction_mode="create_savepoint") as session,
        ):
            yield session
        transaction.rollback()
