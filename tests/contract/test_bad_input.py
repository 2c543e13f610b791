"""Bad input gets a typed error that names the argument, and nothing is written."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import Enum, IntEnum
from itertools import repeat

import pytest

from budgetstore import Authority, Authorize, BudgetOverflowError, Grant, InvalidInputError, Limit
from tests.contract.helpers import GRANT, MAX, authorized, nothing_written, raises

NAN = float("nan")
AMOUNTS = [-7, True, 1.0, NAN, Decimal(1), "1", b"1", -(10**5000)]
TEXTS = ["", "a\0", "\ud800", "x" * 2_401, 1, b"a"]
NAMES = [*TEXTS, "x" * 256]
DURATIONS = [-1, NAN, float("inf"), True, "1", timedelta(-1), timedelta.max, 10**400]
INSTANTS = [datetime(2030, 1, 1), "2030-01-01", 0]  # noqa: DTZ001


def refuses(values, *calls, error=InvalidInputError):
    for argument, call in calls:
        for value in values:
            with raises(error, argument):
                call(value)


@pytest.fixture
def hold(store, org):
    """An open hold, in a database that the test must leave as it is."""
    hold = store.attach(authorized(store))
    with nothing_written(store):
        yield hold


def test_amounts(store, org, hold):
    calls = [
        ("exposure", lambda n: store.authorize(GRANT, "new", exposure=n)),
        ("amount", lambda n: store.release(hold.id, n, event_id="e")),
        ("amount", lambda n: store.reverse(hold.id, n)),
        ("realized", lambda n: store.reconcile(hold.id, n)),
        ("exposed", lambda n: store.reconcile(hold.id, 0, exposed=n)),
        ("actual", lambda n: store.correct(hold.id, n, event_id="e", reason="why")),
        ("realized", lambda n: store.reap_orphaned({hold.id: n}, older_than=0)),
        ("cost", lambda n: org.consume({"cost": n})),
        ("cost", lambda n: org.set_limits({"cost": n})),
        ("cost", lambda n: org.child("new", limits={"cost": n})),
        ("amount", lambda n: org.top_up("cost", n, request_id="t")),
        ("after", lambda n: store.events(after=n)),
    ]
    refuses(AMOUNTS, *calls)
    refuses([MAX + 1, 10**5000], *calls, error=BudgetOverflowError)
    refuses([None], calls[1], calls[3], calls[7], calls[10])
    refuses([{"cost": 1}], calls[1], calls[3], calls[6])


def test_collections_of_amounts(org, hold):
    shapes = [None, 1, "cost", ["ab"], [("cost",)], [("cost", 1, 1)], repeat(("cost", 0))]
    refuses(shapes, ("amounts", org.consume), ("amounts", org.reserve))
    for pairs in ([("b", -1), ("a", -1)], [("a", -1), ("b", -1)]):
        with raises(InvalidInputError, argument="amounts['a']"):
            org.consume(pairs)
    refuses(["org", org, None, [1]], ("also", lambda also: org.consume({"cost": 1}, also=also)))


def test_ids_and_names(store, org, hold):
    refuses(
        NAMES,
        ("request_id", lambda text: store.authorize(GRANT, text)),
        ("request_id", lambda text: org.spend({}, request_id=text)),
        ("request_id", lambda text: org.top_up("cost", 1, request_id=text)),
        ("name", store.create_budget),
        ("name", org.child),
        ("path", store.budget),
        ("resource", org.remaining),
        ("resource", lambda text: org.consume({text: 1})),
        ("resource", lambda text: org.set_limits({text: 1})),
        ("owner_id", store.claim),
        ("capability_id", lambda text: store.usages(capability_id=text)),
    )
    refuses(
        [*TEXTS, "\U0001f600" * 601],
        ("hold_id", store.capture),
        ("hold_id", store.hold),
        ("event_id", lambda text: store.capture(hold.id, event_id=text)),
        ("event_id", lambda text: store.authorize(GRANT, "new", event_id=text)),
    )
    refuses(TEXTS, ("reason", lambda text: store.correct(hold.id, 0, event_id="e", reason=text)))
    refuses(["a/b", "/"], ("name", store.create_budget), ("name", org.child))
    refuses(["/org", "org/", "org//team"], ("path", store.budget))


def test_times(store, org, hold):
    refuses(
        DURATIONS,
        ("ttl", lambda ttl: store.authorize(GRANT, "new", ttl=ttl)),
        ("ttl", lambda ttl: org.reserve({}, ttl=ttl)),
        ("ttl", hold.extend),
        ("timeout", lambda timeout: org.child("new", timeout=timeout)),
        ("older_than", lambda age: store.reap_orphaned({}, older_than=age)),
    )
    refuses(
        INSTANTS,
        ("until", lambda until: store.mark_reserved(hold.id, until)),
        ("deadline", lambda deadline: org.child("new", deadline=deadline)),
        ("now", store.reap_expired),
        ("before", lambda before: org.history("cost", before=before)),
    )


def test_words_and_shapes(store, org, hold):
    refuses(
        ["typo", 0, []],
        ("grant", lambda grant: store.authorize(grant, "new")),
        ("grant", store.usage),
        ("if_exists", lambda word: org.child("new", if_exists=word)),
        ("overage", lambda word: hold.commit(1, overage=word)),
        ("disposition", lambda word: store.holds(disposition=word)),
        ("kind", lambda word: store.events(kind=word)),
        ("allowed", lambda word: store.events(allowed=word)),
        ("per", lambda word: org.top_up("cost", 1, request_id="t", per=word)),
        ("limit", lambda size: store.holds(limit=size)),
        ("limits", org.set_limits),
        ("realized", lambda realized: store.reap_orphaned(realized, older_than=0)),
    )
    twice = [[1, 2], [Limit(1, "day"), Limit(2, "day", "Asia/Tokyo")], []]
    refuses(twice, ("cost", lambda limits: org.set_limits({"cost": limits})))


def test_force_must_be_a_bool(store, open_store):
    store.claim("owner")
    refuses(["false", 1], ("force", lambda force: open_store().claim("rival", force=force)))


def test_store_options(open_store, store):
    for option, values in [
        ("lock_timeout", DURATIONS),
        ("default_ttl", DURATIONS),
        ("authority", ["me"]),
        ("clock", [datetime.now(UTC)]),
    ]:
        for value in values:
            with raises(InvalidInputError, argument=option):
                open_store(**{option: value})
    with nothing_written(store), raises(InvalidInputError, "clock"):
        open_store(clock=datetime.now).authorize(GRANT, "r")


def test_enum_members_count_as_their_values(store):
    name = Enum("Name", {"API": "api"}, type=str).API
    five = IntEnum("Amount", {"FIVE": 5}).FIVE
    budget = store.create_budget(name, limits={name: five})
    budget.consume({name: five}, request_id=name)
    hold_id = authorized(store, name, Grant(name), exposure=five, budget=name)
    assert (hold_id, budget.remaining("api")) == ("budget-hold:api:api:0", 0)


def test_grants_and_authorities_are_checked_when_made():
    for field in ("grant_index", "max_invocations", "max_cost_per_invocation", "max_total_cost"):
        make = (field, lambda n, field=field: Grant("api", **{field: n}))
        refuses(AMOUNTS, make)
        refuses([MAX + 1], make, error=BudgetOverflowError)
    refuses(NAMES, ("capability_id", Grant), ("lease_id", lambda text: Authority("a", text, 1)))
    refuses(AMOUNTS, ("epoch", lambda n: Authority("a", "b", n)))


def test_limits_are_checked_when_made():
    refuses(AMOUNTS, ("amount", Limit))
    refuses(["daily", "", 0], ("per", lambda per: Limit(1, per)))
    refuses(["Mars/Base", "America", "+09:00", "", 9], ("tz", lambda tz: Limit(1, "day", tz)))
    refuses([[0], [101], [0.8], [True], 80, "80"], ("alert_at", lambda at: Limit(1, alert_at=at)))
    refuses(
        [*INSTANTS, datetime.max.replace(tzinfo=UTC)],
        ("anchor", lambda anchor: Limit(1, "month", "Asia/Tokyo", anchor)),
    )


def test_subclasses_of_str_and_int_are_stored_as_plain_values(open_store):
    class Text(str): ...

    class Number(int): ...

    store = open_store(authority=Authority(Text("node"), Text("lease"), Number(3)))
    limit = Limit(Number(9), Text("day"), Text("UTC"), alert_at=[Number(50)])
    org = store.create_budget(Text("org"), limits={Text("cost"): limit})
    org.top_up(Text("cost"), Number(1), request_id=Text("boost"), per=Text("day"))
    hold = org.spend({Text("cost"): Number(5)}, request_id=Text("a"))
    hold.commit({Text("cost"): Number(7)}, overage=Text("charge"))
    store.correct(Text(hold.id), {"cost": Number(6)}, event_id=Text("e"), reason=Text("asked"))
    store.apply(Authorize(Grant(Text("api"), grant_index=Number(1)), Text(name)) for name in "abc")
    assert org.remaining(Text("cost")) == 4
    assert store.events(kind=Text("authorize"))[-1].authority == Authority("node", "lease", 3)


def test_a_bare_amount_is_shown_how_to_name_its_resource(org):
    with pytest.raises(InvalidInputError, match=r"as in \{'cost': 5\}"):
        org.spend(5)
