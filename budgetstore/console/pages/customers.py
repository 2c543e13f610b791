"""The list of customers, or of any budget's children, and the search box."""

from werkzeug import Response
from werkzeug.utils import redirect

from budgetstore.console import rendering
from budgetstore.console.visit import MOST_PAGES, Visit

PAGE = 25


def show(visit: Visit) -> Response:
    parent = visit.optional("path") or visit.read.home
    text = (visit.optional("q") or "").strip()
    order, after = visit.choice("order", ("name", "use"), "name"), visit.optional("after")
    if order == "use":
        number = visit.page_number()
        found = visit.read.budgets(parent, search=text, fullest_first=True, limit=number * PAGE + 1)
        found = found[(number - 1) * PAGE :]
        following = visit.here(page=number + 1) if found[PAGE:] and number < MOST_PAGES else None
    else:
        found = visit.read.budgets(parent, search=text, after=after, limit=PAGE + 1)
        following = visit.here(after=found[PAGE - 1].path) if found[PAGE:] else None
    return rendering.page(
        visit,
        "customers",
        budgets=found[:PAGE],
        parent=parent,
        text=text,
        order=order,
        following=following,
    )


def search(visit: Visit) -> Response:
    """Go to the call with this request id if there is one, and otherwise search the names."""
    text = (visit.optional("q") or "").strip()
    if text and any(visit.read.request(None, text)):
        return redirect(visit.url("call", id=text), 303)
    return redirect(visit.url("customers", q=text), 303)
