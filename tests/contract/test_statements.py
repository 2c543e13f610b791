"""Statements, past balances and the credit report."""

from dataclasses import astuple
from datetime import UTC, date, datetime, timedelta
from io import StringIO

import pytest

from budgetstore import Allowance, ClockError, InvalidInputError, NotFoundError
from budgetstore.operations.statements import credit_report
from tests.contract.helpers import DAY, nothing_written, raises

MONTHLY = {"credits": Allowance(1000, per="month", rollover=500)}
MINUTE, MICROSECOND = timedelta(minutes=1), timedelta(microseconds=1)


def on(month, day, hour=0, year=2031):
    return datetime(year, month, day, hour, tzinfo=UTC)


def lines(budget, **asked):
    found = budget.statement("credits", **asked).lines
    return [(f"{line.at:%m-%d}", line.kind, line.amount, line.balance) for line in found]


@pytest.fixture
def acme(store, clock):
    clock.set(on(1, 1))
    return store.create_budget("acme", limits=MONTHLY)


@pytest.fixture
def use(clock):
    def use(budget, amount, at, **options):
        clock.set(at)
        return budget.consume({"credits": amount}, **options)

    return use


def test_each_reset_and_expiry_is_dated_when_it_happened(store, clock, acme, use):
    use(acme, 200, on(1, 5))
    clock.set(on(1, 10))
    acme.credit("credits", 300, request_id="pack", expires=on(2, 15))
    expected = [
        ("01-01", "granted", 1000, 1000),
        ("01-05", "used", -200, 800),
        ("01-10", "credited", 300, 1100),
        ("02-01", "lapsed", -300, 800),
        ("02-01", "granted", 1000, 1800),
        ("02-15", "lapsed", -300, 1500),
    ]
    for month in ("03", "04", "05"):
        expected += [(f"{month}-01", "lapsed", -1000, 500), (f"{month}-01", "granted", 1000, 1500)]
        clock.set(on(int(month), 3))
        assert lines(acme) == expected
    with nothing_written(store):
        assert lines(acme, since=on(2, 15), until=on(5, 1)) == expected[5:-2]
        empty = acme.statement("credits", since=on(1, 11), until=on(1, 12))
        assert (empty.opening, empty.lines, empty.closing) == (1100, (), 1100)
    use(acme, 1, on(5, 3))
    assert lines(acme)[:-1] == expected


def test_calls_at_one_instant_keep_their_order_even_once_pruned(store, clock, acme, use):
    use(acme, 1, on(1, 2))
    for day, pack in ((3, "first"), (5, "second")):
        use(acme, 10, on(1, day, 9))
        acme.credit("credits", 50, request_id=pack)
        use(acme, 20, on(1, day, 9))
        use(acme, 300, on(1, day + 1))
    expected = [
        ("01-02", "used", -1),
        *[("01-03", "used", -10), ("01-03", "credited", 50), ("01-03", "used", -20)],
        ("01-04", "used", -300),
        *[("01-05", "used", -10), ("01-05", "credited", 50), ("01-05", "used", -20)],
        ("01-06", "used", -300),
    ]
    clock.set(on(1, 20))
    for _ in ("stored", "pruned"):
        assert [line[:3] for line in lines(acme, since=on(1, 2))] == expected
        assert [line[:3] for line in lines(acme, since=on(1, 2), until=on(1, 3))] == expected[:1]
        store.prune(on(1, 19))
    assert store.holds() == []


def test_pruned_calls_stay_between_the_packs_that_were_bought_at_their_instant(
    store, clock, acme, use
):
    instant = on(1, 3, 9) + 7 * MINUTE
    use(acme, 1, on(1, 2))
    use(acme, 2, on(1, 2, 9))
    use(acme, 4, instant - MINUTE)
    for amount, pack in ((10, "first"), (20, "second")):
        use(acme, amount, instant)
        acme.credit("credits", 50, request_id=pack)
    use(acme, 40, instant)
    use(acme, 300, on(1, 4))
    clock.set(on(1, 20))
    for _ in ("stored", "pruned"):
        assert [line[2] for line in lines(acme)] == [1000, -3, -14, 50, -20, 50, -40, -300]
        assert acme.balance("credits", at=instant - MICROSECOND).net == 993
        store.prune(on(1, 19))


