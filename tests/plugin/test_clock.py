from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from budgetstore import Grant, InvalidInputError
from budgetstore.testing import Clock


def test_a_clock_starts_at_the_real_now_and_moves_only_when_told():
    before, clock, after = datetime.now(UTC), Clock(), datetime.now(UTC)
    start = clock()
    assert before <= start <= after
    clock.advance(1.5)
    clock.advance(timedelta(minutes=1))
    assert clock() == start + timedelta(seconds=61.5)


def test_an_hour_is_an_hour_when_daylight_saving_ends():
    clock = Clock(datetime(2025, 10, 26, 2, 30, tzinfo=ZoneInfo("Europe/Berlin")))
    clock.advance(3_600)
    assert clock().astimezone(UTC) == datetime(2025, 10, 26, 1, 30, tzinfo=UTC)


def test_a_naive_datetime_is_refused():
    with pytest.raises(InvalidInputError, match="time zone"):
        Clock().set(datetime.fromisoformat("2030-01-01"))


@pytest.mark.anyio
async def test_both_stores_share_the_database_and_the_clock(
    budget_store, async_budget_store, budget_clock
):
    budget_clock.set(datetime(2001, 1, 1, tzinfo=UTC))
    budget_store.authorize(Grant("api"), "req-1", exposure=1, ttl=60)
    assert await async_budget_store.reap_expired() == 0
    budget_clock.advance(60)
    assert await async_budget_store.reap_expired() == 1
