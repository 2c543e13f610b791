"""Each page and action as a person uses it, under both frameworks and on both databases."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.browser import servers

pytestmark = pytest.mark.parametrize("framework", [servers.fastapi, servers.flask])


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def search(page, text):
    page.get_by_label("Search by name or request id").fill(text)
    page.keyboard.press("Enter")


def shows(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)


def act(page, link, typed, said):
    follow(page, link)
    for label, value in {**typed, "Reason": "They asked"}.items():
        field = page.get_by_role("main").get_by_label(label)
        field.select_option(value) if label == "Plan" else field.fill(value)
    page.get_by_role("main").get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text(said)


def test_looking_at_every_page(store, serve, page, framework):
    page.goto(serve(framework).rstrip("/"))
    shows(page, "$34.50")
    page.locator(".hover").hover()
    expect(page.locator(".tip")).to_be_visible()
    page.get_by_text("By customer").first.click()
    follow(page, "By model")
    expect(page.locator(".legend")).to_contain_text("large")
    follow(page, "Today")
    expect(page.locator(".chart text").first).to_contain_text(":00")

    follow(page, "Customers")
    follow(page, "acme")
    shows(page, "$85.00 left")
    follow(page, "View all : Statement")
    with page.expect_download() as download:
        follow(page, "CSV")
    assert '"used",-3000,9000' in Path(download.value.path()).read_text(encoding="utf-8")

    follow(page, "Calls")
    follow(page, "Refused")
    follow(page, "refused")
    shows(page, "Refused by the monthly limit")
    follow(page, "Plans")
    page.get_by_text("1 earlier revision").click()
    expect(page.get_by_text("$50.00")).to_be_visible()

    follow(page, "UTC time")
    page.get_by_label("Time zone", exact=True).select_option("Asia/Tokyo")
    page.get_by_label("Theme", exact=True).select_option("dark")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    search(page, "paid")
    shows(page, "JST")


def test_making_every_change(store, serve, page, framework):
    page.goto(serve(framework))
    search(page, "paid")
    act(page, "Refund", {"Amount": "10"}, "refunded")
    search(page, "stuck")
    act(page, "Release", {}, "released")
    follow(page, "sales")
    act(page, "Top up", {"Add to the monthly limit": "3"}, "topped up")
    act(page, "Change the monthly limit on cost", {"Monthly limit": "50"}, "changed")
    shows(page, "$20.00 of $53.00")
    follow(page, "acme")
    act(page, "Add credit", {"Amount": "7.50"}, "added")
    act(page, "Take back pack", {}, "taken back")
    assert store.budget("acme").remaining("cost") == 8_750
    act(page, "Suspend", {}, "suspended")
    assert store.budget("acme").snapshot().suspended
    act(page, "Resume", {}, "resumed")
    act(page, "Change plan", {"Plan": "free"}, "plan was changed")
    acme = store.budget("acme").snapshot()
    assert (acme.plan, acme.suspended) == ("free", False)
    shows(page, "They asked")
    assert store.verify().ok