@pytest.mark.parametrize("next_pack_at", [on(1, 4, 9), on(1, 4, 10)], ids=["at once", "later"])
def test_a_pruned_call_just_after_a_pack_takes_nothing_from_the_day_before(
    store, clock, acme, use, next_pack_at
):
    use(acme, 2, on(1, 2))
    acme.credit("credits", 50, request_id="first")
    use(acme, 30, on(1, 3))
    clock.set(on(1, 4, 9))
    acme.credit("credits", 60, request_id="second")
    use(acme, 1, on(1, 4, 9))
    clock.set(next_pack_at)
    acme.credit("credits", 70, request_id="third")
    clock.set(on(1, 20))
    store.prune(on(1, 19))
    assert [line[2] for line in lines(acme)] == [1000, -2, 50, -30, 60, -1, 70]


def test_a_range_divides_calls_and_packs_that_are_minutes_apart(clock, acme, use):
    for amount, minutes in ((1, -4), (20, -2), (300, -1), (40, 3)):
        use(acme, amount, on(1, 3) + minutes * MINUTE)
    for amount, minutes in ((7, 4), (8, 5), (9, 6)):
        clock.set(on(1, 3) + minutes * MINUTE)
        acme.credit("credits", amount, request_id=f"pack of {amount}")
    assert lines(acme, until=on(1, 3) - 2 * MINUTE)[1:] == [("01-02", "used", -1, 999)]
    assert lines(acme)[1:3] == [("01-02", "used", -321, 679), ("01-03", "used", -40, 639)]
    assert [line[2] for line in lines(acme, since=on(1, 3))] == [-40, 7, 8, 9]


def test_late_records_move_no_other_call_to_another_day(clock, acme, use):
    clock.set(on(1, 10))
    acme.credit("credits", 50, request_id="pack")
    clock.set(on(1, 11))
    short = acme.spend({"credits": 10}, ttl=9 * DAY)
    clock.set(on(1, 12))
    long = acme.spend({"credits": 90}, ttl=9 * DAY)
    clock.set(on(1, 13))
    acme.record({"credits": 7}, request_id="late", at=on(1, 2))
    short.commit({"credits": 9})
    use(acme, 20, on(1, 14, 9))
    acme.record({"credits": 8}, request_id="later", at=on(1, 3))
    for amount, at in ((300, on(1, 14, 9) + MINUTE), (4, on(1, 15)), (5, on(1, 16))):
        use(acme, amount, at)
    long.commit({"credits": 60})
    assert lines(acme)[1:] == [
        *[("01-02", "used", -7, 993), ("01-03", "used", -8, 985), ("01-10", "credited", 50, 1035)],
        *[("01-11", "used", -9, 1026), ("01-12", "used", -60, 966), ("01-14", "used", -320, 646)],
        *[("01-15", "used", -4, 642), ("01-16", "used", -5, 637)],
    ]
    assert lines(acme, since=on(1, 15)) == lines(acme)[-2:]


@pytest.mark.parametrize("name", ["team", "t" * 250], ids=["short", "too long to index"])
def test_usage_counts_calls_below_and_calls_that_name_the_budget(store, clock, use, name):
    clock.set(on(1, 1))
    top = store.create_budget("o" * 250)
    team, other = top.child(name, limits=MONTHLY), store.create_budget("other")
    ann, bob = team.child("ann"), team.child("bob")
    use(team, 1, on(1, 2))
    use(ann, 20, on(1, 3), also=[bob])
    use(other, 300, on(1, 4), also=[ann, bob])
    use(top.child(name + "2"), 7, on(1, 4))
    use(other, 4, on(1, 5), also=[team])
    assert [line[2] for line in lines(team)] == [1000, -1, -20, -300, -4]


