"""Which databases a test runs on, and what happens when one is missing."""

import pytest

MARKED_TESTS = """
    import pytest

    def test_any(budgetstore_db): pass

    @pytest.mark.budgetstore_db("postgresql")
    def test_marked(budgetstore_db): pass

    @pytest.mark.parametrize("n", [pytest.param(1, marks=pytest.mark.budgetstore_db("sqlite"))])
    def test_case(budgetstore_db, n): pass
"""
ON_SQLITE = {"test_any[sqlite]", "test_case[sqlite-1]"}
ON_POSTGRESQL = {"test_any[postgresql]", "test_marked[postgresql]"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], ON_SQLITE),
        (["--budgetstore-db=postgresql"], ON_POSTGRESQL),
        (["--budgetstore-db=all"], ON_SQLITE | ON_POSTGRESQL),
    ],
)
def test_the_option_and_the_marker_choose_the_databases(run_pytest, options, expected):
    result = run_pytest(MARKED_TESTS, *options)
    result.assert_outcomes(passed=len(expected), skipped=0)
    assert {line.split()[0].split("::")[1] for line in result.outlines if "::" in line} == expected


def test_a_misspelt_marker_is_an_error_and_not_a_test_that_never_runs(run_pytest):
    result = run_pytest(MARKED_TESTS.replace('"postgresql"', '"postgres"'))
    assert result.ret != 0
    result.stdout.fnmatch_lines(["*test_marked: budgetstore_db takes 'sqlite' or 'postgresql'*"])


@pytest.mark.parametrize(("ci", "outcome"), [("", "skipped"), ("true", "errors")])
def test_a_missing_server_is_a_skip_except_in_ci(
    run_pytest, without_postgres, monkeypatch, ci, outcome
):
    monkeypatch.setenv("CI", ci)
    result = run_pytest("def test_it(budget_store): pass", "--budgetstore-db=all")
    result.assert_outcomes(passed=1, **{outcome: 1})
    result.stdout.fnmatch_lines(["*No PostgreSQL found. Set BUDGETSTORE_TEST_POSTGRES_URL*"])


def test_sqlite_needs_no_optional_dependency(run_pytest, pytester):
    pytester.makeconftest("""
        import sys

        sys.modules.update(psycopg=None, aiosqlite=None, testcontainers=None, docker=None)
    """)
    result = run_pytest("def test_it(budget_store): budget_store.check()", "--budgetstore-db=all")
    result.assert_outcomes(passed=1, skipped=1)
    result.stdout.fnmatch_lines(["*PostgreSQL needs a driver: pip install*"])


def test_a_run_that_uses_no_fixture_loads_nothing_heavy(run_pytest):
    source = """
        import sys

        def test_it():
            assert "budgetstore.testing.plugin" in sys.modules
            heavy = {"sqlalchemy", "alembic", "psycopg", "aiosqlite", "testcontainers", "docker"}
            assert not heavy & sys.modules.keys()
    """
    run_pytest(source, "--budgetstore-db=all").assert_outcomes(passed=1)
