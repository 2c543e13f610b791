"""A URL that cannot work gets an error that names the cause."""

import pytest
from sqlalchemy import make_url

from budgetstore import BudgetStore, InvalidInputError, SchemaError, StorageError
from tests.integration.drivers import POSTGRES, on


def with_options(url, **options):
    return make_url(url).update_query_dict(options)


@on(*POSTGRES)
def test_sslmode_reaches_every_driver(app):
    app.store(url=with_options(app.url, sslmode="disable")).check()
    with pytest.raises(StorageError, match="sslmode"):
        app.store(url=with_options(app.url, sslmode="nonsense")).check()


@on("asyncpg")
def test_an_option_that_asyncpg_lacks_is_named(app, whose):
    store = app.store_on(whose, url=with_options(app.url, application_name="shop"))
    for call in (store.check, store.migrate, lambda: store.create_budget("acme")):
        with pytest.raises(InvalidInputError, match="application_name"):
            call()


@on("asyncpg")
def test_an_applications_own_asyncpg_engine_is_told_what_sslmode_is_called(app):
    with pytest.raises(InvalidInputError, match="`ssl`"):
        app.store(app.engine(with_options(app.url, sslmode="disable"))).check()


@on("asyncpg")
def test_a_type_error_in_the_applications_own_creator_stays_one(app):
    with pytest.raises(TypeError):
        app.store(app.engine(async_creator=lambda needed: None)).check()


def test_a_search_path_with_no_schema_that_exists_is_named(empty_postgres_url):
    url = with_options(empty_postgres_url, options="-csearch_path=misspelt")
    with BudgetStore(url) as store, pytest.raises(SchemaError, match=r"search_path.*misspelt"):
        store.migrate()
    with BudgetStore(url, schema="public") as store:
        store.migrate()
        store.check()
