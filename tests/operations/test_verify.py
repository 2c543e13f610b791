from random import Random

import pytest

from budgetstore import Authorize, Grant, Limit, TransactionError
from budgetstore.operations.audit import temporary_storage
from tests.operations.history import GRANT, OPEN_HOLD, SECOND, everything, run_sql, traffic

PAID = "hold_id = 'budget-hold:paid:search:0' AND kind = 'reconcile'"
OPEN = f"hold_id = '{OPEN_HOLD}'"
OPENED = f"{OPEN} AND kind = 'authorize'"
USED = "kind = 'consume'"
LIFETIME = "resource = 'tokens' AND per = 'lifetime'"
TODAY = "top_up > 0"


def cost(amount):
    return f"""'{{"cost": {amount}}}'"""


# The table, the change (None deletes), the rows, and what a problem must say.
TAMPERING = [
    ("accounts", "realized = 9", "exposed > 0", "realized is 9 but the journal gives 10"),
    ("accounts", "exposed = 0", "exposed > 0", "exposed is 0 but the journal gives 10"),
    ("accounts", "invocation_count = 2", "exposed > 0", "invocation_count is 2"),
    ("accounts", "grant_index = 1", "exposed > 0", "grant_index is 1"),
    ("accounts", "owed = 1", "exposed > 0", "owed is 1"),
    ("accounts", None, "exposed > 0", "the usage of 'grant:search:0' is missing"),
    ("holds", f"held = {cost(1)}", OPEN, f"hold '{OPEN_HOLD}': held is {{'cost': 1}} but"),
    ("holds", "disposition = 'reversed'", OPEN, "disposition is 'reversed'"),
    ("holds", "captured = TRUE", OPEN, "captured is"),
    ("holds", "reserved_until = NULL", OPEN, "reserved_until is None"),
    ("holds", "authority = '[1, 2, 3]'", OPEN, "authority is [1, 2, 3]"),
    ("holds", "account = 'tree:ann'", OPEN, "account is 'tree:ann'"),
    ("holds", "attempts = 1", "attempts = 2", "attempts is 1"),
    ("holds", "also_under = NULL", "request_id = 'used'", "also_under is None"),
    ("holds", "hold_id = 'forged'", OPEN, "'forged': it is stored but not in the journal"),
    ("holds", None, OPEN, f"'{OPEN_HOLD}' is in the journal but not stored"),
    ("events", f"realized = {cost(1)}", PAID, "its usage is"),
    ("events", f"realized = {cost(11)}", PAID, "less than the realized spend"),
    ("events", "exposed_after = 3", PAID, "its usage is"),
    ("events", "lanes = 3132", PAID, "the lane table"),
    ("events", "lanes = 134", PAID, "the lane table"),
    ("events", "kind = 'capture_spend'", PAID, "capture_spend"),
    ("events", "caps = '[null, null, 5]'", OPENED, "past its grant's caps"),
    ("events", "allowed = TRUE", "allowed = FALSE", "refused"),
    ("events", "exposure = '{'", USED, "malformed"),
    ("events", f"realized = {cost(10**20)}", USED, "out of range"),
    ("events", "account = 'tree:ann'", USED, "account is 'tree:ann'"),
    ("events", f"owed = {cost(1)}", PAID, "cannot owe more"),
    ("events", "root = 'ann'", USED, "root is 'ann'"),
    ("events", "hold_index = 1", PAID, "hold_index is 1"),
    ("events", "position = NULL", PAID, "position"),
    ("events", "position = 999", PAID, "position"),
    ("events", "position = 2", PAID, "position"),
    ("events", None, OPENED, "is stored but not in the journal"),
    ("events", None, "kind = 'capture'", "was not captured"),
    ("events", None, "kind = 'top_up'", "top_up is 5 but the journal gives 0"),
    ("events", None, "kind = 'threshold'", "alerted is '50'"),
    ("events", None, "kind = 'budget_created'", "no earlier event made budget"),
    ("budgets", "limits = '{}'", "name = 'acme'", "budget 'acme': limits is {}"),
    ("budgets", "cancelled = FALSE", "name = 'ann'", "budget 'ann': cancelled is"),
    ("budgets", "deadline = 5", "name = 'ann'", "deadline is 5"),
    ("budgets", "parent_id = NULL", "name = 'équipe'", "parent_id is None"),
    ("counters", "consumed = 1", LIFETIME, "'tokens' on 'ann': consumed is 1"),
    ("counters", "owed = 1", LIFETIME, "owed is 1"),
    ("counters", "account = ''", LIFETIME, "account is ''"),
    ("counters", "unaccounted = 1", LIFETIME, "unaccounted is 1"),
    ("counters", "last_admitted_at = NULL", LIFETIME, "last_admitted_at is None"),
    ("counters", "reserved = 0", TODAY, "window from 2025-03-11T00:00:00+00:00: reserved is 0"),
    ("counters", "top_up = 50", TODAY, "top_up is 50"),
    ("counters", "alerted = ''", TODAY, "alerted is ''"),
    ("counters", "per = 'fortnight'", TODAY, "fortnight"),
    ("counters", None, LIFETIME, "'tokens' on 'ann' is missing"),
    ("counters", None, TODAY, "is missing"),
    ("checkpoints", "consumed = 0", "scope = 'grant:search:0'", "the usage of 'grant:search:0'"),
    ("checkpoints", "account = ''", "scope <> ''", "names another account"),
    ("checkpoints", None, "scope <> 'grant:search:0'", "consumed is 17 but the journal gives 13"),
    ("journal", "last_position = 3", "id = 1", "position"),
    ("fence", "pruned = FALSE", "id = 1", "pruned"),
]


