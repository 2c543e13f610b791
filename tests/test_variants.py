"""The quick run and the slow run share out the suite, and between them leave no test out."""

import pytest

TESTS = """
    import pytest

    drivers = pytest.mark.parametrize("driver", ["a", "b", "c"])

    @drivers
    @pytest.mark.parametrize("amount", [1, 2, 3, pytest.param(4, marks=pytest.mark.slow)])
    def test_amounts(budgetstore_db, driver, amount): pass

    @drivers
    def test_once(budgetstore_db, driver): pass

    @pytest.mark.parametrize("open_store", ["blocking", "async"])
    @pytest.mark.parametrize("amount", range(8))
    def test_stores(budgetstore_db, open_store, amount): pass

    @pytest.mark.parametrize("amount", [1, 2])
    def test_plain(amount): pass
"""
ALONE = "def test_alone(budgetstore_db): pass"


@pytest.fixture
def collect(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(test_several=TESTS, test_one=ALONE)
    pytester.makeconftest("pytest_plugins = ['tests.support.variants']")

    def collect(*options):
        run = pytester.inline_run("--co", "-pbudgetstore", "--budgetstore-db=all", *options)
        return {item.name: item for item in run.getcall("pytest_collection_finish").session.items}

    return collect


def test_each_variant_is_in_exactly_one_run(collect):
    assert sorted([*collect("-m", "slow"), *collect("-m", "not slow")]) == sorted(collect())


def test_the_quick_run_has_each_function_once_and_each_file_on_both_databases(collect):
    quick = collect("-m", "not slow")
    functions = sorted(test.originalname.removeprefix("test_") for test in quick.values())
    assert functions == ["alone", "alone", "amounts", "once", "plain", "plain", "stores"]
    assert {"test_alone[sqlite]", "test_alone[postgresql]"} < quick.keys()
    several = [test for test in quick.values() if test.path.name == "test_several.py"]
    databases = {test.callspec.params.get("budgetstore_db") for test in several}
    assert databases == {"sqlite", "postgresql", None}


def test_ci_has_each_case_on_both_databases_and_each_function_on_every_driver(collect):
    in_ci = collect("-m", "not exhaustive")
    assert in_ci.keys() >= collect("-m", "not slow").keys()

    def runs(function):
        return [test.callspec.params for test in in_ci.values() if test.originalname == function]

    assert len({(run["amount"], run["budgetstore_db"]) for run in runs("test_amounts")}) == 4 * 2
    assert sorted(run["driver"] for run in runs("test_once")) == ["a", "b", "c"]
    assert len({run["budgetstore_db"] for run in runs("test_once")}) == 2
    usual = {"budgetstore_db": "sqlite", "open_store": "blocking"}
    assert all(usual | {"amount": amount} in runs("test_stores") for amount in range(8))
