"""PostgreSQL accepts every statement, and then fails at the commit itself."""

import pytest

from budgetstore import Grant, StorageError
from budgetstore.work import unit
from tests.faults.faces import FACES

pytestmark = pytest.mark.budgetstore_db("postgresql")
GRANT = Grant("api", max_invocations=2)

# A sequence is not rolled back, so only the first commit fails.
SABOTAGE = """
CREATE SEQUENCE commits;
CREATE FUNCTION sabotage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF nextval('commits') = 1 THEN {failure}; END IF;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER sabotage AFTER INSERT ON budgetstore_events
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION sabotage()
"""


@pytest.fixture(params=["guarded", "locked"])
def store(request, budget_url, face, monkeypatch):
    if request.param == "locked":
        monkeypatch.setattr(unit, "GUARDED_TRIES", 0)
    with FACES[face](budget_url) as store:
        store.authorize(GRANT, "first")
        yield store


def fail_the_next_commit(store, failure):
    with store.engine.begin() as connection:
        connection.exec_driver_sql(SABOTAGE.format(failure=failure))


@pytest.mark.parametrize("face", FACES)
def test_a_commit_that_is_refused_is_an_error(store, budget_store):
    fail_the_next_commit(budget_store, "RAISE 'no room on the disk'")
    with pytest.raises(StorageError, match="no room on the disk"):
        store.authorize(GRANT, "second")
    assert budget_store.usage(GRANT).invocation_count == 1
    assert store.authorize(GRANT, "third")


@pytest.mark.parametrize("face", FACES)
def test_a_commit_that_the_server_dies_in_is_made_again(store, budget_store):
    fail_the_next_commit(
        budget_store, "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60)"
    )
    assert store.authorize(GRANT, "second")
    assert not store.authorize(GRANT, "third")
    assert [hold.request_id for hold in budget_store.holds()] == ["first", "second"]