# The checks are the same on both databases, so PostgreSQL gets one case for each table.
ON_BOTH = {case[0]: case for case in TAMPERING}.values()
ON_SQLITE = pytest.mark.budgetstore_db("sqlite")


@pytest.mark.parametrize(
    ("table", "change", "rows", "problem"),
    [pytest.param(*case, marks=() if case in ON_BOTH else ON_SQLITE) for case in TAMPERING],
)
def test_tampering_is_named(filled, table, change, rows, problem):
    table = f"budgetstore_{table}"
    edit = f"UPDATE {table} SET {change}" if change else f"DELETE FROM {table}"
    run_sql(filled, f"{edit} WHERE {rows}")
    found = filled.verify()
    assert not found.ok
    assert any(problem in each for each in found.problems), found.problems


def test_an_empty_database_is_sound(store):
    found = store.verify()
    assert (found.ok, found.events) == (True, 0)


def test_verify_counts_every_event_and_changes_nothing(filled):
    before, reports = everything(filled), []
    found = filled.verify(progress=reports.append)
    assert found.problems == []
    assert found.events == sum(reports) == len(filled.events())
    assert everything(filled) == before


def test_a_flood_of_problems_is_cut_short_and_counted(store):
    store.apply([Authorize(Grant("g"), str(number)) for number in range(1_005)])
    run_sql(store, "UPDATE budgetstore_holds SET attempts = 2")
    assert store.verify().problems[1_000:] == ["and 5 more"]


def test_traffic_raises_no_alarm(store):
    with traffic(store) as (keep_busy, _):
        for _ in range(4):
            keep_busy()
            # The progress report falls between reading the events and reading the counters.
            assert store.verify(progress=lambda _: keep_busy(2)).problems == []


def test_a_journal_too_large_for_memory_is_checked_just_as_well(workload, little_memory):
    workload.run("spill", 150, without=["prune"])
    store = workload.store
    assert len(store.holds()) > 20
    assert store.verify().problems == []
    first = store.holds()[0]
    run_sql(store, f"DELETE FROM budgetstore_holds WHERE commit_index = {first.commit_index}")
    assert store.verify().problems == [f"hold {first.hold_id!r} is in the journal but not stored"]


@pytest.mark.budgetstore_db("sqlite")
def test_windows_may_cut_a_budgets_history_anywhere(store, budget_clock, monkeypatch):
    limits = [Limit(10**9, per="hour"), Limit(10**9, rolling=90 * SECOND)]
    team, chance = store.create_budget("acme", limits={"cost": limits}).child("team"), Random(5)
    held = []
    for number in range(300):
        budget_clock.advance(SECOND * chance.choice([0, 1e-6, 0.01, 1, 40]) * (1 + number // 100))
        held.append(team.reserve({"cost": 1_000}))
        if chance.random() < 0.7:
            held.pop(chance.randrange(len(held))).commit({"cost": number})
    for room in (10_000, 200, 10):
        monkeypatch.setattr(temporary_storage, "IN_MEMORY", room)
        assert store.verify().problems == []


def test_verify_cannot_join_a_transaction(store):
    with store.engine.connect() as connection, pytest.raises(TransactionError):
        store.using(connection).verify()


@pytest.mark.anyio
async def test_the_async_store_finds_the_same(filled, async_budget_store):
    assert (await async_budget_store.verify()).ok
    filled.authorize(GRANT, "more")
    run_sql(filled, "UPDATE budgetstore_counters SET consumed = 0")
    found = await async_budget_store.verify()
    assert found.problems
    assert found == filled.verify()
