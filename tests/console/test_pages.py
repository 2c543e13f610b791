"""What each page says."""

import csv
from datetime import UTC, datetime, timedelta
from io import StringIO

import pytest

from budgetstore import Allowance, BudgetStore, CreateBudget, Limit
from budgetstore.console import Access
from tests.console import extremes
from tests.console.visiting import Viewer


def test_the_overview_has_totals_spenders_limits_refusals_and_alerts(staff):
    text = staff.get("/").text
    assert "Spent $34.50" in text and "Refused 1" in text
    assert "Top spenders acme$30.00 globex$4.50" in text
    assert text.index("globex $4.50 of $5.0090%") < text.index("acme $35.00 of $120.0029%")
    assert "Asked for $0.75, but the monthly limit had $0.50 left." in text
    assert "Reached 80% of the monthly limit of $5.00." in text


def test_spending_is_split_by_a_tag_in_the_chart_and_the_csv(staff):
    page = staff.get(staff.get("/").link("By model"))
    assert "When large small Total" in page.text and "$30.00 $4.50 $34.50" in page.text
    [download] = [link for link in page.links if ".csv" in link]
    rows = csv.DictReader(StringIO(staff.get(download).html.removeprefix("\ufeff")))
    assert {row["tag:model"]: row["cost"] for row in rows} == {
        "large": "3000",
        "small": "450",
        "": "0",
    }


def test_customers_are_paged_searched_and_ranked(store, staff):
    store.apply([CreateBudget(f"shop {number:02}") for number in range(30)])
    first = staff.get("/customers")
    assert "shop 22" in first.text and "shop 23" not in first.text
    second = staff.get(first.link("Next"))
    assert "shop 23" in second.text and "shop 22" not in second.text and "Next" not in second.text
    assert "acme / sales" in staff.get("/search", q="SAL").text
    assert "Nothing matches “zebra”" in staff.get("/search", q="zebra").text
    fullest = staff.get("/customers", order="use").text
    assert "globex" in fullest[: fullest.index("acme")] and "Near limit" in fullest


def test_customers_can_be_the_children_of_one_budget(store):
    viewer = Viewer(store, under="acme")
    assert "Top spenders sales$30.00" in viewer.get("/").text
    assert "globex" not in viewer.get("/customers").text


def test_a_budget_has_meters_credits_a_statement_children_and_open_calls(staff):
    text = staff.get("/budget", path="acme").text
    assert "$35.00 of $120.00" in text and "$85.00 left, $5.00 held" in text
    assert "Includes credit" in text
    assert "Available $85.00 Held $5.00" in text
    assert "Credit pack Never $20.00 of $20.00" in text
    assert "Used \N{MINUS SIGN}$30.00 $90.00" in text
    assert "sales" in text and "stuck" in text
    assert "Shared across acme" in staff.get("/budget", path="acme/sales").text


def test_a_call_says_what_was_held_charged_and_drawn(store, staff):
    assert "Held Charged Cost $35.00 $30.00" in staff.get("/search", q="paid").text
    store.budget("acme").consume({"cost": 8_000}, request_id="large")
    text = staff.get("/call", id="large").text
    assert "$70.00 from the allowance of acme" in text
    assert "$10.00 from the credit pack of acme" in text


def test_a_refused_call_names_the_limit_and_the_shortfall(staff):
    text = staff.get("/search", q="refused").text
    assert "Refused by the monthly limit" in text
    assert "Left $0.50 Asked for $0.75 Short by $0.25" in text


def test_postpaid_use_and_debt_are_shown(budget_store):
    limits = {"credits": Allowance(10, per="month", postpaid=5)}
    budget_store.create_budget("acme", limits=limits).record({"credits": 18}, request_id="batch")
    viewer = Viewer(budget_store)
    text = viewer.get("/budget", path="acme").text
    assert "In debt" in text and "Owed 3 Postpaid use 5" in text
    text = viewer.get("/call", id="batch").text
    assert "5 credits added to the postpaid use" in text and "3 credits added to the debt" in text


def test_calls_are_paged_newest_first(store, staff):
    for number in range(26):
        store.budget("acme").consume({"cost": 1}, request_id=f"call-{number:02}")
    first = staff.get("/calls")
    assert "call-25" in first.text and "call-00" not in first.text
    second = staff.get(first.link("Next")).text
    assert "call-00" in second and "call-01" not in second


def test_plans_have_options_and_revisions(staff):
    text = staff.get("/plans").text
    assert "Monthly allowance $100.00 Up to $25.00 rolls over 1 earlier revision" in text
    assert "Monthly allowance $50.00" in text and "Alerts at 80%" in text


def test_times_and_days_follow_the_viewers_zone(budget_store, budget_clock):
    budget_clock.set(datetime(2025, 3, 30, 22, 30, tzinfo=UTC))
    budget_store.create_budget("acme").consume({"tokens": 7}, request_id="late")
    viewer = Viewer(budget_store)
    day_of_23_hours = {"from": "2025-03-30", "to": "2025-03-30"}
    assert "Tokens 7" in viewer.get("/", **day_of_23_hours).text
    viewer.post("/preferences", {"zone": "Europe/Paris", "theme": "dark"})
    assert "31 Mar 2025, 00:30:00 CEST" in viewer.get("/call", id="late").text
    assert "Nothing was spent" in viewer.get("/", **day_of_23_hours).text
    assert (
        "31 Mar 2025, 00:00 7 7"
        in viewer.get("/", **{"from": "2025-03-31", "to": "2025-03-31"}).text
    )
    assert "March 2025 7 7" in viewer.get("/", **{"from": "2025-03-15", "to": "2025-09-01"}).text


def test_pruned_history_spoils_only_the_chart(store, staff, budget_clock):
    budget_clock.advance(60)
    store.prune(budget_clock())
    page = staff.get("/budget", path="acme")
    assert page.status == 200
    assert "This history has been removed" in page.text and "Available $85.00" in page.text


def test_an_empty_store_has_pages_that_say_so(budget_store):
    pages = Viewer(budget_store).crawl()
    assert {page.status for page in pages.values()} == {200}
    assert "No customers yet" in pages["/customers?"].text


def test_every_link_works_and_markup_stays_text_whatever_the_names(budget_store):
    extremes.fill(budget_store)
    pages = Viewer(budget_store).crawl()
    assert {page.status for page in pages.values()} == {200}
    html = [page for page in pages.values() if page.response.mimetype == "text/html"]
    assert sum(extremes.MARKUP in page.text for page in html) > 30
    assert not [tag for page in html for tag, named in page.tags if named.get("id") == "planted"]
    assert '"\'=1+1"' in pages["/spending.csv?by=budget"].html


def test_a_read_only_viewer_is_offered_no_change(store):
    pages = Viewer(store, Access()).crawl()
    assert {page.status for page in pages.values()} == {200}
    assert [key for key, page in pages.items() if 'method="post"' in page.html] == ["/preferences?"]


@pytest.mark.parametrize(
    ("days_gone", "spent", "said"),
    [(10, 30, "On pace for 90 by the reset"), (10, 50, "At this pace it runs out on")],
)
def test_a_meter_says_where_the_pace_leads(budget_url, days_gone, spent, said):
    start = datetime.now(UTC) - timedelta(days=days_gone, hours=-1)
    limits = {"tokens": Limit(100, per=timedelta(days=30), anchor=start)}
    with BudgetStore(budget_url) as store:
        store.create_budget("acme", limits=limits).consume({"tokens": spent})
        assert said in Viewer(store).get("/budget", path="acme").text
