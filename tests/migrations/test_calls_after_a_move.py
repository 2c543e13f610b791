"""What a call does before anyone has run `check` or `migrate` on a database that was moved."""

import pytest
from sqlalchemy import text

from budgetstore import BudgetStore, Grant, SchemaError
from tests.migrations.commands import run_script, run_sql
from tests.migrations.test_grants import DOCUMENTED, granted  # noqa: F401
from tests.migrations.test_moved_tables import (
    RENAMES,
    assert_untouched,
    open_acme,
    rename_and_reuse,
    with_search_path,
)

CALLS = [
    lambda store: store.budget("acme").consume({"cost": 1}),
    lambda store: store.budget("acme").remaining("cost"),
    lambda store: store.budget("acme").set_limits({"cost": 1}),
    lambda store: store.create_budget("new"),
    lambda store: store.authorize(Grant("new"), "r"),
]
SEQUENCE = "budgetstore_events_commit_index_seq"


def assert_every_call_is_refused(store):
    for call in CALLS:
        with pytest.raises(SchemaError, match="migrate"):
            call(store)


@pytest.mark.parametrize(("old", "new"), RENAMES)
def test_a_call_never_reaches_the_schema_that_took_over_the_old_name(postgres, old, new):
    rename_and_reuse(postgres, old, new)
    with BudgetStore(postgres, schema=new) as store:
        assert_every_call_is_refused(store)
    assert_untouched(postgres, old)


def test_nor_does_a_call_that_finds_its_schema_on_the_search_path(postgres):
    rename_and_reuse(postgres, "billing", "moved")
    with BudgetStore(with_search_path(postgres, "moved")) as store:
        assert_every_call_is_refused(store)
    assert_untouched(postgres, "billing")


def test_a_sequence_that_is_far_behind_catches_up_in_one_step(postgres, granted):  # noqa: F811
    """Stepping through the gap would outlast the timeout. The role has the documented grants."""
    open_acme(postgres)
    ahead = 10**8
    run_sql(postgres, f"SELECT setval('{SEQUENCE}', {ahead})")
    with BudgetStore(postgres) as store:
        newest = store.authorize(Grant("g"), "before").commit_index
    run_sql(postgres, f"SELECT setval('{SEQUENCE}', {newest - ahead})")
    url = granted(DOCUMENTED)
    run_script(postgres, f"ALTER ROLE {url.username} SET statement_timeout = '5s'")

    with BudgetStore(url) as store:
        assert newest < store.authorize(Grant("g"), "after").commit_index < newest + 10
        assert store.verify().problems == []
    with postgres.connect() as connection:
        assert connection.scalar(text(f"SELECT nextval('{SEQUENCE}')")) > newest