def test_calls_after_the_range_do_not_move_into_it(acme, use):
    use(acme, 30, on(1, 3) + timedelta(seconds=1))
    acme.credit("credits", 50, request_id="pack")
    use(acme, 10, on(1, 3) + timedelta(seconds=5))
    assert acme.statement("credits", until=on(1, 2)).closing == 1000


def test_a_balance_that_never_resets_is_divided_by_day_long_after_it_began(store, clock, use):
    clock.set(on(1, 1))
    wallet = store.create_budget("wallet", limits={"credits": Allowance(1000)})
    use(wallet, 100, on(2, 1))
    use(wallet, 20, on(9, 2))
    wallet.record({"credits": 300}, request_id="late", at=on(3, 1))
    use(wallet, 3, on(9, 4))
    assert lines(wallet, since=on(9, 1)) == [
        ("09-02", "used", -20, 580),
        ("09-04", "used", -3, 577),
    ]


def test_a_clock_that_is_a_little_behind_moves_no_call_to_an_earlier_day(clock, acme, use):
    use(acme, 7, on(1, 3))
    use(acme, 20, on(1, 10, 12) + MINUTE)
    clock.set(on(1, 10, 12))
    assert acme.statement("credits", until=on(1, 4)).closing == 993
    acme.credit("credits", 5, request_id="pack")
    use(acme, 100, on(1, 12))
    assert [line[:3] for line in lines(acme)] == [
        ("01-01", "granted", 1000),
        ("01-03", "used", -7),
        ("01-10", "used", -20),
        ("01-10", "credited", 5),
        ("01-12", "used", -100),
    ]


def test_days_are_those_of_the_budgets_zone(store, clock, use):
    clock.set(on(1, 1))
    tokyo = store.create_budget("tokyo", limits=MONTHLY, tz="Asia/Tokyo")
    use(tokyo, 1, on(1, 5, 14))
    use(tokyo, 2, on(1, 5, 15))
    assert lines(tokyo)[1:] == [("01-05", "used", -1, 999), ("01-06", "used", -2, 997)]
    assert lines(tokyo, tz="UTC")[1:] == [("01-05", "used", -3, 997)]
    assert lines(tokyo, tz="UTC", since=on(1, 5, 15)) == [("01-05", "used", -2, 997)]


def test_a_call_that_runs_across_a_reset_is_dated_by_its_admission(clock, acme):
    clock.set(on(1, 31, 23))
    hold = acme.spend({"credits": 400}, ttl=DAY)
    clock.set(on(2, 1, 1))
    assert lines(acme)[1:] == [("02-01", "lapsed", -500, 500), ("02-01", "granted", 1000, 1500)]
    hold.commit({"credits": 300})
    assert lines(acme)[1:] == [
        ("01-31", "used", -300, 700),
        ("02-01", "lapsed", -200, 500),
        ("02-01", "granted", 1000, 1500),
    ]


@pytest.mark.parametrize("settled_at", [on(1, 15), on(2, 2)], ids=["that month", "the next"])
def test_a_call_that_runs_across_a_downgrade_shrinks_the_cut(clock, acme, settled_at):
    clock.set(on(1, 10))
    hold = acme.spend({"credits": 900}, ttl=99 * DAY)
    clock.set(on(1, 12))
    acme.set_limits({"credits": Allowance(50, per="month", rollover=0)})
    clock.set(on(1, 14))
    acme.set_limits({"credits": Allowance(50, per="month", priority=1)})
    clock.set(settled_at)
    hold.commit({"credits": 300})
    clock.set(on(2, 3))
    assert lines(acme)[1:] == [
        ("01-10", "used", -300, 700),
        ("01-12", "lapsed", -700, 0),
        ("02-01", "granted", 50, 50),
    ]


