"""`spending(top=)` keeps the rows of the largest spenders."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from budgetstore import BudgetStore, InvalidInputError
from budgetstore.testing import Clock
from tests.reports.test_against_holds import live


def test_top_equals_the_largest_of_the_whole_report(budget_url):
    start = datetime(2030, 5, 29, tzinfo=UTC)
    with BudgetStore(budget_url, clock=(clock := Clock(start))) as store:
        live(store, clock, "UTC")
        for by, asked in (
            (["budget"], {}),
            (["day", "budget"], {"depth": 1}),
            (["day", "budget"], {"budget": "a/t", "since": start}),
            (["day", "budget"], {"budget": "b", "since": clock() - timedelta(days=3)}),
            (["day", "budget", "tag:team"], {"depth": 2}),
            (["day", "tag:model"], {}),
        ):
            whole, spender = store.spending(by=by, **asked), slice(by[0] == "day", None)
            for resource in (None, "tokens"):
                spent = Counter()
                for row in whole:
                    spent[row.key[spender]] += row.spent.get(resource or "cost", 0)
                named = (key for key in +spent if None not in key)
                largest = sorted(named, key=lambda key: (-spent[key], key))[:2]
                expected = [row for key in largest for row in whole if row.key[spender] == key]
                assert expected or resource
                assert store.spending(by=by, top=2, resource=resource, **asked) == expected


def test_a_budget_ranks_its_children(org):
    for name, tokens in {"ann": 5, "bob": 9, "cy": 5}.items():
        org.child(name).consume({"tokens": tokens})
    assert [row.key for row in org.spending(by="budget", top=2)] == [("org/bob",), ("org/ann",)]


@pytest.mark.parametrize(
    ("asked", "argument"),
    [
        ({"by": "budget", "top": 0}, "top"),
        ({"by": "budget", "top": True}, "top"),
        ({"by": "day", "top": 3}, "top"),
        ({"by": "budget", "resource": "cost"}, "resource"),
        ({"by": "budget", "top": 3, "resource": ""}, "resource"),
    ],
)
def test_bad_arguments_are_named(org, asked, argument):
    with pytest.raises(InvalidInputError, match=f"^{argument} "):
        org.spending(**asked)
