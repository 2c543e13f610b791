"""Answering one request: its guards, its page, and the headers that every answer carries."""

from collections.abc import Callable

from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException

from budgetstore import BudgetStore, BudgetStoreError
from budgetstore.console import rendering
from budgetstore.console.access import Access
from budgetstore.console.actions import ACTIONS
from budgetstore.console.pages import (
    budget,
    calls,
    customers,
    downloads,
    forms,
    overview,
    plans,
    preferences,
)
from budgetstore.console.problems import Problem, bad_input, explain, not_allowed, not_found
from budgetstore.console.visit import Visit

Page = Callable[[Visit], Response]
MOST_FORM_BYTES = 64_000

ROUTES: dict[str, dict[str, Page]] = {
    "/": {"GET": overview.show},
    "/customers": {"GET": customers.show},
    "/search": {"GET": customers.search},
    "/budget": {"GET": budget.show},
    "/statement": {"GET": budget.show_statement},
    "/calls": {"GET": calls.show_list},
    "/call": {"GET": calls.show},
    "/plans": {"GET": plans.show},
    "/spending.csv": {"GET": downloads.spending},
    "/statement.csv": {"GET": downloads.statement},
    "/preferences": {"GET": preferences.show, "POST": preferences.save},
    **{f"/{name}": {"GET": forms.show, "POST": forms.submit} for name in ACTIONS},
    **{f"/{name}": {"GET": rendering.asset} for name in rendering.ASSETS},
}

HEADERS = {
    # No script may run. The hash is for the 403 page, which cannot fetch the stylesheet.
    "Content-Security-Policy": (
        f"default-src 'none'; style-src 'self' '{rendering.STYLE_HASH}'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def respond(
    request: Request, access: Access | None, store: BudgetStore, under: str | None
) -> Response:
    if access is None:
        return refusal(not_allowed("Sign in to the application, and then open this page again."))
    visit = Visit(request, access, store, under)
    request.max_content_length = MOST_FORM_BYTES
    try:
        request.args  # noqa: B018 - decoded now, as an error page could not report its failure
        return _secured(_page_for(request)(visit))
    except Problem as raised:
        problem = raised
    except BudgetStoreError as error:
        problem = explain(error, in_full=access.sees_everything)
    except (HTTPException, UnicodeDecodeError):
        return refusal(bad_input("The request was too large, or could not be read."))
    return _secured(rendering.page(visit, "problem", problem.status, problem=problem))


def refusal(problem: Problem) -> Response:
    """A page for a request that was not let in, which has no links and fetches nothing."""
    return _secured(rendering.closed_door(problem))


def _page_for(request: Request) -> Page:
    if (pages := ROUTES.get(request.path)) is None:
        raise not_found("page")
    method = "GET" if request.method == "HEAD" else request.method
    if method not in pages:
        raise Problem(405, "This page does not take that", f"It takes {' and '.join(pages)}.")
    if method == "POST" and not _is_from_this_site(request):
        raise not_allowed("The form came from another site, so nothing was changed.")
    return pages[method]


def _is_from_this_site(request: Request) -> bool:
    """Browsers send `Sec-Fetch-Site` only over HTTPS or to localhost, and `Origin` otherwise."""
    if (site := request.headers.get("Sec-Fetch-Site")) is not None:
        return site == "same-origin"
    host = request.headers.get("Host")
    return host is not None and request.origin in (f"http://{host}", f"https://{host}")


def _secured(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response