@pytest.mark.parametrize("cut", [0, 1, 300])
def test_rollover_that_an_upgrade_cuts_lapses_and_pays_for_late_usage(clock, acme, cut):
    clock.set(on(2, 10))
    acme.set_limits({"credits": Allowance(1800, per="month", rollover=500 - cut)})
    changes = {line[1]: line[2] for line in lines(acme, since=on(2, 2))}
    assert changes == {"granted": 800} | ({"lapsed": -cut} if cut else {})
    acme.record({"credits": 500 + cut + 7}, request_id="late", at=on(1, 20))
    assert acme.remaining("credits") == 2300 - cut - 7


def test_a_pack_that_expires_lapses_before_one_that_starts_then(store, clock):
    clock.set(on(1, 1))
    wallet = store.create_budget("wallet", limits={"credits": Allowance(0)})
    wallet.credit("credits", 70, request_id="new", starts=on(1, 20))
    wallet.credit("credits", 40, request_id="old", expires=on(1, 20))
    clock.set(on(1, 25))
    assert [astuple(line)[:5] for line in wallet.statement("credits").lines] == [
        (on(1, 1), "credited", 40, 40, "old"),
        (on(1, 20), "lapsed", -40, 0, "old"),
        (on(1, 20), "credited", 70, 70, "new"),
    ]
    assert store.credit_report("credits").total.paid == 0


@pytest.mark.parametrize("is_idle", [False, True])
def test_a_late_record_shrinks_the_lapse_of_a_period_that_has_moved(store, clock, is_idle):
    clock.set(on(1, 17, 6))
    ann = store.create_budget("org").child("ann", limits={"credits": Allowance(20, per="day")})
    clock.set(on(1, 18, 6))
    if not is_idle:
        ann.consume({"pings": 1})
    clock.set(on(1, 18, 20))
    store.create_budget("org", tz="America/New_York", if_exists="update")
    clock.set(on(1, 19, 9))
    ann.record({"credits": 15}, request_id="late", at=on(1, 18, 19))
    found = lines(ann, since=on(1, 18, 1))
    assert [line[1:3] for line in found] == [("used", -15), ("lapsed", -5), ("granted", 20)]


@pytest.mark.parametrize(
    ("plan", "how", "expected"),
    [
        ("small", {"at": on(2, 1)}, [("lapsed", -500), ("granted", 300)]),
        ("small", {"restart": True, "event_id": "e"}, [("lapsed", -500), ("granted", 300)]),
        ("small", {}, [("lapsed", -700)]),
        ("small", {"at": on(1, 20)}, [("lapsed", -700)]),
        ("prepaid", {"at": on(2, 1)}, [("lapsed", -1000)]),
    ],
    ids=["at the reset", "restart", "at once", "set for mid-month", "to no periods"],
)
def test_a_downgrade_is_a_smaller_grant_at_a_reset_and_otherwise_a_lapse(
    store, clock, plan, how, expected
):
    clock.set(on(1, 1))
    store.define_plan("pro", MONTHLY)
    store.define_plan("small", {"credits": Allowance(300, per="month", rollover=500)})
    store.define_plan("prepaid", {"credits": Allowance(0)})
    acme = store.create_budget("acme", plan="pro")
    clock.set(on(1, 10))
    acme.set_plan(plan, **how)
    clock.set(how.get("at", clock()))
    assert [line[1:3] for line in lines(acme)[1:]] == expected


def test_an_allowance_that_ends_at_a_reset_grants_nothing_there(store, clock, use):
    clock.set(on(1, 1))
    store.define_plan("pro", MONTHLY)
    acme = store.create_budget("acme", plan="pro")
    acme.set_plan(None, at=on(2, 1))
    use(acme, 1000, on(1, 5))
    clock.set(on(2, 2))
    assert lines(acme)[1:] == [("01-05", "used", -1000, 0)]


