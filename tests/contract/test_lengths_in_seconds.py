"""A window's length is a duration like any other: seconds, or a timedelta."""

from datetime import timedelta

import pytest

from budgetstore import Allowance, InvalidInputError, Limit

HOUR = timedelta(hours=1)
MAKERS = [
    lambda length: Limit(50, rolling=length),
    lambda length: Limit(50, per=length),
    lambda length: Allowance(50, per=length),
]


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("seconds", [3600, 3600.0])
def test_seconds_make_the_same_limit(make, seconds):
    assert make(seconds) == make(HOUR)
    assert make(seconds).name == make(HOUR).name


@pytest.mark.parametrize("make", MAKERS)
def test_an_impossible_length_is_refused(make):
    for seconds in (0, -1, 0.5, 1.5, True, float("nan"), float("inf"), 3661 * 86_400, 10**400):
        with pytest.raises(InvalidInputError, match="whole seconds"):
            make(seconds)


def test_seconds_choose_a_limit_to_top_up_and_to_read(budget_store, budget_clock):
    limits = {"cost": [Limit(50, per=3600), Limit(500, rolling=86_400), 1000]}
    acme = budget_store.create_budget("acme", limits=limits)
    acme.top_up("cost", 5, request_id="boost", per=3600)
    assert acme.top_up("cost", 5, request_id="boost", per=HOUR).replayed
    acme.consume({"cost": 55})
    budget_clock.advance(3600)
    [window] = acme.history("cost", per=3600)
    assert (window.per, window.limit, window.consumed) == (HOUR, 55, 55)
