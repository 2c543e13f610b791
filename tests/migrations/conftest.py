import pytest
from sqlalchemy import NullPool, create_engine

from tests.migrations.catalog import describe_models


@pytest.fixture
def engine(empty_url):
    """An application's engine, with default settings, on an empty database of each kind."""
    return create_engine(empty_url, poolclass=NullPool)


@pytest.fixture
def postgres(empty_postgres_url):
    return create_engine(empty_postgres_url, poolclass=NullPool)


@pytest.fixture
def sqlite(tmp_path):
    return create_engine(f"sqlite:///{tmp_path / 'only.db'}", poolclass=NullPool)


@pytest.fixture
def modelled(engine):
    return describe_models(engine)
