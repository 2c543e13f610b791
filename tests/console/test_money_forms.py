"""Forms that move money or lift limits do what they say, however stale they are."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from budgetstore import Allowance, Limit, ReservationExceededError
from tests.console.visiting import Viewer

TAKE_BACK = "/revoke?path=ann&id=pack"


@pytest.fixture
def ann(store):
    ann = store.create_budget("ann", limits={"credits": Allowance(0)})
    ann.credit("credits", 100, request_id="pack")
    return ann


def refund_form(staff, request_id, **typed):
    address = staff.get("/call", id=request_id).link("Refund")
    return address, staff.fill(address, **{f"refund:{name}": n for name, n in typed.items()})


def test_a_refund_is_refused_once_the_charge_has_changed(store, staff):
    tabs = [refund_form(staff, "paid", cost=amount) for amount in "344"]
    assert "was refunded" in staff.post(*tabs[0]).text
    assert all("charge has changed" in staff.post(*tab).text for tab in tabs[1:])
    late, [hold] = refund_form(staff, "paid", cost="4"), store.holds(request_id="paid")
    assert hold.realized == {"cost": 2_700}
    store.correct(hold.hold_id, {"cost": 2_600}, event_id="elsewhere", reason="by a script")
    assert staff.post(*late).status == 409
    assert "had already been done" in staff.post(*tabs[0]).text
    assert store.hold(hold.hold_id).realized == {"cost": 2_600}


def test_of_refunds_that_race_only_one_is_paid(store, staff):
    tabs = [refund_form(staff, "paid", cost=amount) for amount in "1234"]
    with ThreadPoolExecutor(4) as pool:
        statuses = [*pool.map(lambda tab: Viewer(store).post(*tab).status, tabs)]
    assert sorted(statuses) == [200, 409, 409, 409]
    [hold] = store.holds(request_id="paid")
    assert hold.realized == {"cost": 2_900 - 100 * statuses.index(200)}


def test_waived_usage_is_neither_shown_as_charged_nor_refunded(ann, staff):
    with pytest.raises(ReservationExceededError):
        ann.spend({"credits": 10}, request_id="call").commit({"credits": 100}, overage="waive")
    assert "Charged Waived Credits 10 10 90" in staff.get("/call", id="call").text
    address, form = refund_form(staff, "call")
    assert form["refund:credits"] == "10"
    staff.post(address, form)
    assert ann.remaining("credits") == 100


def test_an_overage_is_counted_from_what_was_held_and_its_debt_is_refunded_first(ann, staff):
    ann.consume({"credits": 80})
    ann.spend({"credits": 10}, request_id="call").commit({"credits": 40}, overage="charge")
    assert "Used 40 credits: 30 credits more than" in staff.get("/call", id="call").text
    staff.post(*refund_form(staff, "call", credits="5"))
    assert ann.balance("credits").debt == 15


def test_a_refund_says_when_its_credit_did_not_come_back(ann, staff):
    ann.consume({"credits": 30}, request_id="call")
    assert (
        "10 credits back to the credit"
        in staff.post(*refund_form(staff, "call", credits="10")).text
    )
    ann.revoke("pack")
    assert "None of 20 credits came back" in staff.post(*refund_form(staff, "call")).text


def test_a_credit_is_taken_back_a_further_part_at_a_time(ann, staff):
    stale = staff.fill(TAKE_BACK, amount="15")
    for _ in range(2):
        form = staff.fill(TAKE_BACK, amount="10")
        assert "It was taken back" in staff.post(TAKE_BACK, form).text
        assert "had already been done" in staff.post(TAKE_BACK, form).text
    page = staff.post(TAKE_BACK, stale)
    assert page.status == 409 and "so far: 20 credits. Unspent: 80 credits" in page.text
    assert ann.remaining("credits") == 80


def test_a_spent_credit_can_only_be_charged_back(ann, staff):
    ann.consume({"credits": 100})
    assert "None of it is left" in staff.post(TAKE_BACK, staff.fill(TAKE_BACK)).text
    page = staff.post(TAKE_BACK, staff.fill(TAKE_BACK, debt="on"))
    assert "None was left to take. Made them owe the 100 credits already spent." in page.text


@pytest.mark.parametrize(
    ("address", "typed", "path", "resource"),
    [
        ("/change-plan?", {"plan": ""}, "globex", "cost"),
        ("/change-plan?", {"plan": "trial"}, "globex", "cost"),
        (
            "/change-limit?resource=credits&limit=allowance:lifetime&",
            {"remove": "on"},
            "ann",
            "credits",
        ),
    ],
)
def test_lifting_the_last_limit_needs_confirming(store, ann, staff, address, typed, path, resource):
    store.define_plan("trial", {"cost": Limit(5, per="day", enforce=False)})
    form = staff.fill(address := f"{address}path={path}", **typed)
    assert "would make spending unlimited" in staff.post(address, form).text
    assert store.budget(path).remaining(resource) is not None
    staff.post(address, form | {"unlimited": "on"})
    assert store.budget(path).remaining(resource) is None


def test_setting_a_limit_offers_the_plans_allowance(store, staff):
    address = "/change-limit?path=acme"
    assert "Kind Monthly allowance Monthly limit" in staff.get(address).text
    staff.post(address, staff.fill(address, resource="cost", limit="allowance:month", amount="200"))
    assert store.budget("acme").remaining("cost") == 18_500
