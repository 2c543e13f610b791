"""CSV files. The library writes them, so users' text stays text in a spreadsheet."""

from io import StringIO

from werkzeug import Response

from budgetstore import Spending, Statement
from budgetstore.console.pages.budget import statement_of
from budgetstore.console.pages.spending import SpendingPanel
from budgetstore.console.ranges import Range
from budgetstore.console.visit import Visit


def spending(visit: Visit) -> Response:
    panel = SpendingPanel(visit, visit.optional("path") or visit.read.home)
    return _download("spending", panel.range, panel.report(panel.by))


def statement(visit: Visit) -> Response:
    path, resource, span = visit.required("path"), visit.required("resource"), Range.asked_in(visit)
    return _download("statement", span, statement_of(visit, path, resource, span))


def _download(name: str, span: Range, report: Spending | Statement) -> Response:
    text = StringIO(newline="")
    report.to_csv(text)
    saved_as = {"Content-Disposition": f"attachment; filename={name}-{span.first}-{span.last}.csv"}
    # Excel recognises UTF-8 only by the byte order mark.
    return Response(text.getvalue().encode("utf-8-sig"), headers=saved_as, mimetype="text/csv")
