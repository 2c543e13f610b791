"""Mounting, access, headers, and the pages for what goes wrong."""

import subprocess
import sys

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from flask import Flask, session
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.test import Client

from budgetstore import BudgetStore, InvalidInputError
from budgetstore.console import Access, asgi_app, wsgi_app
from budgetstore.console.serving.site import ROUTES
from tests.console.visiting import NO_TELEMETRY, SAME_ORIGIN, STAFF, Page, Viewer
from tests.support.proxy import CommitProxy

PREFIX = "/admin/büdgets"


def in_fastapi(store, authorize):
    app = FastAPI(telemetry=NO_TELEMETRY)
    app.mount(PREFIX, asgi_app(store, authorize=authorize))
    return TestClient(app)


def in_flask(store, authorize):
    app = Flask("shop")
    mounted = {PREFIX.encode().decode("latin-1"): wsgi_app(store, authorize=authorize)}
    return Client(DispatcherMiddleware(app, mounted))


@pytest.mark.parametrize("mount", [in_fastapi, in_flask])
def test_every_route_refuses_without_access_and_asks_once(mount):
    asked = []
    client = mount(BudgetStore("sqlite://"), asked.append)
    requests = [(method, path) for path in (*ROUTES, "/none") for method in ("GET", "POST", "PUT")]
    for method, path in requests:
        response = getattr(client, method.lower())(PREFIX + path, headers=SAME_ORIGIN)
        assert response.status_code == 403
        assert "You do not have access" in response.text
    assert len(asked) == len(requests)


@pytest.mark.parametrize("mount", [in_fastapi, in_flask])
@pytest.mark.parametrize("kind", ["budget_store", "async_budget_store"])
def test_either_store_reads_and_writes_under_either_framework(store, request, mount, kind):
    client = mount(request.getfixturevalue(kind), lambda _: STAFF)
    page = Page(client.get(f"{PREFIX}/budget?path=acme"))
    assert "Available $85.00" in page.text
    assert all(link.startswith("/admin/b%C3%BCdgets/") for link in page.links)
    form = Page(client.get(address := page.link("Suspend"))).fields | {"reason": "unpaid"}
    done = client.post(address, data=form, headers=SAME_ORIGIN, follow_redirects=True)
    assert "The budget was suspended" in done.text
    assert store.events()[-1].reason == "unpaid"


def test_authorize_may_be_async_and_may_read_flasks_session(store):
    async def by_header(request):
        return Access() if request.headers.get("X-Staff") else None

    client = in_fastapi(store, by_header)
    assert client.get(f"{PREFIX}/plans").status_code == 403
    assert client.get(f"{PREFIX}/plans", headers={"X-Staff": "1"}).status_code == 200

    def by_session(request):
        with site.request_context(request.environ):
            return Access() if session.get("is_staff") else None

    site = Flask("shop")
    site.secret_key = "for this test"
    site.get("/login")(lambda: session.update(is_staff=True) or "")
    client = Client(DispatcherMiddleware(site, {"/b": wsgi_app(store, authorize=by_session)}))
    assert client.get("/b/plans").status_code == 403
    client.get("/login")
    assert client.get("/b/plans").status_code == 200


@pytest.mark.parametrize("mount", [in_fastapi, in_flask])
def test_authorize_is_required_and_must_return_access(mount):
    with pytest.raises(InvalidInputError, match="authorize"):
        mount(BudgetStore("sqlite://"), None)
    with pytest.raises(InvalidInputError, match="not bool"):
        mount(BudgetStore("sqlite://"), lambda _: True).get(f"{PREFIX}/")


def test_every_answer_forbids_scripts_and_no_page_is_cached(staff):
    for path in (*ROUTES, "/none"):
        headers = staff.client.get(path).headers
        assert headers["Content-Security-Policy"].startswith("default-src 'none';")
        assert "script" not in headers["Content-Security-Policy"]
        assert (headers["Cache-Control"] == "no-store") != path.endswith((".css", ".svg"))


def test_a_bad_parameter_gets_a_page_that_says_what_is_wrong(staff):
    for address, status, said in [
        ("/?days=5", 400, "“days” must be one of"),
        ("/?from=yesterday", 400, "“from” must be a date"),
        ("/?from=2027-02-01&to=2027-01-01", 400, "ends before it starts"),
        ("/?from=1990-01-01&to=2990-01-01", 400, "366 days or fewer"),
        ("/?from=9999-12-31&to=9999-12-31", 400, "between the years"),
        ("/?by=colour", 400, "“by” must be"),
        ("/?by=tag:", 400, "tag:KEY"),
        ("/budget", 400, "needs a “path”"),
        ("/budget?path=a//b", 400, "Each name in path"),
        ("/budget?path=%00", 400, "Path"),
        ("/budget?path=nobody", 404, "no such budget"),
        ("/call?id=nothing", 404, "no such call"),
        ("/calls?page=99999999999", 400, "from 1 to 40"),
        ("/customers?q=" + "x" * 5_000, 400, "255"),
        ("/statement?path=globex&resource=cost", 400, "has no balance"),
        ("/credit?path=globex&resource=cost", 404, "no such balance"),
        ("/change-limit?path=acme&resource=cost&limit=" + "9" * 30, 404, "no such limit"),
        ("/refund?call=nothing", 404, "no such call"),
        ("/../etc", 404, "no such page"),
    ]:
        page = staff.get(address)
        assert (page.status, said in page.text) == (status, True), address
    assert staff.client.get("/", environ_overrides={"QUERY_STRING": "q=\xff"}).status_code == 400
    assert staff.post("/suspend?path=acme", {"reason": "x" * 100_000}).status == 400
    assert staff.post("/preferences", {"zone": "../etc", "theme": "dark"}).status == 400
    assert staff.post("/plans", {}).status == 405


def test_a_database_with_no_tables_gets_a_page_that_says_so(empty_url):
    with BudgetStore(empty_url) as store:
        page = Viewer(store).get("/")
    assert page.status == 503 and "migrate" in page.text


@pytest.mark.budgetstore_db("postgresql")
def test_a_database_that_goes_away_gets_a_page_and_a_lost_commit_is_safe_to_repeat(
    store, budget_url
):
    address = "/credit?path=acme&resource=cost"
    cuts = ["after"]

    class CutAtItsFirstChange(BudgetStore):
        def acting(self, actor, reason=None):
            if cuts:
                proxy.arm(cuts.pop(), then_refuse=True)
            return super().acting(actor, reason)

    with (
        CommitProxy(budget_url) as proxy,
        CutAtItsFirstChange(proxy.url, lock_timeout=0.3) as distant,
    ):
        viewer = Viewer(distant)
        form = viewer.fill(address, amount="1")
        unsure = viewer.post(address, form)
        assert unsure.status == 503 and "Send this form again" in unsure.text
        away = viewer.get("/")
        assert away.status == 503 and "The database is not answering" in away.text
        assert "127.0.0.1" not in away.html
        proxy.restore()
        assert "had already been done" in viewer.post(address, unsure.fields).text
    assert store.budget("acme").remaining("cost") == 8_600


WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["a2wsgi", "jinja2", "starlette", "werkzeug"]))
from budgetstore import *
from budgetstore.cli import main
assert not [name for name in sys.modules if name.startswith("budgetstore.console")]
main(["console", "--demo"])
"""


def test_the_library_loads_none_of_it_and_the_command_names_the_extra():
    ran = subprocess.run([sys.executable, "-c", WITHOUT_THE_EXTRA], capture_output=True, text=True)
    assert ran.returncode == 2
    assert "budgetstore[console]" in ran.stderr
