"""Shares the variants of each test out between the quick run, CI, and a run of everything.

The quick run has every test that needs no database, and each other function once. A function on 2
databases and 3 kinds of store runs on one of the 6 combinations, and its neighbours take the
others, so every file runs on both databases. Of the folders in `SAMPLED`, the quick run has one
test from each file. All else is marked `slow`.

CI adds enough to run every case on both databases and on the README's own kind of store, and every
function with each value of the parameters in `ROTATED`. The other combinations are also marked
`exhaustive`.
"""

from collections import Counter, defaultdict
from random import Random

import pytest

DATABASE = "budgetstore_db"
# These change how a test reaches the store, or which history it plays, but not what it checks.
ROTATED = {DATABASE, "open_store", "driver", "whose", "face", "mode", "seed", "tz"}
COSTS = {"sqlite": 1, "postgresql": 3}  # of a test, roughly. Each database gets the same time.
USUAL = {DATABASE: "sqlite", "open_store": "blocking"}  # as in the README
# These start many processes or play long histories, to test features that other folders test too.
SAMPLED = {"example_app", "faults", "model", "plugin", "properties", "released"}


def slow(*values):
    """A case of `parametrize` to leave out of the quick run. Its function has to keep another."""
    return pytest.param(*values, marks=pytest.mark.slow)


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: a variant that the quick run leaves out")
    config.addinivalue_line("markers", "exhaustive: a variant that CI leaves out too")


def pytest_collection_modifyitems(items):
    files = defaultdict(list)
    for item in items:
        files[item.nodeid.partition("::")[0]].append(item)
    for name, tests in files.items():
        # Seeded, because every xdist worker, and each run, must make the same choice.
        tests = Random(name).sample(tests, len(tests))
        quick = _choose([t for t in tests if not t.get_closest_marker("slow")], _quick_coverage)
        for test in set(tests) - quick:
            test.add_marker(pytest.mark.slow)
        for test in set(tests) - _choose(tests, _ci_coverage, quick):
            test.add_marker(pytest.mark.exhaustive)


def _choose(tests, coverage, chosen=()):
    """Add the test that covers most of what is still missing, until nothing is."""
    covers, chosen = {test: coverage(test) for test in tests}, set(chosen)
    databases = {test: _find_database(test) for test in tests}
    missing = set().union(*covers.values()).difference(*map(covers.get, chosen))
    runs = Counter(map(databases.get, chosen))

    def time_so_far(test):
        return runs[databases[test]] * COSTS.get(databases[test], 1)

    while missing:
        best = max(tests, key=lambda test: (len(covers[test] & missing), -time_so_far(test)))
        missing -= covers[best]
        runs[databases[best]] += 1
        chosen.add(best)
    return chosen


def _quick_coverage(test):
    database = _find_database(test)
    if test.path.parent.name in SAMPLED:
        return {test.path}
    return {_find_function(test), database} if database else {test}


def _ci_coverage(test):
    function, parameters = _find_function(test), _parameters(test)
    # Values need not be hashable, and variants that share a value share the very object.
    values = frozenset((name, id(value)) for name, value in parameters.items())
    rotated = {each for each in values if each[0] in ROTATED}
    case = function, values - rotated
    covered = {(case, _find_database(test)), *((function, each) for each in rotated)}
    is_usual = all(parameters.get(name) == value for name, value in USUAL.items())
    return covered | {case} if is_usual else covered


def _find_function(test):
    return test.nodeid.partition("[")[0]


def _find_database(test):
    only_on = test.get_closest_marker(DATABASE)  # which is how a driver chooses its database
    return _parameters(test).get(DATABASE, only_on.args[0] if only_on else None)


def _parameters(test):
    return test.callspec.params if hasattr(test, "callspec") else {}
