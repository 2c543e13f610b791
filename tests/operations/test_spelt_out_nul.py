"""Import refuses a NUL, but not text that only spells out its escape."""

from io import StringIO

import pytest

from budgetstore import InvalidExportError
from tests.operations.history import exported

pytestmark = pytest.mark.budgetstore_db("sqlite")


@pytest.fixture
def text(store):
    store.create_budget("acme").consume({"cost": 1}, tags={"note": r"\u0000"})
    return exported(store)


def test_a_backslash_before_u0000_is_imported(text, new_store):
    copy = new_store()
    copy.import_from(StringIO(text))
    assert copy.holds()[0].tags == {"note": r"\u0000"}


def test_a_nul_after_a_backslash_is_refused(text, new_store):
    with pytest.raises(InvalidExportError, match="NUL"):
        new_store().import_from(StringIO(text.replace(r"\\u0000", r"\\\u0000")))
