"""Marks as `slow` the variants of each test that the quick run leaves to `nox -s slow`.

The quick run has every test function, with each value of each parameter at least once. Parameters
in `ROTATED` are the exception: a function on 2 databases and 3 kinds of store runs once, not 6
times, and its neighbours take the other combinations. Within a file the runs alternate between the
databases, and every file runs on both.
"""

from collections import Counter, defaultdict
from random import Random

import pytest

DATABASE = "budgetstore_db"
# These change how a test reaches the store, or which history it plays, but not what it checks.
ROTATED = {DATABASE, "open_store", "driver", "whose", "face", "mode", "seed", "tz"}


def slow(*values):
    """A case of `parametrize` to leave out of the quick run. Its function has to keep another."""
    return pytest.param(*values, marks=pytest.mark.slow)


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: a variant that the quick run leaves out")


def pytest_collection_modifyitems(items):
    files = defaultdict(list)
    for item in items:
        if not item.get_closest_marker("slow"):
            files[item.nodeid.partition("::")[0]].append(item)
    for name, tests in files.items():
        # Seeded, because every xdist worker, and both runs, must make the same choice.
        for item in set(tests) - set(_choose_quick(Random(name).sample(tests, len(tests)))):
            item.add_marker(pytest.mark.slow)


def _choose_quick(tests):
    """Take the test that covers most of what is still missing, until nothing is."""
    covers = {test: _find_coverage(test) for test in tests}
    databases = {test: _find_database(test) for test in tests}
    missing, runs = set().union(*covers.values()), Counter()
    while missing:
        best = max(tests, key=lambda test: (len(covers[test] & missing), -runs[databases[test]]))
        missing -= covers[best]
        runs[databases[best]] += 1
        yield best


def _find_coverage(test):
    function = test.nodeid.partition("[")[0]
    # Values need not be hashable, and variants that share a value share the very object.
    values = [(name, id(value)) for name, value in _parameters(test).items() if name not in ROTATED]
    return {function, _find_database(test), *((function, *value) for value in values)}


def _find_database(test):
    only_on = test.get_closest_marker(DATABASE)  # which is how a driver chooses its database
    return _parameters(test).get(DATABASE, only_on.args[0] if only_on else None)


def _parameters(test):
    return test.callspec.params if hasattr(test, "callspec") else {}