def test_rollover_that_was_kept_for_a_call_lapses_if_the_call_needs_less(clock, acme):
    clock.set(on(1, 31))
    hold = acme.spend({"credits": 900}, ttl=9 * DAY)
    clock.set(on(2, 5))
    acme.set_limits({"credits": Allowance(1000, per="month", rollover=0)})
    hold.commit({"credits": 620})
    assert lines(acme)[1:] == [
        ("01-31", "used", -620, 380),
        ("02-01", "granted", 1000, 1380),
        ("02-05", "lapsed", -100, 1280),  # what the hold could not need
        ("02-05", "lapsed", -280, 1000),
    ]


def test_each_change_of_plan_that_an_idle_customer_missed_is_listed(store, clock):
    clock.set(on(1, 1))
    store.define_plan("pro", MONTHLY)
    acme = store.create_budget("acme", plan="pro")
    for day, amount in ((10, 1200), (15, 1500), (20, 1900)):
        clock.set(on(1, day))
        store.define_plan("pro", {"credits": Allowance(amount, per="month", rollover=500)})
    clock.set(on(1, 25))
    assert lines(acme, since=on(1, 12)) == [
        ("01-15", "granted", 300, 1500),
        ("01-20", "granted", 400, 1900),
    ]


def test_a_late_record_of_one_credit_shrinks_the_lapse_by_one(acme, use):
    use(acme, 20, on(2, 2))
    acme.record({"credits": 1}, request_id="late", at=on(1, 10))
    assert [line[2] for line in lines(acme)] == [1000, -1, -499, 1000, -20]


def test_a_late_record_shrinks_what_a_downgrade_made_lapse(clock, acme):
    for day, rollover in ((20, 500), (25, 0)):
        clock.set(on(1, day))
        acme.set_limits({"credits": Allowance(50, per="month", rollover=rollover)})
    clock.set(on(2, 2))
    acme.record({"credits": 880}, request_id="late", at=on(1, 10))
    assert lines(acme)[1:] == [
        ("01-10", "used", -880, 120),
        ("01-20", "lapsed", -120, 0),
        ("02-01", "granted", 50, 50),
    ]


def test_a_call_that_began_before_there_was_an_allowance_is_not_listed(store, clock):
    clock.set(on(1, 1))
    acme = store.create_budget("acme")
    hold = acme.spend({"credits": 400})
    acme.set_limits(MONTHLY)
    hold.commit({"credits": 300})
    clock.set(on(2, 1))
    assert lines(acme, until=on(2, 1)) == [("01-01", "granted", 1000, 1000)]
    assert acme.history("credits") == []


def test_lines_say_who_made_them_and_why(store, clock, acme, use):
    call = use(acme, 200, on(1, 5), request_id="call-1")
    clock.set(on(2, 2))
    ann = store.acting("ann", "ticket 7")
    ann.budget("acme").credit("credits", 300, request_id="pack")
    ann.correct(call.hold_id, {"credits": 150}, event_id="refund", reason="too slow")
    ann.budget("acme").revoke("pack")
    ann.budget("acme").consume({"credits": 1})
    assert [astuple(line)[1:] for line in acme.statement("credits", since=on(2, 1)).lines] == [
        ("lapsed", -300, 500, None, None, None),
        ("granted", 1000, 1500, None, None, None),
        ("credited", 300, 1800, "pack", "ann", "ticket 7"),
        ("refunded", 50, 1850, "call-1", "ann", "too slow"),
        ("lapsed", -50, 1800, None, "ann", "too slow"),
        ("revoked", -300, 1500, "pack", "ann", "ticket 7"),
        ("used", -1, 1499, None, None, None),
    ]


