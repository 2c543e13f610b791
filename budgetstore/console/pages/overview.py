"""The front page: spending over time, who spends most, who is near a cap, and what was refused."""

from werkzeug import Response

from budgetstore import EventKind
from budgetstore.console import rendering
from budgetstore.console.display.meters import tightest
from budgetstore.console.pages import budget
from budgetstore.console.pages.spending import TOP, SpendingPanel
from budgetstore.console.ranges import Range
from budgetstore.console.visit import Visit

RECENT = 6
LARGE = 25_000  # events; with more, a first overview may take over 300 ms


def show(visit: Visit) -> Response:
    read, home = visit.read, visit.read.home
    if visit.access.is_customer and home:
        return budget.render(visit, home)
    lists = {
        "range": Range.asked_in(visit),
        "refusals": read.events(home, allowed=False, limit=RECENT),
        "alerts": read.events(home, kind=EventKind.THRESHOLD, limit=RECENT),
    }
    if not visit.optional("whole") and read.last_index() > LARGE:
        # A first report can take seconds. The browser shows this much while it fetches the whole.
        response = rendering.page(visit, "overview", 200, spending=None, **lists)
        response.headers["Refresh"] = f"0; url={visit.here(whole=1)}"
        return response
    spending = SpendingPanel(visit, home)
    fullest = read.budgets(home, fullest_first=True, limit=TOP)
    return rendering.page(
        visit,
        "overview",
        200,
        spending=spending,
        spenders={path: sum(amounts) for path, amounts in spending.top("budget").items()},
        fullest=[(each, meter) for each in fullest if (meter := tightest(each))],
        **lists,
    )
