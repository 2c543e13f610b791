"""Each plan's limits and options, with its earlier revisions."""

from itertools import groupby

from werkzeug import Response

from budgetstore.console import rendering
from budgetstore.console.visit import Visit


def show(visit: Visit) -> Response:
    revisions = sorted(visit.read.plans(history=True), key=lambda p: (p.name, -p.revision))
    plans = [[*group] for _, group in groupby(revisions, key=lambda plan: plan.name)]
    return rendering.page(visit, "plans", plans=plans)