def test_postpaid_use_is_billed_each_day(store, clock, use):
    clock.set(on(1, 1))
    acme = store.create_budget(
        "acme", limits={"credits": Allowance(100, per="month", postpaid=500)}
    )
    use(acme, 130, on(1, 2))
    use(acme, 10, on(1, 3))
    call = use(acme, 20, on(1, 4), request_id="slow")
    store.correct(call.hold_id, {"credits": 5}, event_id="refund", reason="too slow")
    assert lines(acme)[1:] == [
        *[("01-02", "used", -130, -30), ("01-02", "billed", 30, 0)],
        *[("01-03", "used", -10, -10), ("01-03", "billed", 10, 0)],
        *[("01-04", "used", -20, -20), ("01-04", "billed", 20, 0)],
        *[("01-04", "refunded", 15, 15), ("01-04", "billed", -15, 0)],
    ]
    assert astuple(acme.statement("credits").lines[-1])[4:] == ("slow", None, "too slow")
    assert [acme.balance("credits", at=on(1, day)).net for day in (1, 2)] == [100, 0]
    total = store.credit_report("credits").total
    assert (total.opening, total.used, total.refunded, total.billed) == (0, -160, 15, 45)


def test_a_past_balance_includes_its_own_instant(clock, acme, use):
    use(acme, 200, on(1, 5, 9))
    acme.record({"credits": 900}, request_id="batch")
    clock.set(on(2, 3))
    acme.reserve({"credits": 50})
    instants = on(1, 1, year=2030), on(1, 5, 8), on(1, 5, 9), on(2, 1)
    past = [acme.balance("credits", at=at) for at in instants]
    assert [(each.net, each.available, each.debt) for each in past] == [
        (0, 0, 0),
        (1000, 1000, 0),
        (-100, 0, 100),
        (900, 900, 0),
    ]
    assert (acme.balance("credits").net, acme.balance("credits").available) == (900, 850)


@pytest.mark.parametrize("per", ["day", timedelta(days=1)], ids=["calendar", "length"])
def test_an_idle_reset_counts_from_its_very_instant(store, clock, per):
    clock.set(on(1, 1))
    saver = store.create_budget("saver", limits={"credits": Allowance(10, per=per, rollover=999)})
    clock.set(on(1, 9))
    assert saver.balance("credits", at=on(1, 5) - MICROSECOND).net == 40
    assert saver.balance("credits", at=on(1, 5)).net == 50
    assert lines(saver, since=on(1, 4), until=on(1, 5) + MICROSECOND) == [
        ("01-04", "granted", 10, 40),
        ("01-05", "granted", 10, 50),
    ]


def test_the_first_lapse_of_an_idle_customer_is_what_passes_the_rollover_cap(store, clock):
    clock.set(on(1, 1))
    idle = store.create_budget("idle", limits={"credits": Allowance(49, per="day", rollover=146)})
    clock.set(on(1, 6))
    assert [line[2] for line in lines(idle) if line[1] == "lapsed"] == [-1, -49, -49]


def test_years_of_idle_minutes_are_listed_only_within_the_range(store, clock):
    clock.set(on(1, 1))
    busy = store.create_budget("busy", limits={"credits": Allowance(10, per="minute", rollover=25)})
    clock.set(on(1, 1, year=2041))
    first = lines(busy, until=on(1, 1) + timedelta(minutes=5))
    assert [line[2] for line in first] == [10, 10, 10, -5, 10, -10, 10]
    assert len(lines(busy, since=on(6, 1), until=on(6, 1, 1))) == 120
    with pytest.raises(InvalidInputError, match="over 100,000 lines"):
        busy.statement("credits")
    assert store.credit_report("credits", by="year")[0].granted == 10 * 365 * 24 * 60


def test_a_statement_leaves_out_what_a_rewind_has_undone(store, clock, acme, use):
    use(acme, 200, on(1, 5))
    use(acme, 1, on(6, 1))
    clock.set(on(1, 6))
    for read in (acme.statement, store.credit_report):
        with pytest.raises(ClockError):
            read("credits")
    acme.rewind()
    assert lines(acme)[1:] == [("01-05", "used", -200, 800), ("01-06", "used", -1, 799)]


def test_a_rewind_brings_back_a_credit_that_an_open_hold_had_kept(clock, acme, use):
    acme.credit("credits", 25, request_id="pack", expires=on(1, 20))
    acme.spend({"credits": 10}, ttl=400 * DAY)
    acme.set_limits({"credits": Allowance(900, per="month")})
    use(acme, 1, on(6, 1))
    clock.set(on(1, 6))
    acme.rewind()
    assert [line[2] for line in lines(acme)] == [1000, 25, -100, -1]


