"""A customer's view has their own subtree, and nothing of any other or of an ancestor."""

from datetime import UTC, datetime
from urllib.parse import quote

import pytest

from budgetstore import Allowance, Consume, InvalidInputError, Limit
from budgetstore.console import Access
from budgetstore.console.actions import ACTIONS
from tests.console.visiting import Viewer

OWN = "xparent/acme"
# Each is planted outside the view, or in what is for staff alone.
SECRETS = [
    *("xparent", "xsibling", "acme-xtwin", "xother", "xplan", "xeach", "xresource", "xmargin"),
    *("xactor", "xreason", "xrequest", "xtag", "xvalue", "xprivate", "xpack", "Tokyo", "2099"),
    *("71,717", "82,828", "93,939", "64,646"),
]
CUSTOMER = Access(budget=OWN, resources=["cost", "xresource"], tags=["feature"])


@pytest.fixture
def store(budget_store):
    store = budget_store.acting("xactor", "xreason")
    store.define_plan("xplan", {"cost": Allowance(71_717, per="month"), "xresource": 82_828})
    store.define_plan("xeach", {"cost": 900})
    store.define_plan("team", {"cost": Allowance(200_000, per="month")}, each_child="xeach")
    store.define_plan("member", {})
    deadline = datetime(2099, 6, 1, tzinfo=UTC)
    parent = store.create_budget("xparent", plan="xplan", tz="Asia/Tokyo", deadline=deadline)
    parent.credit("cost", 1, request_id="xpack")
    acme = parent.child("acme", plan="team", limits={"xmargin": Limit(10, alert_at=(10,))})
    acme.credit("cost", 500, request_id="pack", price=64_646)
    sales = acme.child("sales", plan="member", limits={"cost": Limit(100_000, per="day")})
    sibling, other = (
        parent.child("xsibling"),
        store.create_budget("xother", limits={"cost": 93_939}),
    )
    parent.child("acme-xtwin").consume({"cost": 1_000})
    sibling.consume({"cost": 2_000}, request_id="shared", tags={"xtag": "xvalue"})
    tags = {"feature": "chat", "xprivate": "1"}
    sales.consume({"cost": 30, "xmargin": 2}, request_id="shared", also=[other, sibling], tags=tags)
    foreign = {"also": [sales], "tags": {"xtag": "xvalue"}}
    charged = other.consume({"cost": 9}, request_id="xrequest-1", **foreign)
    store.correct(charged.hold_id, {"cost": 4}, event_id="refund")
    parent.consume({"cost": 100}, request_id="xrequest-2", **foreign)
    other.reserve({"cost": 5}, request_id="xrequest-3", **foreign)
    store.apply(
        [
            Consume(sales, {"cost": 80_000}, request_id="by-ancestor"),
            Consume(sales, {"cost": 150_000}, request_id="by-both"),
            Consume(sales, {"xmargin": 11}, request_id="by-hidden"),
            Consume(other, {"cost": 95_000}, request_id="xrequest-4", **foreign),
        ]
    )
    sales.suspend()
    return budget_store


def secrets_in(pages):
    everything = "".join(page.html for page in pages.values() if "Preferences" not in page.text)
    return [each for each in SECRETS if each in everything]


def test_no_page_link_or_csv_has_anything_from_outside(store):
    for_staff = ("/plans", "/calls", f"/budget?path={OWN}", "/budget?path=xparent")
    calls = ("/call?id=shared", "/call?id=xrequest-4")
    assert secrets_in({each: Viewer(store).get(each) for each in for_staff + calls}) == SECRETS
    pages = Viewer(store, CUSTOMER).crawl()
    assert {page.status for page in pages.values()} == {200}
    assert {key.partition("?")[0] for key in pages} >= {"/call", "/spending.csv", "/statement.csv"}
    assert secrets_in(pages) == []


def test_totals_count_what_was_charged_to_the_subtree_alone(store):
    text = Viewer(store, CUSTOMER).get("/").text
    assert "Spent 134" in text and "139 of 200,500" in text


def test_a_refusal_names_only_limits_in_view(store):
    viewer = Viewer(store, CUSTOMER)
    for request_id in ("by-ancestor", "by-hidden"):
        assert "a limit that is not shown here" in viewer.get("/call", id=request_id).text
    assert viewer.get("/call", id="by-both").text.count("Refused by") == 1


def test_what_is_out_of_view_looks_like_what_does_not_exist(store):
    viewer = Viewer(store, CUSTOMER)
    outside = ("xparent", "xsibling", "acme-xtwin", "xother", OWN, "acme/../xsibling")
    for address in ("/budget", "/customers", "/calls", "/call", "/spending.csv", "/statement.csv"):
        asked = {"id": "shared", "resource": "cost"}
        missing = viewer.get(address, path="acme/sales/nobody", **asked)
        assert missing.status == 404, address
        assert {viewer.get(address, path=path, **asked).html for path in outside} == {missing.html}
    for request_id in ("xrequest-1", "xrequest-2", "xrequest-3", "xrequest-4", "xpack"):
        assert viewer.get("/call", id=request_id).html == viewer.get("/call", id="none").html
    assert "Nothing matches" in viewer.get("/search", q="x").text
    assert viewer.get("/customers", after="xother").status == 404
    assert viewer.get("/plans").status == 404
    assert viewer.get("/spending.csv", by="tag:xtag").status == 404
    assert viewer.get("/statement", path="acme", resource="xmargin").status == 404


def test_an_error_from_the_library_does_not_name_an_ancestor(store):
    asked = {"path": "acme/sales", "resource": "cost"}
    assert "xparent" in Viewer(store).get("/statement", **asked | {"path": f"{OWN}/sales"}).text
    page = Viewer(store, CUSTOMER).get("/statement", **asked)
    assert page.status == 400 and "xparent" not in page.html


def test_tags_are_hidden_unless_they_are_named(store):
    assert "chat" in Viewer(store, CUSTOMER).get("/call", id="shared").text
    assert "chat" not in Viewer(store, Access(budget=OWN)).get("/call", id="shared").text


def test_a_customer_who_may_write_changes_only_limits_and_suspension_below_their_own(store):
    viewer = Viewer(store, Access(budget=OWN, actor="bob", write=True, resources=["cost"]))
    pages = viewer.crawl()
    assert {page.status for page in pages.values()} == {200} and secrets_in(pages) == []
    form = {"token": "0" * 24, "reason": "mine", "amount": "7", "plan": "xplan"}
    call, before = quote(store.holds()[0].hold_id), store.events()
    for name in ACTIONS:
        for path in ("acme", "xsibling", "acme/sales"):
            limit = "allowance:month" if path == "acme/sales" else "day"
            address = f"/{name}?path={path}&resource=cost&limit={limit}&id=pack&call={call}"
            if not (path == "acme/sales" and name in ("suspend", "resume")):
                assert viewer.post(address, form).status in (403, 404)
    assert store.events() == before
    viewer.post("/change-limit?path=acme/sales&resource=cost&limit=day", form)
    assert store.budget(f"{OWN}/sales").limits() == {"cost": [Limit(7, per="day")]}


@pytest.mark.parametrize(
    "arguments",
    [{"budget": None}, {"budget": ""}, {"write": True}, {"write": "no"}, {"tags": "model"}],
)
def test_access_refuses_what_would_grant_more_than_was_meant(arguments):
    with pytest.raises(InvalidInputError):
        Access(**arguments)
