"""One budget's page, and its whole statement."""

from werkzeug import Response

from budgetstore import Disposition, Event, EventKind, Statement
from budgetstore.console import rendering
from budgetstore.console.display.meters import meters
from budgetstore.console.pages.spending import SpendingPanel
from budgetstore.console.ranges import Range
from budgetstore.console.visit import Visit

RECENT = 6
CHILDREN = 8
MOST_LINES = 500  # of a statement on a page; its CSV has them all
_CHANGES = (
    EventKind.CREDIT,
    EventKind.REVOKE,
    EventKind.TOP_UP,
    EventKind.CORRECTION,
    EventKind.LIMITS_SET,
    EventKind.PLAN_SET,
    EventKind.PLAN_SCHEDULED,
    EventKind.THRESHOLD,
    EventKind.BUDGET_SUSPENDED,
    EventKind.BUDGET_RESUMED,
    EventKind.BUDGET_CANCELLED,
)


def show(visit: Visit) -> Response:
    return render(visit, visit.required("path"))


def render(visit: Visit, path: str) -> Response:
    read, span = visit.read, Range.asked_in(visit)
    budget = read.snapshot(path)
    balances = {name: each.balance for name, each in budget.resources.items() if each.balance}
    children = read.budgets(path, limit=CHILDREN + 1)
    return rendering.page(
        visit,
        "budget",
        budget=budget,
        meters=meters(budget),
        limits=read.limits(budget) if balances else {},
        suspension=read.suspension(budget),
        own_limits=read.own_limits(path),
        balances=balances,
        statements={name: statement_of(visit, path, name, span) for name in balances},
        spending=SpendingPanel(visit, path, bool(children)),
        children=children[:CHILDREN],
        has_more_children=len(children) > CHILDREN,
        open_calls=read.calls(path, disposition=Disposition.OPEN, limit=RECENT),
        refusals=read.events(path, allowed=False, limit=RECENT),
        changes=_changes(visit, path),
    )


def _changes(visit: Visit, path: str) -> list[Event]:
    found = [e for kind in _CHANGES for e in visit.read.events(path, kind=kind, limit=2 * RECENT)]
    return sorted(found, key=lambda event: -event.commit_index)[: 2 * RECENT]


def statement_of(visit: Visit, path: str, resource: str, span: Range) -> Statement:
    return visit.read.statement(path, resource, span.since, span.until, span.zone.key)


def show_statement(visit: Visit) -> Response:
    path, resource, span = visit.required("path"), visit.required("resource"), Range.asked_in(visit)
    return rendering.page(
        visit,
        "statement",
        path=path,
        resource=resource,
        range=span,
        statement=statement_of(visit, path, resource, span),
        most_lines=MOST_LINES,
    )