def test_a_rewind_does_not_forget_what_an_expired_credit_paid_for(store, clock, use):
    clock.set(on(1, 1))
    acme = store.create_budget("acme", limits={"credits": Allowance(9, per="day", postpaid=500)})
    acme.credit("credits", 50, request_id="pack", expires=on(1, 5), priority=1)
    clock.set(on(1, 6))
    late = acme.record({"credits": 50}, request_id="late", at=on(1, 3))
    use(acme, 1, on(1, 20))
    clock.set(on(1, 6))
    acme.rewind()
    store.correct(late.hold_id, {"credits": 0}, event_id="refund", reason="duplicate")
    assert [line[1:3] for line in lines(acme)[-2:]] == [("refunded", 50), ("lapsed", -50)]


def test_bad_input_names_its_cause(store, acme):
    for argument, read in [
        ("resource", lambda: acme.statement("tokens")),
        ("resource", lambda: acme.balance("tokens", at=on(1, 1))),
        ("since", lambda: acme.statement("credits", since=date(2031, 1, 1))),
        ("until", lambda: acme.statement("credits", since=on(2, 1), until=on(1, 1))),
        ("tz", lambda: acme.statement("credits", tz="Mars")),
        ("at", lambda: acme.balance("credits", at=on(1, 2))),
        ("by", lambda: store.credit_report("credits", by="hour")),
        ("since", lambda: store.credit_report("credits", since=on(1, 1, year=1031))),
        ("progress", lambda: store.credit_report("credits", progress=1)),
    ]:
        with raises(InvalidInputError, argument=argument):
            read()
    with pytest.raises(NotFoundError):
        store.budget("nobody").statement("credits")
    assert store.credit_report("tokens").total is None


def test_revenue_is_earned_as_credit_is_used_or_lapses(store, clock, use):
    clock.set(on(1, 1))
    wallet = store.create_budget("wallet", limits={"credits": Allowance(0)})
    wallet.credit("credits", 300, request_id="pack", price=1000, expires=on(4, 10))
    wallet.credit("credits", 100, request_id="charged back", price=400)
    money = []
    for month, amount in ((1, 100), (2, 1), (3, 50)):
        use(wallet, amount, on(month, 15))
        money.append(store.credit_report("credits")[-1].earned)
    wallet.revoke("charged back")
    clock.set(on(4, 20))
    report = store.credit_report("credits")
    assert [(row.paid, row.earned, row.deferred) for row in report] == [
        (1400, 334, 1066),
        (0, 3, 1063),
        (-400, 167, 496),
        (0, 496, 0),
    ]
    assert money == [334, 3, 167]  # a month's revenue does not change once it has ended
    assert astuple(report.total)[1:] == (0, 0, 400, -151, 0, -149, -100, 0, 0, 1000, 1000, 0)


@pytest.mark.parametrize("at_once", [1, 500])
def test_the_report_adds_up_customers_over_just_the_months_asked_for(
    store, clock, use, monkeypatch, at_once
):
    monkeypatch.setattr(credit_report, "_AT_ONCE", at_once)
    clock.set(on(2, 1))
    ann, bob, free = (
        store.create_budget(name, limits={"credits": Allowance(amount)})
        for name, amount in (("ann", 0), ("bob", 0), ("free", 70))
    )
    ann.credit("credits", 300, request_id="ann's", price=1000)  # 996, 993 and 990 stay deferred
    bob.credit("credits", 50, request_id="bob's", price=400)
    for month in (2, 3, 4):
        use(ann, 1, on(month, 15))
        use(free, 6, on(month, 15))
    report = store.credit_report("credits", since=on(1, 1), until=on(4, 1))
    assert [(row.opening, row.closing, row.earned, row.deferred) for row in report] == [
        (0, 0, 0, 0),
        (0, 413, 4, 1396),
        (413, 406, 3, 1393),
    ]
    assert [row.earned for row in store.credit_report("credits")] == [4, 3, 3]


