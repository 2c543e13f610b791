"""Each action carries its actor and reason, and happens once however often its form is sent."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from urllib.parse import quote

import pytest

from budgetstore import Allowance, BudgetStore, Concurrent, Grant, Limit
from budgetstore.console import Access
from budgetstore.console.actions import ACTIONS
from tests.console.visiting import Viewer

SALES_LIMIT = "path=acme/sales&resource=cost&limit=month"
# An address, what is typed, and then what acme and its sales team have left. They start with $85
# and $5.
CASES = {
    "credit": ("/credit?path=acme&resource=cost", {"amount": "12.50"}, (9_750, 500)),
    "revoke": ("/revoke?path=acme&id=pack", {"amount": "5"}, (8_000, 500)),
    "top-up": (f"/top-up?{SALES_LIMIT}", {"amount": "$3"}, (8_500, 800)),
    "refund": ("/refund?call={paid}", {"refund:cost": "10"}, (9_500, 1_500)),
    "release": ("/release?call={stuck}", {}, (9_000, 1_000)),
    "change-plan": ("/change-plan?path=acme", {"plan": "", "unlimited": "on"}, (None, 500)),
    "change-limit": (f"/change-limit?{SALES_LIMIT}", {"amount": "50"}, (8_500, 1_500)),
    "suspend": ("/suspend?path=acme", {}, (8_500, 500)),
    "resume": ("/resume?path=globex", {}, (8_500, 500)),
}
CREDIT = CASES["credit"][0]


def address_of(store, name):
    holds = {hold.request_id: quote(hold.hold_id) for hold in store.holds()}
    return CASES[name][0].format_map(holds)


def left(store):
    return tuple(store.budget(path).remaining("cost") for path in ("acme", "acme/sales"))


@pytest.mark.parametrize("name", ACTIONS)
def test_an_action_happens_once_with_its_actor_and_reason(store, staff, budget_url, name):
    store.budget("globex").suspend()
    address, (_, typed, expected) = address_of(store, name), CASES[name]
    form, before = staff.fill(address, **typed), len(store.events())

    assert ACTIONS[name].done in staff.post(address, form).text
    written = store.events()[before:]
    assert {(event.actor, event.reason) for event in written if event.actor} == {("ann", "because")}
    assert left(store) == expected
    assert store.budget("acme").snapshot().suspended == (name == "suspend")
    assert store.budget("globex").snapshot().suspended == (name != "resume")

    with BudgetStore(budget_url) as another_worker:
        assert "had already been done" in Viewer(another_worker).post(address, form).text
    assert store.events()[before:] == written
    assert store.verify().ok


def test_workers_that_get_one_form_at_once_credit_once(store, staff, budget_url):
    form = staff.fill(CREDIT, amount="1")

    def send(_):
        with BudgetStore(budget_url) as worker:
            return Viewer(worker).post(CREDIT, form).text

    with ThreadPoolExecutor(4) as pool:
        answers = [*pool.map(send, range(4))]
    assert sum("The credit was added" in text for text in answers) == 1
    assert left(store) == (8_600, 500)


def test_an_old_form_does_not_undo_a_later_change(store, staff):
    form = staff.fill("/suspend?path=acme")
    staff.post("/suspend?path=acme", form)
    store.budget("acme").resume()
    staff.post("/suspend?path=acme", form)
    assert not store.budget("acme").snapshot().suspended


def test_a_form_sent_again_with_other_values_is_refused(store, staff):
    form = staff.fill(CREDIT, amount="1")
    staff.post(CREDIT, form)
    page = staff.post(CREDIT, form | {"amount": "2"})
    assert page.status == 409 and "This form was already sent" in page.text
    assert left(store) == (8_600, 500)


def test_no_action_runs_without_write_access_a_reason_or_the_same_origin(store, staff):
    before = store.events()
    elsewhere = [
        {},
        {"Sec-Fetch-Site": "cross-site", "Origin": "http://localhost"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://localhost:8001"},
        {"Origin": "null"},
    ]
    for name in ACTIONS:
        address = address_of(store, name)
        form = staff.fill(address, **CASES[name][1])
        assert Viewer(store, Access(actor="bob")).post(address, form).status == 403
        assert "Say why" in staff.post(address, form | {"reason": " "}).text
        assert staff.post(address, form | {"token": ""}).status == 400
        assert {staff.post(address, form, headers).status for headers in elsewhere} == {403}
    assert store.events() == before
    form = staff.fill(CREDIT, amount="1")
    assert "was added" in staff.post(CREDIT, form, {"Origin": "http://localhost"}).text


def test_a_mistake_is_explained_and_the_form_keeps_what_was_typed(store, staff):
    before = store.events()
    for name, typed, said in [
        ("credit", {"amount": "lots"}, "The amount 'lots'"),
        ("credit", {"amount": "0"}, "above zero"),
        ("credit", {"amount": "9" * 30}, "more than can be stored"),
        ("credit", {"amount": "1", "expires": "2020-01-01"}, "after today"),
        ("credit", {"amount": "1", "expires": "soon"}, "Enter a date"),
        ("credit", {"amount": "1", "price": "free"}, "The amount 'free'"),
        ("credit", {"amount": "1", "reason": "\0"}, "Reason"),
        ("revoke", {"amount": "21"}, "At most $20.00"),
        ("refund", {"refund:cost": "30.01"}, "more than was charged"),
        ("refund", {"refund:cost": "0"}, "nothing to refund"),
        ("change-plan", {"plan": "gold", "seats": "2"}, "Choose one"),
    ]:
        form = staff.fill(address := address_of(store, name), **typed)
        page = staff.post(address, form)
        assert page.status == 400 and said in page.text
        assert page.fields.items() <= form.items()
    assert store.events() == before


def test_a_credit_takes_an_expiry_and_a_price_and_a_plan_takes_seats_and_a_day(store, staff):
    day = date.fromordinal(store.events()[0].recorded_at.toordinal() + 10)
    staff.post(CREDIT, staff.fill(CREDIT, amount="1", expires=str(day), price="0.99"))
    [lot] = [lot for lot in store.budget("acme").balance("cost").lots if lot.price]
    assert (lot.amount, lot.price, lot.expires.date()) == (100, 99, day)
    assert "Price $0.99" in staff.get("/budget?path=acme").text
    address = "/change-plan?path=acme"
    page = staff.post(address, staff.fill(address, plan="free", seats="3", at=str(day)))
    budget = store.budget("acme").snapshot()
    assert (budget.plan, budget.next_plan, budget.next_seats) == ("pro", "free", 3)
    assert "Will move to the free plan with 3 seats" in page.text


def test_every_kind_of_limit_can_be_changed_from_its_meter_and_removed(budget_store):
    def limits(amount):
        hours = timedelta(hours=5)
        return [
            Limit(amount),
            Limit(amount, per="day", alert_at=(50,), per_seat=True),
            Limit(amount, per=hours),
            Limit(amount, rolling=hours),
            Limit(amount, per="week", enforce=False),
            Concurrent(amount),
            Allowance(amount, per="month", rollover=3),
        ]

    acme = budget_store.create_budget("acme", limits={"tokens": limits(10)}, seats=2)
    viewer = Viewer(budget_store)
    links = [link for link in viewer.get("/budget", path="acme").links if "-limit?" in link][1:]
    for link in links:
        assert viewer.fill(link)["amount"] == "10"
        viewer.post(link, viewer.fill(link, amount="20"))
    assert {*acme.limits()["tokens"]} == {*limits(20)}
    for link in links:
        form = viewer.fill(link, remove="on", unlimited="on")
        viewer.post(link, form)
        assert "had already been done" in viewer.post(link, form).text
    assert acme.limits() == {}


def test_a_new_limit_can_be_added(store, staff):
    address = "/change-limit?path=globex"
    staff.post(address, staff.fill(address, resource="cost", limit="day", amount="2"))
    assert store.budget("globex").limits() == {"cost": [Limit(200, per="day")]}


def test_a_started_call_is_released_and_a_grants_call_is_refunded(store, staff):
    store.budget("acme").spend({"cost": 700}, request_id="started")
    with store.spend(Grant("api", max_cost_per_invocation=500), "granted") as hold:
        hold.commit(300)
    for request_id, label in (("started", "Release"), ("granted", "Refund")):
        address = staff.get("/call", id=request_id).link(label)
        form = staff.fill(address)
        staff.post(address, form)
        assert "had already been done" in staff.post(address, form).text
    assert left(store) == (8_500, 500)
    assert store.hold(hold.id).realized == 0
