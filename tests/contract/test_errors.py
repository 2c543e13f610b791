"""Every error is public, carries its facts and survives a trip between processes."""

import inspect
import os
import pickle
import subprocess
import sys

import pytest

import budgetstore
from budgetstore import BudgetStoreError, errors
from tests.contract.helpers import utc

ERRORS = [
    kind for _, kind in inspect.getmembers(errors, inspect.isclass) if issubclass(kind, Exception)
]
NOT_TEXT = {
    "deadline": utc("2030-01-01"),
    "resets_at": utc("2030-01-01"),
    "retry_at": utc("2030-01-01"),
    "revision": 9,
    "supported": 4,
    "unit": None,
}


@pytest.mark.parametrize("kind", ERRORS, ids=lambda kind: kind.__name__)
def test_an_error_is_exported_and_pickles_with_its_fields(kind):
    assert issubclass(kind, BudgetStoreError)
    assert getattr(budgetstore, kind.__name__) is kind
    names = [*inspect.signature(kind.__init__).parameters][1:]
    if names == ["args"]:
        names = ["message"]
    given = {name: NOT_TEXT.get(name, f"<{name}>") for name in names}
    error = kind(*given.values())
    error.add_note("a note")
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (kind, str(error), vars(error))
    for name in given.keys() - {"message", "problem"}:
        assert getattr(copy, name) == given[name]


def test_errors_can_be_caught_by_their_families():
    for kind, family in [
        (errors.ConflictError, errors.InvariantError),
        (errors.ChangedRequestError, errors.ConflictError),
        (errors.ChangedRequestError, errors.DuplicateRequestError),
        (errors.InvalidInputError, ValueError),
        (errors.NotFoundError, LookupError),
    ]:
        assert issubclass(kind, family)


@pytest.mark.parametrize("password", ["p@ss/word", "p@ssw?ord", "p@ss"])
def test_a_password_that_would_spill_into_the_host_is_refused(password):
    with pytest.raises(budgetstore.InvalidInputError, match="percent-encode") as raised:
        budgetstore.BudgetStore(f"postgresql://app:{password}@127.0.0.1/db")
    assert "ss" not in str(raised.value)


def test_a_failure_to_connect_is_an_exported_error(tmp_path):
    with budgetstore.BudgetStore(f"sqlite:///{tmp_path}/missing/budget.db") as store:
        for call in (store.check, lambda: store.create_budget("acme")):
            with pytest.raises(budgetstore.StorageError) as raised:
                call()
            assert type(raised.value) is budgetstore.StorageError


def test_a_host_with_no_time_zones_of_its_own_can_make_budgets():
    script = """
from budgetstore import BudgetStore, Limit
with BudgetStore("sqlite://") as store:
    store.migrate()
    store.create_budget("acme", limits={"c": 5, "d": Limit(5, per="day", tz="Asia/Tokyo")})
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONTZPATH": ""}, check=True
    )