def test_a_pack_earns_when_it_pays_debt_and_when_a_call_that_outlives_it_began(store, clock):
    clock.set(on(1, 1))
    wallet = store.create_budget("wallet", limits={"credits": Allowance(0)})
    for call, amount in (("first", 12), ("second", 8)):
        wallet.record({"credits": amount}, request_id=call)
    clock.set(on(2, 5))
    wallet.credit("credits", 100, request_id="pack", price=1000, expires=on(4, 1))
    clock.set(on(3, 31))
    hold = wallet.spend({"credits": 60}, ttl=9 * DAY)
    clock.set(on(4, 2))
    hold.commit({"credits": 35})
    report = store.credit_report("credits")
    assert [(row.used, row.lapsed, row.earned, row.deferred) for row in report] == [
        (-20, 0, 0, 0),
        (0, 0, 200, 800),
        (-35, 0, 350, 450),
        (0, -45, 450, 0),
    ]
    assert astuple(wallet.statement("credits").lines[-1])[1:5] == ("lapsed", -45, 0, "pack")


def test_the_report_has_idle_cancelled_and_erased_budgets_at_any_depth(
    store, clock, use, monkeypatch
):
    monkeypatch.setattr(credit_report, "_AT_ONCE", 2)
    clock.set(on(1, 1))
    store.define_plan("pro", MONTHLY)
    store.define_plan("later", {})
    org = store.create_budget("org", each_child="pro", anchor=date(2031, 1, 20))
    store.create_budget("not yet", plan="later")
    for name in ("ann", "bob", "eve"):
        use(org.child(name), 10, on(1, 25))
    use(store.budget("org/eve"), 5, on(2, 5))
    store.budget("org/bob").cancel()
    clock.set(on(2, 25))
    store.define_plan("later", {"credits": Allowance(7)})
    store.define_plan("pro", {"credits": Allowance(2000, per="month", rollover=500)})
    clock.set(on(3, 25))
    read = []
    before = store.credit_report("credits", progress=read.append)
    assert [(row.granted, row.used) for row in before] == [(4000, -30), (6007, -5), (6000, 0)]
    assert sum(read) == 4
    store.budget("org/eve").erase(request_id="ticket")
    with nothing_written(store):
        assert store.credit_report("credits") == before


def test_the_report_tells_an_erased_budgets_balances_apart(store, clock):
    clock.set(on(1, 1))
    eve = store.create_budget("eve", limits={"credits": Allowance(100), "tokens": Allowance(7)})
    for resource, amount in (("credits", 20), ("tokens", 3), ("credits", 50), ("tokens", 4)):
        eve.credit(resource, amount, request_id=f"pack of {amount}")
    eve.erase(request_id="ticket")
    totals = [store.credit_report(resource).total for resource in ("credits", "tokens")]
    assert [(each.granted, each.credited) for each in totals] == [(100, 70), (7, 7)]


def test_csv_has_exact_decimals_and_no_formulas(store, acme):
    store.define_resource("credits", decimals=3)
    store.acting("=ann").budget("acme").credit("credits", 5, request_id="+pack", price=9)
    acme.statement("credits").to_csv(statement := StringIO())
    assert statement.getvalue().replace('"', "").splitlines() == [
        "at,kind,amount,balance,request_id,actor,reason,decimal:amount,decimal:balance",
        "2031-01-01T00:00:00+00:00,granted,1000,1000,,,,1.000,1.000",
        "2031-01-01T00:00:00+00:00,credited,5,1005,'+pack,'=ann,,0.005,1.005",
    ]
    store.credit_report("credits").to_csv(report := StringIO())
    row = dict(
        zip(*(line.replace('"', "").split(",") for line in report.getvalue().split()), strict=True)
    )
    assert row.items() >= {"month": "2031-01-01", "paid": "9", "decimal:closing": "1.005"}.items()
