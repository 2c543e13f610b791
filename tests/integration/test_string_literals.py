"""Engines of one driver share their SQL, so it must not depend on one server's settings."""

import pytest

from tests.integration.drivers import on
from tests.integration.workloads import GRANT


@on("psycopg")
@pytest.mark.parametrize("setting", ["on", "off"])
def test_a_listing_works_whatever_a_backslash_means(app, setting):
    options = f"-c standard_conforming_strings={setting}"
    store = app.store(app.engine(connect_args={"options": options}))
    store.authorize(GRANT, "r", exposure=1)
    assert [usage.exposed for usage in store.usages()] == [1]
