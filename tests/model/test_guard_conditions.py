"""Each condition of the guard alone: a rule reads one thing, and SQL then changes a stored row.

A change that the rule could have noticed must fail the write, and any other must let it through.
"""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from budgetstore import Authorize, Grant, Limit
from budgetstore.rules.ledger.facts import Wanted
from budgetstore.rules.ledger.meters import LIFETIME_USED, USED, Gauge, gauge_of
from budgetstore.storage.transaction import Intent
from budgetstore.values.paths import place_of
from budgetstore.work.unit import load_and_decide
from tests.contract.helpers import MAX, usage

ORG, TREE = place_of("org"), "tree:org"
GRANT, ITS_ACCOUNT = Grant("api"), "grant:api:0"
FIRST_EVENT = "(SELECT min(commit_index) FROM budgetstore_events)"
FIGURES = ("consumed", "reserved", "unaccounted", "owed")


@pytest.fixture
def hold(other):
    """The budget has 10 consumed and this hold of 5. The grant has 2 calls, which cost 15."""
    org = other.create_budget("org", limits={"cost": Limit(100, per="day")})
    org.consume({"cost": 10})
    other.spend(GRANT, "settled", exposure=10).commit(10)
    other.spend(GRANT, "open", exposure=5)
    return org.reserve({"cost": 5})


@pytest.fixture
def judge(other, hold):
    """Checks which of some changes a rule's write survives. Each change is then rolled back."""
    context = other._executor.context

    def judge(rule, *, fails=(), survives=(), account=TREE):
        with context.transaction(Intent.VIEW, 5) as tx:
            ledger, _ = load_and_decide(context, tx, Wanted([account]), rule)
        for change in ("SELECT 1", *survives, *fails):
            with context.transaction(Intent.WRITE, 5) as tx:
                tx.run(change)
                failure = tx.repository.write(tx, ledger, 1)
            assert (failure is not None) == (change in fails), change

    return judge


def update(table, change, where="true"):
    return f"UPDATE budgetstore_{table} SET {change} WHERE {where}"


def meter(ledger):
    return ledger.meter(ORG, "cost", ledger.now)


@pytest.mark.parametrize("account", [TREE, ITS_ACCOUNT])
def test_an_account_must_still_have_its_version(judge, account):
    ours = f"account = '{account}'"
    judge(
        lambda ledger: None,
        account=account,
        fails=[
            update("accounts", "version = 7", ours),
            f"DELETE FROM budgetstore_accounts WHERE {ours}",
        ],
        survives=[update("accounts", "version = 7", f"NOT {ours}")],
    )


@pytest.mark.parametrize("account", ["tree:new", "grant:new:0"])
def test_an_account_that_was_absent_must_still_be(judge, account):
    made = f"INSERT INTO budgetstore_accounts (account, version) VALUES ('{account}', 7)"
    judge(lambda ledger: None, account=account, fails=[made])


def test_a_grants_usage_must_stay_in_the_range_that_the_rule_relied_on(judge):
    def by(step, *columns):
        return [update("accounts", f"{name} = {name} + {step}") for name in columns]

    for resource, used, columns in [
        ("invocations", 2, ["invocation_count"]),
        ("cost", 15, ["exposed", "realized", "owed"]),
    ]:

        def within_one(ledger, resource=resource, used=used):
            grant = ledger.grant(ITS_ACCOUNT)
            assert grant.at_most(resource, used + 1)
            assert not grant.at_most(resource, used - 2)

        survives, fails = by(1, *columns) + by(-1, *columns), by(2, *columns) + by(-2, *columns)
        judge(within_one, account=ITS_ACCOUNT, survives=survives, fails=fails)
    every_figure = by(1, "invocation_count", "exposed", "realized", "owed")
    judge(lambda ledger: ledger.grant(ITS_ACCOUNT).exact(), account=ITS_ACCOUNT, fails=every_figure)


def test_a_budget_must_still_have_its_version(judge, other):
    other.budget("org").child("team")
    judge(
        lambda ledger: ledger.node_if_any(place_of("org/team")),
        fails=[
            update("budgets", "version = 7", "name = 'team'"),
            "DELETE FROM budgetstore_budgets WHERE name = 'team'",
        ],
        survives=[update("budgets", "version = 7", "name = 'org'")],
    )
    absent = place_of("org/absent")
    made = update("budgets", f"budget_id = '{absent.id}'", "name = 'team'")
    judge(lambda ledger: ledger.node_if_any(absent), fails=[made])


def test_a_hold_must_still_have_its_version_whether_or_not_it_changes(judge, hold):
    def changing(ledger):
        ledger.put_hold(replace(ledger.hold(hold.id, TREE), attempts=2))

    fails = [update("holds", "version = 7"), "DELETE FROM budgetstore_holds"]
    judge(lambda ledger: ledger.hold(hold.id, TREE), fails=fails)
    judge(changing, fails=fails)
    made = update("holds", "hold_id = 'absent'", f"hold_id = '{hold.id}'")
    judge(lambda ledger: ledger.hold_if_any("absent", TREE), fails=[made])


def test_an_event_id_that_was_unused_must_still_be(judge):
    def used(event_id):
        return update("events", f"event_id = '{event_id}'", "commit_index = " + FIRST_EVENT)

    judge(lambda ledger: ledger.find_event("new", TREE), fails=[used("new")], survives=[used("x")])


