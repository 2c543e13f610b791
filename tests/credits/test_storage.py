"""What a wallet costs to keep, in a caller's transaction too, and what `verify` makes of damage."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import create_engine, select, update

from budgetstore import Allowance, BudgetExceededError, BudgetStore, InvalidExportError
from budgetstore.models import BudgetRow, EventRow
from budgetstore.testing import Clock
from tests.support.proxy import CommitProxy

HELD, SPENT = {"cost": 10}, {"cost": 7}


@pytest.fixture
def store(budget_url):
    engine = create_engine(budget_url)
    with BudgetStore(engine, clock=Clock(datetime(2030, 1, 15, tzinfo=UTC))) as store:
        yield store
    engine.dispose()


def stored_wallet(store):
    with store.engine.connect() as connection:
        return connection.scalar(select(BudgetRow.wallets))["cost"]


@pytest.mark.budgetstore_db("postgresql")
def test_a_warm_call_is_one_round_trip_while_another_handle_draws_too(budget_url):
    with CommitProxy(budget_url) as proxy, BudgetStore(budget_url) as other:
        allowance = Allowance(1_000, per="year", alert_below=[100])
        theirs = other.create_budget("acme", limits={"cost": allowance})
        for number in range(20):
            theirs.credit("cost", 1_000, request_id=f"pack-{number}")

        def counted(call, *arguments):
            theirs.spend(HELD).commit(SPENT)
            before = proxy.round_trips
            result = call(*arguments)
            trips.append(proxy.round_trips - before)
            return result

        with BudgetStore(proxy.url) as store:
            ours, trips = store.budget("acme"), []
            ours.spend(HELD).commit(SPENT)
            for _ in range(4):
                counted(counted(ours.spend, HELD).commit, SPENT)
        assert trips == [1] * 8
        assert theirs.balance("cost").available == 21_000 - 13 * 7


def test_a_spent_lot_leaves_the_wallet(store):
    wallet = store.create_budget("acme", limits={"cost": Allowance(0)})
    for number in range(30):
        wallet.credit("cost", 7, request_id=f"pack-{number}")
        wallet.consume(SPENT)
    assert [lot.get("request_id") for lot in stored_wallet(store)["lots"]] == [None, "pack-29"]


def test_a_joined_credit_and_its_draws_go_with_the_callers_transaction(store):
    wallet = store.create_budget("acme", limits={"cost": Allowance(0)})
    for end, left in (("rollback", 0), ("commit", 97)):
        with store.engine.connect() as connection:
            joined = store.using(connection)
            joined.budget("acme").credit("cost", 100, request_id="pack")
            hold_id = joined.budget("acme").consume(SPENT).hold_id
            joined.correct(hold_id, {"cost": 3}, event_id="refund", reason="refund")
            getattr(connection, end)()
        assert wallet.remaining("cost") == left
    assert store.verify().problems == []


def _first_draw(details, **changes):
    details["draws"][0].update(changes)


@pytest.mark.parametrize(
    ("kind", "damage", "problem"),
    [
        ("credit", lambda d: d.update(amount=11), "has 10 granted but its events give 11"),
        ("revoke", lambda d: d.update(amount=1), "revoked but its events give 1"),
        ("consume", lambda d: _first_draw(d, amount=6), "draws are not what it charged"),
        ("consume", lambda d: _first_draw(d, lot="other"), "used but its events give"),
        ("consume", lambda d: d.update(lost=d.pop("draws")), "used but its events give"),
        ("debt_paid", lambda d: d.update(amount=1), "used but its events give 1"),
        ("balance", lambda d: d["wallet"]["lots"][0].update(remaining=1), "was granted 0, but"),
        ("balance", lambda d: d["wallet"].update(serial=2), "the one before is gone"),
    ],
)
@pytest.mark.budgetstore_db("sqlite")
def test_credit_that_is_made_or_lost_is_named(store, tmp_path, kind, damage, problem):
    wallet = store.create_budget("acme", limits={"cost": Allowance(0)})
    wallet.credit("cost", 10, request_id="first")
    wallet.consume(SPENT)
    wallet.spend({"cost": 3}).commit(SPENT, overage="charge")
    wallet.credit("cost", 20, request_id="second")
    wallet.revoke("second")
    assert store.verify().problems == []

    with store.engine.begin() as connection:
        first = select(EventRow.commit_index, EventRow.details).where(EventRow.kind == kind)
        index, details = connection.execute(first.order_by(EventRow.commit_index)).first()
        damage(details)
        connection.execute(update(EventRow).filter_by(commit_index=index).values(details=details))
    assert any(problem in each for each in store.verify().problems)

    store.export_to(tmp_path / "export.jsonl")
    with BudgetStore("sqlite://") as copy, pytest.raises(InvalidExportError, match=problem):
        copy.migrate()
        copy.import_from(tmp_path / "export.jsonl")


def test_a_lease_does_not_spend_a_lot_past_its_expiry(budget_store, budget_clock):
    wallet = budget_store.create_budget("acme", limits={"cost": Allowance(0)})
    wallet.credit("cost", 100, request_id="trial", expires=budget_clock() + timedelta(seconds=5))
    with wallet.lease({"cost": 50}, ttl=30) as lease:
        lease.consume(SPENT)
        budget_clock.advance(5)
        with pytest.raises(BudgetExceededError):
            lease.consume(SPENT)
    assert wallet.balance("cost").debt == 0
