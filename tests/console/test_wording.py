"""Pages say what is so, in plain words, and nothing about what is hidden."""

import pytest

from budgetstore import Allowance, Consume
from budgetstore.console import Access
from tests.console.visiting import Viewer


def test_another_trees_tags_are_under_one_neutral_label(store):
    also = {"also": ["acme"], "tags": {"model": "SECRET"}}
    store.budget("globex").consume({"cost": 7}, **also)
    store.apply([Consume("globex", {"cost": 900}, request_id="too-much", **also)])
    viewer = Viewer(store, Access(budget="acme", tags=["model"]))
    page, csv = viewer.get("/", by="tag:model"), viewer.get("/spending.csv", by="tag:model").html
    assert "SECRET" not in page.html + csv
    assert "When large Another budget's call Total" in page.text
    assert '"large",1,0,3000,' in csv and 'call",1,1,7,' in csv


def test_refusals_by_hidden_limits_are_listed_and_paged(store):
    other = store.create_budget("other", limits={"gpu": 1})
    store.apply([Consume(other, {"gpu": 5}, request_id=f"r{n}", also=["acme"]) for n in range(26)])
    viewer = Viewer(store, Access(budget="acme", resources=["cost"]))
    text = viewer.get("/").text
    assert "Refused 26" in text and "Nothing was refused" not in text
    assert (
        viewer.get(viewer.get("/calls", show="refused").link("Next")).text.count("not shown") == 1
    )


def test_hidden_resources_neither_rank_customers_nor_show_as_spent(store):
    for number in range(30):
        shop = store.create_budget(f"shop{number:02}", limits={"cost": 100, "credits": 100})
        shop.consume({"cost": 100 - number, "credits": number})
    text = Viewer(store, Access(resources=["credits"])).get("/customers", order="use").text
    assert text.index("shop29") < text.index("shop28") and "globex" not in text
    assert "$" not in Viewer(store, Access(budget="acme", resources=["credits"])).get("/").text


def test_a_call_that_has_settled_meanwhile_is_explained_without_its_figures(store):
    viewer = Viewer(store, Access(actor="ann", write=True, resources=["credits"]))
    hold = store.budget("acme").spend({"cost": 123}, request_id="running")
    form = viewer.fill(address := viewer.get("/call", id="running").link("Release"))
    hold.commit({"cost": 123})
    text = viewer.post(address, form).text
    assert "The call has changed" in text and "tree-hold" not in text and "$" not in text


def test_a_child_names_the_suspended_parent_and_cannot_be_resumed(store, staff):
    store.acting("bob", "card declined").budget("acme").suspend()
    page = staff.get("/budget", path="acme/sales")
    assert "until acme is resumed. Suspended by bob. card declined" in page.text
    assert not [link for link in page.links if link.startswith("/resume")]
    address = "/resume?path=acme/sales"
    assert "Resume acme first" in staff.post(address, staff.fill(address)).text
    customer = Viewer(store, Access(budget="acme")).get("/budget", path="acme/sales").text
    assert "until acme is resumed" in customer and "declined" not in customer


def test_a_meter_tells_the_allowance_from_credit_and_postpaid_use(store, staff):
    ann = store.create_budget("ann", limits={"credits": Allowance(1_000, "month", postpaid=500)})
    ann.credit("credits", 1_000, request_id="pack")
    ann.consume({"credits": 2_263})
    text = staff.get("/budget", path="ann").text
    assert "Monthly allowance and any extras" in text and "The allowance is 1,000." in text
    assert "0 left, then 237 of postpaid use" in text


def test_an_erased_customer_is_named_as_such_and_has_no_links(store, staff):
    store.budget("globex").erase(request_id="ticket")
    pages = staff.crawl()
    assert {page.status for page in pages.values()} == {200}
    assert "An erased customer" in pages["/?"].text and "erased-" not in pages["/?"].html


def test_a_cancelled_budget_offers_no_change(store, staff):
    store.budget("globex").cancel()
    links = staff.get("/budget", path="globex").links
    assert not [link for link in links if link.startswith(("/top-up", "/change"))]


def test_a_misspelt_child_is_not_found_and_not_made(store, staff):
    store.create_budget("team", each_child="free").child("ann").consume({"cost": 1})
    assert staff.get("/budget", path="team/ann").status == 200
    assert staff.get("/budget", path="team/anm").status == 404
    assert staff.post("/suspend?path=team/anm", {"token": "0" * 24, "reason": "x"}).status == 404


def test_a_list_of_refusals_says_whose_limit_refused(store, staff):
    store.apply([Consume(store.budget("globex").child("bob"), {"cost": 75}, request_id="big")])
    assert staff.get("/calls", show="refused").text.count("Refused by globex") == 1


@pytest.mark.parametrize(
    ("typed", "said"),
    [("", "Enter an amount."), ("5k", "5,000 for 5k"), ("5 credits", "was added")],
)
def test_an_amount_is_read_or_explained(budget_store, typed, said):
    budget_store.create_budget("ann", limits={"credits": Allowance(0)})
    viewer, address = Viewer(budget_store), "/credit?path=ann&resource=credits"
    text = viewer.post(address, viewer.fill(address, amount=typed)).text
    assert said in text and "console-" not in text
