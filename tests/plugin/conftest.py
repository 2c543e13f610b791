import pytest

from budgetstore.testing.postgres import URL_VARIABLE


@pytest.fixture
def run_pytest(pytester, monkeypatch):
    """Run a user's test file in a new process, as in a project with no configuration."""
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    # Loading every installed plugin would take longer than the tests do.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(source, *options):
        pytester.makepyfile(source)
        return pytester.runpytest_subprocess(
            "-pbudgetstore", "-Werror", "--strict-markers", "-vrs", *options, timeout=120
        )

    return run


@pytest.fixture
def with_postgres(budgetstore_postgres, monkeypatch):
    """Point the inner run at this run's server."""
    monkeypatch.setenv(URL_VARIABLE, budgetstore_postgres.url)


@pytest.fixture
def without_postgres(pytester, monkeypatch):
    """Leave the inner run no URL, no Docker socket and no binaries to find."""
    monkeypatch.delenv(URL_VARIABLE, raising=False)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{pytester.path}/absent.sock")
    monkeypatch.setenv("HOME", str(pytester.path))  # where testcontainers keeps its settings
    monkeypatch.setenv("PATH", str(pytester.path))
    pytester.makeconftest("""
        from pathlib import Path
        from budgetstore.testing import local_postgres

        local_postgres.DEBIAN_VERSIONS = Path("absent")
    """)
