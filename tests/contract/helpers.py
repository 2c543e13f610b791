"""Short ways to say what the contract tests expect."""

from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from budgetstore import Grant

MAX = 2**63 - 1
HOUR = 3_600
DAY = 24 * HOUR
GRANT = Grant("api", max_invocations=10, max_cost_per_invocation=50, max_total_cost=100)
FREE = Grant("free", max_invocations=10)

blocking_only = pytest.mark.parametrize(
    "open_store", ["blocking", "forgetful blocking"], indirect=True
)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def authorized(store, request_id="r", grant=GRANT, **options):
    return store.authorize(grant, request_id, **options).raise_if_denied().hold_id


def captured(store, request_id="r", grant=GRANT, **options):
    hold_id = authorized(store, request_id, grant, **options)
    store.capture(hold_id)
    return hold_id


def usage(store, grant=GRANT):
    """(invocations, exposed, realized)"""
    found = store.usage(grant)
    return found and (found.invocation_count, found.exposed, found.realized)


def used(budget, resource="cost"):
    """(consumed, reserved)"""
    found = budget.snapshot().resources[resource]
    return found.consumed, found.reserved


def kinds(store, **filters):
    return [event.kind for event in store.events(**filters)]


def expect(record, **fields):
    assert {name: getattr(record, name) for name in fields} == fields


@contextmanager
def raises(kind, match=None, /, **fields):
    """Exactly this error, not a subclass, with these fields."""
    with pytest.raises(kind, match=match) as caught:
        yield
    assert caught.type is kind
    expect(caught.value, **fields)


@contextmanager
def nothing_written(store):
    before = store.events(), store.holds(), store.usages()
    yield
    assert (store.events(), store.holds(), store.usages()) == before
