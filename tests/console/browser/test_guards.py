"""What only a browser can show: origins, the keyboard, layout and the command's cookie."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from werkzeug import Response

from budgetstore.console import Access
from tests.console import extremes
from tests.console.browser import servers
from tests.console.command import console_link

pytestmark = pytest.mark.budgetstore_db("sqlite")
CREDIT = "credit?path=acme&resource=cost"


@pytest.mark.parametrize("framework", [servers.fastapi, servers.flask])
def test_a_form_on_another_origin_changes_nothing(store, serve, page, framework):
    fields = {"token": "0" * 24, "amount": "1", "reason": "none"}
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in fields.items())
    form = f'<form method="post" action="{serve(framework)}{CREDIT}">{inputs}<button>Go</button>'
    with servers.serving(Response(form, mimetype="text/html")) as elsewhere:
        page.goto(elsewhere)
        page.get_by_role("button").click()
        expect(page.get_by_role("main")).to_contain_text("came from another site")
    assert store.budget("acme").remaining("cost") == 8_500


def test_a_form_filled_in_by_keyboard_and_sent_twice_credits_once(store, serve, page):
    page.goto(serve() + CREDIT)
    token = page.locator("[name=token]").input_value()
    for said in ("The credit was added", "had already been done"):
        page.locator("[name=token]").evaluate("(field, token) => field.value = token", token)
        page.keyboard.press("Tab")
        expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
        page.keyboard.press("Enter")
        page.keyboard.press("Tab")
        page.keyboard.type("1")
        page.get_by_label("Reason").press_sequentially("Sorry\n")
        expect(page.get_by_role("status")).to_contain_text(said)
        page.get_by_role("link", name="Add credit").click()
    assert store.budget("acme").remaining("cost") == 8_600


@pytest.mark.parametrize("width", [360, 1280])
def test_long_names_and_markup_stay_text_and_within_the_screen(budget_store, serve, page, width):
    extremes.fill(budget_store)
    front = serve()
    page.set_viewport_size({"width": width, "height": 800})
    for address in [
        *("", "customers", "calls", "calls?show=refused", "plans", "call?id=refused"),
        f"budget?{urlencode({'path': extremes.LONG})}",
        f"budget?{urlencode({'path': extremes.PATH})}",
        f"call?{urlencode({'id': extremes.LONG})}",
        f"credit?{urlencode({'path': extremes.LONG, 'resource': 'cost'})}",
    ]:
        page.goto(front + address)
        expect(page.get_by_role("main")).to_contain_text(extremes.MARKUP)
        assert page.locator("#planted").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == width, address


def test_a_customer_starts_at_their_own_budget(store, serve, page):
    page.goto(serve(access=Access(budget="acme/sales")))
    expect(page.get_by_role("main")).to_contain_text("$35.00 of $40.00")
    assert not [name for name in ("acme", "globex", "Plans") if name in page.content()]


def test_the_page_for_no_access_is_styled_though_it_can_fetch_nothing(serve, page):
    assert page.goto(serve(access=None)).status == 403
    expect(page.get_by_role("main")).to_have_css("text-align", "center")


def test_the_commands_link_signs_one_browser_in(store, budget_url, browser, page):
    with console_link("--url", budget_url) as link:
        page.goto(link)
        assert "secret" not in page.url
        page.get_by_role("link", name="Plans").click()
        expect(page.get_by_role("main")).to_contain_text("Monthly allowance")
        with browser.new_context() as another:
            assert another.new_page().goto(link).status == 403
