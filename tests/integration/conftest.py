import logging

import pytest
from anyio.from_thread import start_blocking_portal

from tests.integration.drivers import POSTGRES, SQLITE, Application, parameters


@pytest.fixture(autouse=True)
def _remove_the_handler_that_echo_adds(monkeypatch):
    monkeypatch.setattr(logging.getLogger("sqlalchemy.engine.Engine"), "handlers", [])


@pytest.fixture(params=parameters(SQLITE + POSTGRES))
def driver(request):
    return request.param


@pytest.fixture(params=["owned", "borrowed"])
def whose(request):
    """Whether the store makes its engine, or is given the application's."""
    return request.param


@pytest.fixture
def app(request, driver):
    """An application on a migrated database."""
    url = request.getfixturevalue("budget_url")  # late, so that the driver picks the database
    with start_blocking_portal() as portal, Application(driver, url, portal) as application:
        yield application


@pytest.fixture
def engine(app):
    return app.engine()


@pytest.fixture
def store(app, engine):
    return app.store(engine)


@pytest.fixture
def session(app, engine):
    return app.session(engine)