def test_a_sum_takes_in_exactly_the_counters_that_its_gauge_names(judge, other):
    team = place_of(other.budget("org").child("team").path)

    def counter(budget_id=ORG.id, resource="cost", per="x", ends_at=150, starts_at=15):
        return (
            "INSERT INTO budgetstore_counters (account, budget_id, resource, per, ends_at,"
            f" starts_at, consumed, reserved, unaccounted) VALUES ('{TREE}', '{budget_id}',"
            f" '{resource}', '{per}', {ends_at}, {starts_at}, 1, 0, 0)"
        )

    judge(
        lambda ledger: meter(ledger).exact(Gauge("x", 100, 200, 10, 20, USED)),
        fails=[counter(ends_at=100, starts_at=10), counter(ends_at=200, starts_at=20)],
        survives=[
            *(counter(ends_at=99), counter(ends_at=201)),
            *(counter(starts_at=9), counter(starts_at=21)),
            *(counter(per="y"), counter(resource="tokens"), counter(budget_id=team.id)),
        ],
    )


@pytest.mark.parametrize("bit", range(4), ids=FIGURES)
def test_a_sum_takes_in_exactly_the_figures_that_its_gauge_names(judge, bit):
    def moved(name):
        return [update("counters", f"{name} = {name} + {step}") for step in (1, -1)]

    judge(
        lambda ledger: meter(ledger).exact(gauge_of(meter(ledger).lifetime, 1 << bit)),
        fails=moved(FIGURES[bit]),
        survives=[change for name in FIGURES if name != FIGURES[bit] for change in moved(name)],
    )


def test_a_counter_that_was_read_whole_must_keep_each_figure_and_not_just_their_sum(judge):
    settled = update("counters", "consumed = consumed + 1, reserved = reserved - 1")
    waived = update("counters", "unaccounted = 1")
    judge(lambda ledger: meter(ledger).read(meter(ledger).lifetime), fails=[settled, waived])


def test_a_counter_that_changes_must_stay_in_the_range_that_the_rule_relied_on(judge):
    def spend(ledger, *, at_most=MAX - 1, above=-1):
        assert meter(ledger).at_most(LIFETIME_USED, at_most)
        assert not meter(ledger).at_most(LIFETIME_USED, above)
        meter(ledger).add(ledger.now, (1, 0, 0, 0))

    def by(step, *columns):
        return [update("counters", f"{name} = {name} + {step}") for name in columns]

    judge(
        lambda ledger: spend(ledger, at_most=16),
        survives=by(1, *FIGURES) + by(2, "unaccounted"),
        fails=by(2, "consumed", "reserved", "owed"),
    )
    judge(
        lambda ledger: spend(ledger, above=13),
        survives=by(-1, "consumed"),
        fails=[*by(-2, "consumed"), "DELETE FROM budgetstore_counters"],
    )
    # No rule asked about the day's counter, which must still not pass 64 bits.
    judge(
        spend,
        survives=[update("counters", f"consumed = {MAX - 6}", "per = 'day'")],
        fails=[update("counters", f"consumed = {MAX - 5}", "per = 'day'")],
    )


def test_a_write_moves_only_its_own_counter_among_those_that_share_an_end_or_a_start(other, hold):
    copy = (
        "INSERT INTO budgetstore_counters (account, budget_id, resource, per, ends_at, starts_at,"
        " consumed, reserved, unaccounted) SELECT account, budget_id, resource, per, {}, 0, 0"
        " FROM budgetstore_counters WHERE per = 'day' AND consumed = 10"
    )
    # The handle knows none of these. Those with 99 have no room, and would fail its guard.
    with other.engine.begin() as connection:
        for step, consumed in ((-1, 99), (1, 1)):
            for times in (f"ends_at + {step}, starts_at", f"ends_at, starts_at + {step}"):
                connection.exec_driver_sql(copy.format(f"{times}, {consumed}"))
    other.budget("org").consume({"cost": 3})
    with other.engine.connect() as connection:
        days = "SELECT consumed FROM budgetstore_counters WHERE per = 'day' ORDER BY 1"
        assert connection.exec_driver_sql(days).scalars().all() == [1, 1, 13, 99, 99]


def test_a_settlement_does_not_set_back_the_time_of_the_last_admission(stale, other, clock):
    early = stale.create_budget("org").spend({"cost": 2})
    clock.advance(timedelta(minutes=1))
    other.budget("org").consume({"cost": 1})
    early.commit({"cost": 1})
    assert stale.verify().problems == []


def test_every_item_of_a_large_batch_is_guarded(stale, other):
    grants = [Grant(f"g{number:03}", max_total_cost=10) for number in range(520)]
    assert all(stale.apply([Authorize(grant, "first", exposure=1) for grant in grants]))
    other.authorize(grants[-1], "theirs", exposure=9)
    other.authorize(grants[-2], "theirs", exposure=8)
    second = stale.apply([Authorize(grant, "second", exposure=1) for grant in grants])
    assert [each.allowed for each in second] == [True] * 519 + [False]
    assert usage(other, grants[-2]) == (3, 10, 0)


def test_a_write_with_no_events_stores_nothing(other):
    context = other._executor.context
    with context.transaction(Intent.CALL, 5) as tx:
        ledger, _ = load_and_decide(context, tx, Wanted([TREE]), lambda ledger: None)
        assert tx.repository.write(tx, ledger, 1) is None
    with other.engine.connect() as connection:
        assert not connection.exec_driver_sql("SELECT * FROM budgetstore_accounts").all()
