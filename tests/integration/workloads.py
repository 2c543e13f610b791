"""Work that every set-up must get right."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Barrier

import pytest
from sqlalchemy import text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from budgetstore import Authorize, BudgetExceededError, DuplicateRequestError, Grant, Limit

GRANT = Grant("api", max_cost_per_invocation=10, max_total_cost=100)
ONE_CALL = Grant("once", max_invocations=1)
AWKWARD = "é'\"%s:a$1?\\{}"


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    hold_id: Mapped[str | None]


def run(engine, *statements):
    with engine.connect() as connection:
        for statement in statements:
            connection.execute(text(statement))
        connection.commit()


def create_orders(engine):
    run(engine, "CREATE TABLE orders (id integer PRIMARY KEY, hold_id text)")


def in_threads(count, work):
    barrier = Barrier(count)

    def start(index):
        barrier.wait(60)
        return work(index)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(start, range(count)))


def make_every_joinable_call(store):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    store.check()
    hold_id = store.authorize(GRANT, AWKWARD).hold_id
    assert store.authorize(GRANT, AWKWARD).replayed
    store.release(hold_id, 1, event_id="part")
    store.mark_reserved(hold_id, tomorrow)
    store.capture(hold_id)
    store.reconcile(hold_id, 7)
    store.correct(hold_id, 6, event_id="refund", reason="asked")
    store.reverse(store.authorize(GRANT, "reversed").hold_id)
    store.cancel_before_dispatch(store.capture(store.authorize(GRANT, "unsent").hold_id).hold_id)
    assert [*map(bool, store.apply([Authorize(ONE_CALL, name) for name in "ab"]))] == [True, False]
    assert store.hold(hold_id).request_id == AWKWARD
    assert store.usage(GRANT).committed == 6
    assert [usage.capability_id for usage in store.usages()] == ["api", "once"]

    org = store.create_budget("org", limits={"cost": Limit(10, per="year"), "bytes": 2**63 - 1})
    team, person = org.child(AWKWARD), store.create_budget("person")
    team.set_limits({"cost": 5})
    team.top_up("cost", 1, request_id="boost")
    team.consume({"cost": 1, "bytes": 2**63 - 2}, also=[person])
    hold = team.reserve({"cost": 2})
    hold.grow({"cost": 1})
    hold.extend(60)
    store.attach(hold.id).commit({"cost": 2})
    team.reserve({"cost": 1}).release()
    with pytest.raises(BudgetExceededError):
        team.consume({"cost": 4})
    person.cancel()
    assert (team.remaining("cost"), team.remaining("bytes")) == (3, 1)
    assert person.snapshot().cancelled
    assert org.history("cost") == []
    assert [budget.name for budget in store.budgets() + org.children()] == [
        "org",
        "person",
        AWKWARD,
    ]
    assert len(store.holds(grant=GRANT)) == 3
    assert len(store.holds(budget=org, disposition="open")) == 0
    assert len(store.events(budget=team, allowed=False)) == 1
    assert store.follow().events == store.events()


def make_every_call(store, file):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    store.migrate()
    make_every_joinable_call(store)
    with store.spend(GRANT, "spent") as hold:
        hold.report(3)
    store.authorize(GRANT, "late", ttl=60)
    assert store.reap_expired(tomorrow) == 1
    assert store.reap_orphaned({}, older_than=0).reversed == 1
    store.claim("owner")
    store.unclaim()
    assert store.export_to(file) == len(store.events())
    assert store.import_from(file) == 0
    assert store.prune(datetime.now(UTC)).holds > 0
    with pytest.raises(DuplicateRequestError):
        store.spend(GRANT, "spent")
    assert store.usage(GRANT).committed == 19
    assert store.verify().problems == []
